"""The sums behind `Company`, taken one key at a time in one dense vector."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from pipeline.compiling import kernel


class Uses(NamedTuple):
    """The uses of some keys, one for each witness, as the rows of a sparse matrix whose entries are `weights`."""

    own_columns: np.ndarray
    """Each key's own column, which is no part of its uses' x."""
    firsts: np.ndarray
    """Key k has the rows from `firsts[k]` to `firsts[k + 1]`."""
    witnesses: np.ndarray
    """Of the rows. They ascend within a key."""
    offsets: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    """Of the columns, all positive."""


def first_uses(matrix: sparse.csr_array, order: np.ndarray, witnesses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The column and the turn of each witness's first use of each column.

    The rows take turns in `order`. `witnesses` has that of each turn, and a witness's turns are together.
    """
    found, turns = np.empty(matrix.nnz, np.int32), np.empty(matrix.nnz, np.int32)
    latest = np.full(matrix.shape[1], -1, np.int32)
    count = _list_first_uses(matrix.indptr, matrix.indices, order, witnesses, latest, found, turns)
    return found[:count], turns[:count]


def sum_products(uses: Uses, rare: np.ndarray, common: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pair of keys Σ x·x' and its number of terms, and for each key |Σ x|².

    A witness of both keys agrees with themselves, which counts only where there is nobody else. Beyond one pass over
    each key's uses, a pair costs those of its rare key.
    """
    counts, order = np.diff(uses.firsts).astype(np.int64), np.argsort(common, kind="stable")
    products, meetings, squares = np.zeros(len(rare)), counts[rare] * counts[common], np.zeros(len(counts))
    bounds = np.searchsorted(common[order], np.arange(len(counts) + 1))
    scratch = *np.zeros((2, len(uses.weights))), *np.empty((2, len(uses.weights)), np.int32)
    _sum_products(uses, bounds, order, rare, *scratch, products, meetings, squares)
    return products, meetings, squares


@kernel
def _list_first_uses(
    offsets: np.ndarray,
    columns: np.ndarray,
    order: np.ndarray,
    witnesses: np.ndarray,
    latest: np.ndarray,
    found: np.ndarray,
    turns: np.ndarray,
) -> int:
    count = 0
    for turn in range(len(order)):
        for at in range(offsets[order[turn]], offsets[order[turn] + 1]):
            # Written whether or not it is kept, since a branch here is hard to predict.
            found[count], turns[count] = columns[at], turn
            count += latest[columns[at]] != witnesses[turn]
            latest[columns[at]] = witnesses[turn]
    return count


@kernel
def _sum_products(
    uses: Uses,
    bounds: np.ndarray,
    order: np.ndarray,
    rare: np.ndarray,
    total: np.ndarray,
    echo: np.ndarray,
    total_columns: np.ndarray,
    echo_columns: np.ndarray,
    products: np.ndarray,
    meetings: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Key k is the common one of the pairs `order[bounds[k] : bounds[k + 1]]`."""
    for key in range(len(squares)):
        start, stop = np.int64(uses.firsts[key]), np.int64(uses.firsts[key + 1])
        filled = _add(uses, key, start, stop, total, total_columns)
        for at in range(bounds[key], bounds[key + 1]):
            pair = order[at]
            other, has_others, twin = rare[pair], meetings[pair] > 1, start
            for row in range(uses.firsts[other], uses.firsts[other + 1]):
                products[pair] += _product(uses, other, row, total)
                twin = _first_from(uses.witnesses, uses.witnesses[row], twin, stop)
                if has_others and twin < stop and uses.witnesses[twin] == uses.witnesses[row]:
                    echoed = _add(uses, key, twin, twin + 1, echo, echo_columns)
                    products[pair] -= _product(uses, other, row, echo)
                    meetings[pair] -= 1
                    _drain(echo, echo_columns, echoed)
        squares[key] = _drain(total, total_columns, filled)


@kernel
def _add(uses: Uses, key: int, start: int, stop: int, vector: np.ndarray, filled_columns: np.ndarray) -> int:
    """Sum the x of some of a key's rows in an empty vector. Lists the columns that it fills, and returns how many."""
    own, offsets, columns, weights, filled = uses.own_columns[key], uses.offsets, uses.columns, uses.weights, 0
    for row in range(start, stop):
        square = 0.0
        for at in range(offsets[row], offsets[row + 1]):
            square += weights[columns[at]] * weights[columns[at]] * (columns[at] != own)
        length = np.sqrt(square)
        for at in range(offsets[row], offsets[row + 1]):
            column = columns[at]
            if column != own:
                filled_columns[filled] = column
                filled += vector[column] == 0
                vector[column] += weights[column] / length
    return filled


@kernel
def _product(uses: Uses, key: int, row: int, vector: np.ndarray) -> float:
    """x · vector, for one of a key's rows."""
    product = square = 0.0
    for at in range(uses.offsets[row], uses.offsets[row + 1]):
        column = uses.columns[at]
        if column != uses.own_columns[key]:
            product += uses.weights[column] * vector[column]
            square += uses.weights[column] * uses.weights[column]
    return product / np.sqrt(square)


@kernel
def _drain(vector: np.ndarray, columns: np.ndarray, filled: int) -> float:
    """Empty a vector, and return its squared length."""
    square = 0.0
    for at in range(filled):
        square += vector[columns[at]] * vector[columns[at]]
        vector[columns[at]] = 0
    return square


@kernel
def _first_from(ascending: np.ndarray, value: int, low: int, high: int) -> int:
    """`np.searchsorted` between two bounds, written out because that is slow to compile."""
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ascending[middle] < value else (low, middle)
    return low
