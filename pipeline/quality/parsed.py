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
from pipeline.quality.remarks import Remarks
from pipeline.store.schemas import PHOTOS, Dataset

MOST_STRAY_PHOTOS = 2
SHARE_OF_STRAY_LATITUDES = 0.1


class Damage(NamedTuple):
    """Why a row could not be cut into cells, and its text."""

    reason: str
    text: str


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
            _refuse_misleading_layouts(values, origin.name)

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
        return cls(
            dataset, columns, rows, origin.damage, (*ignored, *empty), remarks, private_positions, is_owner_a_name
        )


def _without(cells: pa.Array, is_unwanted: np.ndarray) -> pa.Array:
    is_wanted = pa.array(~is_unwanted)
    return only(cells, is_wanted) if pc.and_not(cells.is_valid(), is_wanted).true_count else cells


def _refuse_misleading_layouts(values: Mapping[str, pa.Array], name: str) -> None:
    if _has_a_row_for_each_tag(values):
        raise InputError(f"{name} has a row for each tag of a photo. Put all of a photo's tags in one cell.")
    if _has_swapped_coordinates(values):
        raise InputError(
            f"{name} seems to have latitude and longitude swapped: many latitudes are past 90, and no longitude is. "
            "Swap the two names in its header, or with files.columns."
        )


def _has_swapped_coordinates(values: Mapping[str, pa.Array]) -> bool:
    """Dropping only the impossible positions would keep the others, at the wrong place."""
    latitudes, longitudes = pc.abs(values["latitude"]), pc.abs(values["longitude"])
    odd = pc.and_(pc.greater(latitudes, 90), pc.less_equal(latitudes, 180)).true_count
    is_common = odd > max(MOST_STRAY_PHOTOS, SHARE_OF_STRAY_LATITUDES * pc.count(latitudes).as_py())
    return is_common and not pc.greater(longitudes, 90).true_count


def _has_a_row_for_each_tag(values: Mapping[str, pa.Array]) -> bool:
    """Read as duplicates, such rows would leave each photo only its last tag."""
    lengths = pc.list_value_length(values["tags"])
    if pc.max(lengths).as_py() != 1 or values["updated_at"].null_count < len(lengths):
        return False
    ids = values["photo_id"].take(pc.list_parent_indices(values["tags"]))
    tags = pa.table({"id": ids, "tag": values["tags"].flatten()}).group_by("id").aggregate([("tag", "count_distinct")])
    return int((tags["tag_count_distinct"].to_numpy() > 1).sum()) > MOST_STRAY_PHOTOS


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
