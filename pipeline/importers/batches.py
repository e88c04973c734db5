"""Gathers a file's rows a batch at a time into chunks, which hold only the columns in use."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import TypeVar

import pyarrow as pa

from pipeline.errors import InputError
from pipeline.store import spool

ROWS_A_BATCH = 500  # Rows are Python objects only until their batch becomes Arrow.
BYTES_A_CHUNK = 32 * 2**20
MAX_ROWS = 20_000_000
MAX_COLUMN_GB = 1  # An Arrow array of text ends at 2 GB, and reading can make one longer.

Row = TypeVar("Row")


def batched(rows: Iterable[Row]) -> Iterator[list[Row]]:
    remaining = iter(rows)
    while batch := list(islice(remaining, ROWS_A_BATCH)):
        yield batch


class Tally:
    """Refuses a file as soon as it passes a limit, and tells when a chunk ends."""

    def __init__(self, name: str, is_chunked: bool) -> None:
        self._name, self._is_chunked, self._rows = name, is_chunked, 0
        self._sizes: Counter[str] = Counter()
        self._chunks = self._chunk_rows = self._chunk_bytes = 0

    def ends_chunk(self, is_last: bool = False) -> bool:
        """Whether the cells since the last chunk make one. Only a table with no rows has an empty one."""
        is_full = self._is_chunked and (self._chunk_rows >= spool.ROWS_A_CHUNK or self._chunk_bytes >= BYTES_A_CHUNK)
        if not (is_full or (is_last and (self._chunk_rows or not self._chunks))):
            return False
        self._chunks, self._chunk_rows, self._chunk_bytes = self._chunks + 1, 0, 0
        return True

    def add_rows(self, count: int) -> None:
        self._rows += count
        if self._rows > MAX_ROWS:
            raise InputError(f"{self._name} has over {MAX_ROWS:,} rows. Split it.")

    def add_cells(self, rows: int, columns: Mapping[str, pa.Array]) -> None:
        self._chunk_rows += rows
        for column, cells in columns.items():
            self._sizes[column] += (size := cells.nbytes)
            self._chunk_bytes += size
            if self._sizes[column] > MAX_COLUMN_GB * 10**9:
                raise InputError(f"{self._name}: column {column!r} is over {MAX_COLUMN_GB} GB. Split the file.")
