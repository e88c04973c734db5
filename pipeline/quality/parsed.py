"""A source's rows with their values typed but not yet judged: what `validate` takes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config import FileSettings
from pipeline.errors import InputError
from pipeline.quality.cells.ballots import Ballot, settled
from pipeline.quality.cells.kinds import typed_columns
from pipeline.quality.cells.missing import without_markers
from pipeline.quality.cells.tags import TAGS, is_list, without_blank_tags
from pipeline.quality.cells.text import as_text, filled, only
from pipeline.quality.columns import REMARKS, columns_of, match_columns
from pipeline.quality.misleading import Signs, refuse_misleading_layouts
from pipeline.quality.remarks import Remarks
from pipeline.store.schemas import DATASETS, PHOTOS, Dataset
from pipeline.store.spool import Shelf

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


Chunk = tuple[pa.Table, Origin]
"""Some rows of a table, in order. All its chunks have the same columns and types."""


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

    @staticmethod
    def from_table(table: pa.Table, settings: FileSettings | None = None, origin: Origin | None = None) -> "Parsed":
        """Read raw values, typed or as text, under any of their usual column names.

        Raises InputError if the columns fit no dataset, or a value could be read in two ways.
        """
        whole = Shelf([lambda: (table, origin or Origin())])
        [parsed] = parse_chunks(whole, settings or FileSettings(), lambda parsed: lambda: parsed)
        return parsed


class Reading(NamedTuple):
    """One chunk's."""

    load: Callable[[], Parsed]
    source_name: str
    doubts: list[tuple[tuple[bool, int], str]]
    """Each refusal, after its column's turn."""
    signs: Signs | None


def parse_chunks(
    chunks: Shelf[Chunk], settings: FileSettings, keep: Callable[[Parsed], Callable[[], Parsed]]
) -> Shelf[Parsed]:
    """As `Parsed.from_table` of the whole table. `keep` sets a chunk aside, and returns what loads it."""

    def read(load: Callable[[], Chunk], ballot: Ballot) -> Reading:
        table, origin = load()
        parsed, signs = _parse(table, origin, settings, ballot)
        doubts = [
            (
                (not column.endswith("_at"), columns_of(parsed.dataset).index(column)),
                f"{origin.name}, {origin.row_word} {parsed.row_numbers[position]}: {text!r} {advice}",
            )
            for column, position, text, advice in ballot.doubts
        ]
        return Reading(keep(parsed), origin.name, doubts, signs)

    readings = settled([partial(read, load) for load in chunks.loaders])
    if doubts := [doubt for each in readings for doubt in each.doubts]:
        raise InputError(min(doubts, key=lambda doubt: doubt[0])[1])
    if signs := [each.signs for each in readings if each.signs]:
        refuse_misleading_layouts(signs, readings[0].source_name)
    # Datasets are compared by identity, which a copy on disk has lost.
    return Shelf([each.load for each in readings]).map(lambda each: replace(each, dataset=DATASETS[each.dataset.name]))


def _parse(table: pa.Table, origin: Origin, settings: FileSettings, ballot: Ballot) -> tuple[Parsed, Signs | None]:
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
    raw = without_markers({column: raw[column] for column in columns_of(dataset)}, ballot)
    values = typed_columns(raw, settings, ballot, origin.is_localised, origin.is_form_encoded)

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
        if name not in origin.absent and not ballot.about(column).anywhere("filled", filled(text)):
            is_stated = nowhere
            empty += [f"{name} (empty)"] if column in found and len(text) else []
        columns[column] = Column(
            _without(text, is_hidden), _without(typed, is_misshapen | is_hidden), is_stated | is_hidden
        )
    ignored = tuple(dict.fromkeys(name for name in names if name.strip() and name not in found.values()))
    is_placed = pc.not_equal(values["latitude"], 0).fill_null(False) if dataset is PHOTOS else nowhere
    private_positions = int((np.asarray(is_placed) & remarks.is_position_private & ~remarks.is_private).sum())
    is_owner_a_name = "owner_name" in found and found["owner_name"] == found["owner_id"]
    damage = _without_private_text(origin.damage, remarks, ballot)
    parsed = Parsed(dataset, columns, rows, damage, (*ignored, *empty), remarks, private_positions, is_owner_a_name)
    return parsed, Signs.of(values) if dataset is PHOTOS else None


def _without_private_text(damage: Mapping[int, Damage], remarks: Remarks, ballot: Ballot) -> Mapping[int, Damage]:
    """A damaged row cannot tell whether it is private. Where others are, its text is not kept."""
    if not ballot.anywhere("private", int((remarks.is_private | remarks.is_position_private).sum())):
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
