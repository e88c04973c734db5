"""Small operations on sparse matrices of photos, keys and items."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

MOST_USUAL = 15


def ones_at(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sp.csr_array:
    """1 at each pair, however often it is listed. A pair with a negative number is left out."""
    is_real = (rows >= 0) & (columns >= 0)
    # SciPy keeps the wider of the index types that it is given, in every matrix that comes from this one.
    coordinates = tuple(each[is_real].astype(np.int32) for each in (rows, columns))
    return binary(sp.csr_array((np.ones(len(coordinates[0]), np.float32), coordinates), shape))


def one_hot(columns: np.ndarray, width: int | None = None) -> sp.csr_array:
    width = int(columns.max(initial=-1)) + 1 if width is None else width
    return ones_at(np.arange(len(columns)), columns, (len(columns), width))


def binary(matrix: sp.csr_array) -> sp.csr_array:
    matrix = with_data(matrix, matrix.data != 0)
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return matrix


def with_data(matrix: sp.csr_array, data: np.ndarray) -> sp.csr_array:
    return sp.csr_array((data.astype(np.float32), matrix.indices.copy(), matrix.indptr.copy()), matrix.shape)


def row_sizes(matrix: sp.csr_array) -> np.ndarray:
    return np.diff(matrix.indptr)


def column_sizes(matrix: sp.csr_array) -> np.ndarray:
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def entry_rows(matrix: sp.csr_array) -> np.ndarray:
    return np.repeat(np.arange(matrix.shape[0]), row_sizes(matrix))


def normalised(matrix: sp.csr_array) -> sp.csr_array:
    """Rows that sum to 1, or are empty."""
    return with_data(matrix, matrix.data / np.maximum(matrix.sum(axis=1), 1e-30)[entry_rows(matrix)])


def summed_by(groups: np.ndarray, matrix: sp.csr_array) -> sp.csr_array:
    """A row for each group number: the sum of its members' rows."""
    return (one_hot(groups).T.tocsr() @ matrix).sorted_indices()


def largest(matrix: sp.csr_array, count: int) -> sp.csr_array:
    """Only the largest entries of each row."""
    rows = entry_rows(matrix)
    order = np.lexsort((-matrix.data, rows))
    kept = order[np.arange(len(rows)) - matrix.indptr[rows] < count]
    return sp.csr_array((matrix.data[kept], (rows[kept], matrix.indices[kept])), matrix.shape)


def usual_in(groups: np.ndarray, matrix: sp.csr_array) -> sp.csr_array:
    """A row for each group: the share of its members that have each of its commonest columns."""
    return largest((normalised(one_hot(groups).T.tocsr()) @ matrix).sorted_indices(), MOST_USUAL)


def paired_with(groups: np.ndarray, keys: sp.csr_array) -> tuple[sp.csr_array, np.ndarray]:
    """Keys that no two groups share, and the old key of each."""
    pairs, columns = np.unique(groups[entry_rows(keys)] * keys.shape[1] + keys.indices, return_inverse=True)
    return sp.csr_array((keys.data, columns, keys.indptr), (keys.shape[0], len(pairs))), pairs % max(keys.shape[1], 1)


def side_by_side(matrices: Sequence[sp.csr_array]) -> sp.csr_array:
    return sp.hstack(matrices, format="csr")


def entries_at(matrix: sp.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.asarray(matrix[rows, columns]) if len(rows) and matrix.nnz else np.zeros(len(rows), matrix.dtype)
