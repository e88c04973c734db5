"""From JSON objects to a table. They need not agree on their keys, or on the types of their values."""

import json
from array import array
from collections.abc import Iterable, Iterator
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
from pipeline.quality.parsed import Damage, Origin

TEXT_TYPES = {str, type(None)}

Entry = tuple[int, dict[str, Any] | Damage]
"""An object whose numbers are text, or why there is none, after the number by which the user finds it."""


def read_objects(name: str, entries: Iterable[Entry], row_word: str, wanted: Wanted) -> tuple[pa.Table, Origin]:
    row_numbers, tally = array("q"), Tally(name)
    damage: dict[int, Damage] = {}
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

    def rows() -> Iterator[dict[str, Any]]:
        for number, entry in entries:
            if isinstance(entry, Damage):
                damage[len(row_numbers)], entry = entry, {}
            row_numbers.append(number)
            yield {column: entry[key] for column, key in keys_read(tuple(entry)).items()}

    batches: dict[str, list[tuple[pa.Array, np.ndarray, np.ndarray]]] = {}
    for batch in batched(rows()):
        for column in spelling:
            if column not in batches:
                batches[column] = [_absent(len(row_numbers) - len(batch))]
            batches[column].append(_column(batch, column, column == wanted.list_column))
        tally.add_rows(len(batch))
        tally.add_cells({key: batches[column][-1][0] for column, key in spelling.items()})

    if damage and len(damage) == len(row_numbers):
        raise NoDatasetError(f"{name} has no rows to import: {damage[0].reason}. Save each row as a JSON object.")
    unknown = [key for key in keys if not wanted.recognise([key])]
    names = list(dict.fromkeys([*spelling.values(), *unknown])) if row_numbers else list(wanted.required)
    arrays, absent, misshapen = {}, {}, {}
    column_of = {key: column for column, key in spelling.items()}
    for key in wanted.match(names, name).values():
        chunks, absences, misshapes = zip(*batches[column_of[key]] if row_numbers else [_absent(0)], strict=True)
        arrays[key] = _joined(chunks)
        absent[key], misshapen[key] = np.concatenate(absences), np.concatenate(misshapes)
    unread = [key for key in names if key not in arrays]
    return pa.table(arrays), Origin(name, row_numbers, row_word, damage, absent, misshapen, unread)


def _absent(count: int) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    return pa.nulls(count, pa.string()), np.ones(count, bool), np.zeros(count, bool)


def _column(batch: list[dict[str, Any]], column: str, may_be_list: bool) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """The column's cells, the rows that lack it, and those where it has a shape that it cannot have."""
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


def _joined(chunks: tuple[pa.Array, ...]) -> pa.ChunkedArray:
    """One type for the column: where lists of tags and text are mixed, the lists are printed."""
    chunks = tuple(filter(len, chunks)) or chunks
    if len({chunk.type for chunk in chunks}) == 1:
        return pa.chunked_array(chunks)
    return pa.chunked_array(
        [
            pa.array([printed(tags or []) for tags in chunk.to_pylist()]) if chunk.type == TAGS else chunk
            for chunk in chunks
        ]
    )
