"""Gathers a file's rows a batch at a time, so that only the columns in use are ever held whole."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import TypeVar

import pyarrow as pa

from pipeline.errors import InputError

ROWS_A_BATCH = 500  # Rows are Python objects only until their batch becomes Arrow.
MAX_ROWS = 20_000_000
MAX_COLUMN_GB = 1  # An Arrow array of text ends at 2 GB, and reading can make one longer.

Row = TypeVar("Row")


def batched(rows: Iterable[Row]) -> Iterator[list[Row]]:
    remaining = iter(rows)
    while batch := list(islice(remaining, ROWS_A_BATCH)):
        yield batch


class Tally:
    """Refuses a file as soon as it passes a limit."""

    def __init__(self, name: str) -> None:
        self._name, self._rows = name, 0
        self._sizes: Counter[str] = Counter()

    def add_rows(self, count: int) -> None:
        self._rows += count
        if self._rows > MAX_ROWS:
            raise InputError(f"{self._name} has over {MAX_ROWS:,} rows. Split it.")

    def add_cells(self, columns: Mapping[str, pa.Array]) -> None:
        for column, cells in columns.items():
            self._sizes[column] += cells.nbytes
            if self._sizes[column] > MAX_COLUMN_GB * 10**9:
                raise InputError(f"{self._name}: column {column!r} is over {MAX_COLUMN_GB} GB. Split the file.")
