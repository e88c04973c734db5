"""A source's rows with their values typed but not yet judged: what `validate` takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config import FileSettings
from pipeline.errors import InputError
from pipeline.quality.cells.missing import without_markers
from pipeline.quality.cells.numbers import find_decimal_mark, read_counts, read_decimals
from pipeline.quality.cells.tags import TAGS, form_decoded_tags, is_form_encoded, is_list, read_tags, without_blank_tags
from pipeline.quality.cells.text import AmbiguousCellError, as_text, form_decoded, only, read_ids, without_float_endings
from pipeline.quality.cells.times import read_times
from pipeline.quality.columns import REMARKS, columns_of, match_columns
from pipeline.quality.misleading import refuse_misleading_layouts
from pipeline.quality.remarks import Remarks
from pipeline.store.schemas import PHOTOS, Dataset

CHARACTERS_SHOWN = 200  # Of a value or a row, in the quarantine.


class Damage(NamedTuple):
    """Why a row could not be cut into cells, and its text."""

    reason: str
    text: str
    is_content: bool = False
    """Whether the text is the row's own, and not a file's name or a message."""

    @classmethod
    def of_row(cls, reason: str, row: str) -> "Damage":
        return cls(reason, row[:CHARACTERS_SHOWN], is_content=True)


@dataclass(frozen=True)
class Origin:
    """What a reader knows beyond the cells. Indices and masks run over the table's rows."""

    name: str = "The table"
    row_numbers: Sequence[int] | None = None
    """As the user sees them. By default from 1."""
    row_word: str = "row"
    damage: Mapping[int, Damage] = field(default_factory=dict)
    absent: Mapping[str, np.ndarray] = field(default_factory=dict)
    """By column name, the rows that do not mention it. Any other null clears the stored value."""
    misshapen: Mapping[str, np.ndarray] = field(default_factory=dict)
    """By column name, the rows whose text stands for something that is no value, such as an object."""
    unread_columns: Sequence[str] = ()
    is_localised: bool = False
    """Whether numbers may be written with decimal commas."""
    is_form_encoded: bool = False


@dataclass(frozen=True)
class Column:
    text: pa.Array
    """Each cell as the user knows it; null if it is empty."""
    values: pa.Array
    """Null where the cell is empty or cannot be read."""
    is_stated: np.ndarray
    """Whether the row says anything about the column, if only that it is empty."""


@dataclass(frozen=True)
class Parsed:
    dataset: Dataset
    columns: Mapping[str, Column]
    """Every column of the dataset, and `updated_at`, whether or not the source has it."""
    row_numbers: np.ndarray
    damage: Mapping[int, Damage]
    ignored_columns: tuple[str, ...]
    remarks: Remarks
    private_positions: int
    """How many were left out of the photos that are not."""
    is_owner_a_name: bool

    @classmethod
    def from_table(cls, table: pa.Table, settings: FileSettings | None = None, origin: Origin | None = None) -> Self:
        """Read raw values, typed or as text, under any of their usual column names.

        Raises InputError if the columns fit no dataset, or a value could be read in two ways.
        """
        settings, origin = settings or FileSettings(), origin or Origin()
        names = [*table.column_names, *origin.unread_columns]
        dataset, found = match_columns(names, origin.name, settings)
        rows = np.arange(1, len(table) + 1) if origin.row_numbers is None else np.array(origin.row_numbers, np.int64)
        raw = dict.fromkeys((*columns_of(dataset), *REMARKS), pa.nulls(len(table), pa.string()))
        texts = dict(raw)
        for column, name in found.items():
            try:
                raw[column], texts[column] = _raw_and_text(column, table[name])
            except pa.ArrowException as error:
                raise InputError(
                    f"{origin.name}: column {name!r} cannot be read from {table[name].type}. Save it as text."
                ) from error
        remarks = Remarks.read(texts, settings.private)
        raw = without_markers({column: raw[column] for column in columns_of(dataset)})
        try:
            values = _typed(raw, settings, origin)
        except AmbiguousCellError as error:
            raise InputError(f"{origin.name}, {origin.row_word} {rows[error.index]}: {error}") from error
        if dataset is PHOTOS:
            refuse_misleading_layouts(values, origin.name)

        columns, empty, hidden = {}, [], remarks.hidden()
        nowhere = np.zeros(len(table), bool)
        for column, typed in values.items():
            name = found.get(column, column)
            is_misshapen, is_hidden = origin.misshapen.get(name, nowhere), hidden.get(column, nowhere)
            # A marker such as `NULL`, or `[]`, is as empty as no text.
            is_empty = pc.equal(pc.list_value_length(typed), 0) if column == "tags" else raw[column].is_null()
            text = _without(texts[column], np.asarray(is_empty.fill_null(False)) & ~is_misshapen)
            is_stated = ~origin.absent.get(name, nowhere)
            # A table has no other way to say that it lacks a column. A source that tells absent from null has.
            if name not in origin.absent and text.null_count == len(text):
                is_stated = nowhere
                empty += [f"{name} (empty)"] if column in found and len(text) else []
            columns[column] = Column(
                _without(text, is_hidden), _without(typed, is_misshapen | is_hidden), is_stated | is_hidden
            )
        ignored = tuple(dict.fromkeys(name for name in names if name.strip() and name not in found.values()))
        is_placed = pc.not_equal(values["latitude"], 0).fill_null(False) if dataset is PHOTOS else nowhere
        private_positions = int((np.asarray(is_placed) & remarks.is_position_private & ~remarks.is_private).sum())
        is_owner_a_name = "owner_name" in found and found["owner_name"] == found["owner_id"]
        damage = _without_private_text(origin.damage, remarks)
        return cls(dataset, columns, rows, damage, (*ignored, *empty), remarks, private_positions, is_owner_a_name)


def _without_private_text(damage: Mapping[int, Damage], remarks: Remarks) -> Mapping[int, Damage]:
    """A damaged row cannot tell whether it is private. Where others are, its text is not kept."""
    if not (remarks.is_private.any() or remarks.is_position_private.any()):
        return damage
    return {index: each._replace(text="") if each.is_content else each for index, each in damage.items()}


def _without(cells: pa.Array, is_unwanted: np.ndarray) -> pa.Array:
    is_wanted = pa.array(~is_unwanted)
    return only(cells, is_wanted) if pc.and_not(cells.is_valid(), is_wanted).true_count else cells


def _raw_and_text(column: str, cells: pa.ChunkedArray) -> tuple[pa.Array, pa.Array]:
    """The cells as a list, a float, a time or else as text, and as text in any case."""
    raw = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    if pa.types.is_dictionary(raw.type):
        raw = raw.dictionary_decode()
    if column == "tags" and is_list(raw):
        raw = without_blank_tags(raw.cast(TAGS).fill_null([]))
        return raw, pc.binary_join(raw, ", ")
    if pa.types.is_timestamp(raw.type):  # Printing the zone too is slow.
        return raw, as_text(pc.local_timestamp(raw))
    text = as_text(raw)
    return (raw if pa.types.is_floating(raw.type) or pa.types.is_date(raw.type) else text), text


def _decoded(raw: Mapping[str, pa.Array], origin: Origin) -> dict[str, pa.Array]:
    """The columns that are form-encoded, as in YFCC100M."""
    if "tags" not in raw or raw["tags"].type != pa.string():
        return {}
    if not (origin.is_form_encoded or is_form_encoded(raw["tags"])):
        return {}
    texts = {name: as_text(raw[name]) for name in ("title", "owner_name")}
    return {"tags": form_decoded_tags(raw["tags"])} | {
        name: form_decoded(text)
        for name, text in texts.items()
        if origin.is_form_encoded or not pc.match_substring(text, " ").true_count
    }


def _typed(raw: Mapping[str, pa.Array], settings: FileSettings, origin: Origin) -> dict[str, pa.Array]:
    raw = {**raw, **_decoded(raw, origin)}
    coordinates = [raw[column] for column in ("latitude", "longitude") if column in raw]
    readers = {
        "title": as_text,
        "owner_name": as_text,
        "license": lambda cells: without_float_endings(as_text(cells)),
        "tags": lambda cells: cells if is_list(cells) else read_tags(cells, settings.tag_separator),
        "latitude": lambda cells: read_decimals(cells, "NS"),
        "longitude": lambda cells: read_decimals(cells, "EW"),
        "views": lambda cells: read_counts(cells, find_decimal_mark(coordinates) if origin.is_localised else "."),
        "similarity": read_decimals,
    } | {column: read_ids for column in raw if column.endswith("_id")}
    times = read_times({column: cells for column, cells in raw.items() if column.endswith("_at")}, settings.date_order)
    return times | {column: readers[column](cells) for column, cells in raw.items() if column not in times}
