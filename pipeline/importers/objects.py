"""From JSON objects to a table. They need not agree on their keys, or on the types of their values."""

import json
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.importers.batches import Tally, batched
from pipeline.importers.wanted import Wanted
from pipeline.quality.cells.tags import TAGS
from pipeline.quality.cells.text import text_array
from pipeline.quality.columns import NoDatasetError
from pipeline.quality.parsed import Chunk, Damage, Origin
from pipeline.store.spool import Spool

TEXT_TYPES = {str, type(None)}

Entry = tuple[int, dict[str, Any] | Damage]
"""An object whose numbers are text, or why there is none, after the number by which the user finds it."""


Cells = tuple[pa.Array, np.ndarray, np.ndarray]
"""A column's cells, the rows that lack it, and those where it has a shape that it cannot have."""


@dataclass
class Draft:
    """The rows of a chunk. Its columns and their types are known only at the end of the file."""

    row_numbers: array = field(default_factory=lambda: array("q"))
    damage: dict[int, Damage] = field(default_factory=dict)
    batches: dict[str, list[Cells]] = field(default_factory=dict)

    def of(self, column: str) -> list[Cells]:
        return self.batches.get(column) or [_absent(len(self.row_numbers))]


def read_objects(name: str, entries: Iterable[Entry], row_word: str, wanted: Wanted) -> Iterator[Chunk]:
    tally = Tally(name, wanted.is_chunked)
    keys: dict[str, None] = {}
    spelling: dict[str, str] = {}

    @lru_cache(maxsize=1024)
    def keys_read(shape: tuple[str, ...]) -> dict[str, str]:
        found = {column: best[0] for column, best in wanted.recognise(shape).items()}
        if found.get("owner_id") == found.get("owner_name"):  # A name stands in only if no object has an id.
            found.pop("owner_id", None)
        keys.update(dict.fromkeys(shape))
        spelling.update(found)
        return found

    def drafts() -> Iterator[Draft]:
        draft = Draft()
        for batch in batched(entries):
            start, rows = len(draft.row_numbers), []
            for number, entry in batch:
                if isinstance(entry, Damage):
                    draft.damage[len(draft.row_numbers)], entry = entry, {}
                draft.row_numbers.append(number)
                rows.append({column: entry[key] for column, key in keys_read(tuple(entry)).items()})
            for column in spelling:
                earlier = draft.batches.setdefault(column, [_absent(start)] if start else [])
                earlier.append(_column(rows, column, column == wanted.list_column))
            tally.add_rows(len(rows))
            tally.add_cells(len(rows), {key: draft.batches[column][-1][0] for column, key in spelling.items()})
            if tally.ends_chunk():
                yield draft
                draft = Draft()
        if tally.ends_chunk(is_last=True):
            yield draft

    with Spool() as spool:
        shelf = spool.shelve(drafts())
        first = next(iter(shelf))
        if first.damage and all(len(draft.damage) == len(draft.row_numbers) for draft in shelf):
            reason = first.damage[0].reason
            raise NoDatasetError(f"{name} has no rows to import: {reason}. Save each row as a JSON object.")
        unknown = [key for key in keys if not wanted.recognise([key])]
        names = list(dict.fromkeys([*spelling.values(), *unknown])) if first.row_numbers else list(wanted.required)
        chosen, column_of = wanted.match(names, name).values(), {key: column for column, key in spelling.items()}
        are_lists = all(cells.type == TAGS for draft in shelf for cells, _, _ in draft.of(wanted.list_column))
        for draft in shelf:
            arrays, absent, misshapen = {}, {}, {}
            for key in chosen:
                batches, absences, misshapes = zip(*draft.of(column_of.get(key, key)), strict=True)
                arrays[key] = pa.chunked_array(batches if are_lists else list(map(_with_printed_lists, batches)))
                absent[key], misshapen[key] = np.concatenate(absences), np.concatenate(misshapes)
            unread = [key for key in names if key not in arrays]
            yield pa.table(arrays), Origin(name, draft.row_numbers, row_word, draft.damage, absent, misshapen, unread)


def _absent(count: int) -> Cells:
    return pa.nulls(count, pa.string()), np.ones(count, bool), np.zeros(count, bool)


def _column(batch: list[dict[str, Any]], column: str, may_be_list: bool) -> Cells:
    cells = [row.get(column) for row in batch]
    is_absent = np.array([column not in row for row in batch])
    is_misshapen = np.zeros(len(batch), bool)
    types = set(map(type, cells))
    if may_be_list and types - {type(None)} == {list} and _is_text_list([*chain(*filter(None, cells))]):
        return text_array(cells, TAGS), is_absent, is_misshapen
    if not types <= TEXT_TYPES:
        for index, cell in enumerate(cells):
            if type(cell) not in TEXT_TYPES:
                is_misshapen[index] = not (may_be_list and _is_text_list(cell))
                cells[index] = printed(cell)
    return text_array(cells, pa.string()), is_absent, is_misshapen


def _is_text_list(cell: Any) -> bool:
    return isinstance(cell, list) and set(map(type, cell)) <= TEXT_TYPES


def printed(cell: Any) -> str:
    return json.dumps([tag for tag in cell if tag] if _is_text_list(cell) else cell, ensure_ascii=False)


def _with_printed_lists(cells: pa.Array) -> pa.Array:
    """For a column in which lists of tags and text are mixed."""
    return pa.array([printed(tags or []) for tags in cells.to_pylist()]) if cells.type == TAGS else cells
