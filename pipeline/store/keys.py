"""The keys of many rows, in eight bytes each."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def joined_keys(rows: pa.Table, key: Sequence[str]) -> pa.ChunkedArray:
    # No id holds a control character, so joined keys cannot collide.
    return pc.binary_join_element_wise(*rows.select(key).columns, "\t") if key[1:] else rows[key[0]]


def hashes_of(texts: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """They differ between processes, so they are never stored."""
    return np.fromiter(map(hash, texts.to_pylist()), np.int64, len(texts))


class Keys:
    """A set of hashes. It may seem to hold a key that it does not, with a chance of its size in 2^64."""

    def __init__(self, hashes: np.ndarray) -> None:
        """`hashes` are sorted."""
        self.hashes = hashes

    @classmethod
    def of(cls, hashes: Iterable[np.ndarray]) -> Self:
        every = np.concatenate([np.empty(0, np.int64), *hashes])
        every.sort()
        return cls(every)

    def repeated(self) -> "Keys":
        return Keys(self.hashes[1:][self.hashes[1:] == self.hashes[:-1]])

    def positions(self, hashes: np.ndarray) -> np.ndarray:
        """-1 for one that is not there."""
        if not len(self.hashes):
            return np.full(len(hashes), -1)
        order, positions = np.argsort(hashes), np.empty(len(hashes), np.int64)  # A search in order stays in the cache.
        positions[order] = np.searchsorted(self.hashes[:-1], hashes[order])
        return np.where(self.hashes[positions] == hashes, positions, -1)

    def holds(self, texts: pa.Array | pa.ChunkedArray) -> np.ndarray:
        return self.positions(hashes_of(texts)) >= 0
