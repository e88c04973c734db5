"""The compiled building blocks that both ranking methods use."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from pipeline import compiling

# Sums may be reordered and fused, which lets them use vector instructions. The order is fixed once compiled.
kernel = partial(compiling.kernel, fastmath={"reassoc", "contract"}, error_model="numpy")


class Rows(NamedTuple):
    """A CSR matrix as a kernel sees it. Unsigned indices spare a test for negative ones at every access."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, matrix: sp.csr_array, dtype: type = np.float32) -> "Rows":
        return cls(
            matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), matrix.data.astype(dtype, copy=False)
        )

    @classmethod
    def largest_first(cls, matrix: sp.csr_array) -> "Rows":
        """The rows of a non-negative matrix, each in descending order of value."""
        starts, columns, values = cls.of(matrix)
        keys = np.repeat(np.arange(matrix.shape[0], dtype=np.uint64) << np.uint64(32), np.diff(matrix.indptr))
        keys |= ~values.view(np.uint32)  # the bits of a positive float are in the order of its value
        order = np.argsort(keys, kind="stable")
        return cls(starts, columns[order], values[order])

    def first_values(self) -> np.ndarray:
        """Each row's first value, or 0 for an empty row."""
        return np.append(self.values, self.values.dtype.type(0))[self.starts[:-1]] * (np.diff(self.starts) > 0)


def read_only(value: Any) -> Any:
    """Read-only views of the arrays in nested named tuples.

    Arrays reach a worker writable or not, and numba would compile a kernel again for each mixture.
    """
    if isinstance(value, tuple):
        return type(value)(*map(read_only, value))
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value


@kernel
def multiply_row(rows: Rows, row: int, dense: np.ndarray, out: np.ndarray) -> None:
    """out = rows[row] @ dense."""
    starts, columns, values = rows
    start, stop = np.int64(starts[row]), np.int64(starts[row + 1])
    lanes = len(out)
    for lane in range(lanes):
        out[lane] = 0
    # Four rows at a time, or the stores to `out` would set the pace.
    while start + 4 <= stop:
        a, b, c, d = columns[start], columns[start + 1], columns[start + 2], columns[start + 3]
        va, vb, vc, vd = values[start], values[start + 1], values[start + 2], values[start + 3]
        for lane in range(lanes):
            out[lane] += va * dense[a, lane] + vb * dense[b, lane] + vc * dense[c, lane] + vd * dense[d, lane]
        start += 4
    for entry in range(start, stop):
        a, va = columns[entry], values[entry]
        for lane in range(lanes):
            out[lane] += va * dense[a, lane]


@kernel
def offer(items: np.ndarray, scores: np.ndarray, item: int, score: float) -> None:
    """Put an item in its place in a list of the best, which starts as zeros. Ties go to the lower item."""
    place = len(scores)
    while place > 0 and (score > scores[place - 1] or (score == scores[place - 1] and item < items[place - 1])):
        if place < len(scores):
            items[place], scores[place] = items[place - 1], scores[place - 1]
        place -= 1
    if place < len(scores):
        items[place], scores[place] = item, score
