"""Turns ids and words into the numbers that arrays are indexed by."""

from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def number_distinct(values: pa.Array | pa.ChunkedArray, dtype: type = np.int64) -> tuple[pa.Array, np.ndarray]:
    """The distinct values, sorted so that row order cannot matter, and each row's index in them."""
    distinct, nums = number_as_met(values)
    order = pc.array_sort_indices(distinct).to_numpy()
    ranks: np.ndarray = np.empty(len(order), dtype)
    ranks[order] = np.arange(len(order))
    return distinct.take(order), ranks[nums]


def number_as_met(values: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """The distinct values in the order of their first rows, and each row's int32 index in them."""
    encoded = pc.dictionary_encode(values, null_encoding="encode")
    chunks = encoded.chunks if isinstance(encoded, pa.ChunkedArray) else [encoded]
    distinct = chunks[-1].dictionary if chunks else pa.array([], values.type)
    return distinct, pa.chunked_array([chunk.indices for chunk in chunks], pa.int32()).to_numpy()


def sorted_distinct(numbers: np.ndarray) -> np.ndarray:
    """As `np.unique`, which hashes whole numbers and is many times slower once they outgrow the processor's cache."""
    numbers = np.sort(numbers)
    return numbers[starts_a_run(numbers)]


def starts_a_run(values: np.ndarray) -> np.ndarray:
    """Whether each value differs from the one before."""
    is_start = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=is_start[1:])
    return is_start


def number_pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Equal numbers for equal pairs, from 0 with no gaps."""
    return np.unique(first * (second.max(initial=0) + 1) + second, return_inverse=True)[1]


def rows_of_items(lists: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """The row of each item of `pc.list_flatten(lists)`."""
    return np.repeat(np.arange(len(lists)), pc.list_value_length(lists).fill_null(0).to_numpy())


def item_offsets(lists: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Where each row's items start in `pc.list_flatten(lists)`, and where the last end. int32, as in Arrow's lists."""
    offsets = np.zeros(len(lists) + 1, np.int32)
    np.cumsum(pc.list_value_length(lists).fill_null(0).to_numpy(), out=offsets[1:])
    return offsets


def positions_in(values: pa.Array | pa.ChunkedArray, among: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """-1 where a value is not among them."""
    return pc.index_in(values, among).fill_null(-1).to_numpy().astype(np.int64)


def rank_within(groups: np.ndarray, by: np.ndarray | None = None) -> np.ndarray:
    """Each row's place in its group, from 0: by ascending `by`, and then in the order of the rows."""
    order = np.argsort(groups, kind="stable") if by is None else np.lexsort((by, groups))
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


def lasting_hashes(texts: pa.Array) -> np.ndarray:
    """The same in every process."""
    return np.fromiter(map(crc32, texts.cast(pa.large_binary()).to_pylist()), np.uint32, len(texts))


def mixed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A number as good as random for each pair."""
    bits = first.astype(np.uint64) + second.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits = bits * np.uint64(0xBF58476D1CE4E5B9)
    return (bits ^ (bits >> np.uint64(31))) * np.uint64(0x94D049BB133111EB)
