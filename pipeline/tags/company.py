"""The company that tags keep: which other tags, and which neighbourhoods, they come with."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from pipeline.compiling import kernel
from pipeline.numbering import number_distinct, starts_a_run
from pipeline.witnesses import owner_numbers, witnesses

# About 28 km: a city, or a valley of a park.
CELL_DEGREES = 0.25
# A floor under K(a, a), so that a tag whose witnesses share nothing is not like everything.
LEAST_AGREEMENT = 0.02


class Scenes:
    """What `Company` needs of the photos, and which stays the same while their tags are merged."""

    def __init__(self, photos: pa.Table) -> None:
        self.photos = photos.drop_columns("tags")
        self.cells = _cells(photos)
        # An order that does not depend on the rows'.
        ids = pa.table({"owner": owner_numbers(photos), "photo": photos["photo_id"]})
        self.order = pc.sort_indices(ids, [("owner", "ascending"), ("photo", "ascending")]).to_numpy().astype(np.int32)


class _Context(NamedTuple):
    """Photos by their keys and cells, as a sparse matrix whose entries depend only on their column."""

    offsets: np.ndarray
    columns: np.ndarray
    weights: np.ndarray


class Company:
    """Each witness of a tag speaks once, through their photo of it that has the most tags.

    That photo is a unit vector x over its other tags and its map cell, each weighted by log(1 + all witnesses / its
    witnesses). K(a, b) is the mean of x·x' over a witness of a and a different witness of b.
    """

    def __init__(self, scenes: Scenes, keys: pa.Array, tagged: sparse.csr_array) -> None:
        """`tagged` is photos by `keys`, with sorted indices. It takes the place of the photos' own tags."""
        tags = pa.LargeListArray.from_arrays(tagged.indptr, pa.DictionaryArray.from_arrays(tagged.indices, keys))
        witness, sizes = witnesses(scenes.photos.append_column("tags", tags)), np.diff(tagged.indptr)

        # By witness, and the fullest photos first.
        order = scenes.order[sizes[scenes.order] > 0]
        order = order[np.argsort((witness[order] << 32) - sizes[order], kind="stable")]
        self._witness = witness[order].astype(np.int32)
        context = sparse.hstack([tagged, scenes.cells], format="csr")[order]

        # Each column's photos: the first of each witness.
        self._speakers = speakers = context.tocsc()
        speakers.data = starts_a_run(self._witness[speakers.indices])
        speakers.data[speakers.indptr[:-1][np.diff(speakers.indptr) > 0]] = True
        speakers.eliminate_zeros()
        counts = np.diff(speakers.indptr).astype(np.int64)
        self.witness_counts = counts[: len(keys)]
        weights = np.log1p(np.count_nonzero(starts_a_run(self._witness)) / np.maximum(counts, 1))
        self._context = _Context(context.indptr, context.indices, weights)
        # A photo that has nothing but the tag has no x.
        speakers.data = (np.diff(context.indptr) > 1)[speakers.indices]
        speakers.eliminate_zeros()

    def likeness(self, rare: np.ndarray, common: np.ndarray) -> np.ndarray:
        """K(a, b) / sqrt(K(a, a) K(b, b)) for pairs of keys, within [0, 1].

        It is near 1 when the witnesses of a agree with those of b as much as each do among themselves, and 0 when
        they share nothing or have no company.
        """
        offsets, counts = self._speakers.indptr, np.diff(self._speakers.indptr).astype(np.int64)
        # A key that is paired with itself has all products of its own x.
        keys = np.flatnonzero(np.bincount(np.r_[rare, common]))
        firsts, seconds = np.r_[rare, keys], np.r_[common, keys]
        sums, meetings = np.zeros(len(firsts)), counts[firsts] * counts[seconds]
        pairs = np.argsort(seconds, kind="stable"), firsts, seconds
        scratch = np.zeros((2, len(self._context.weights)))
        _sum_products(self._context, offsets, self._speakers.indices, self._witness, *pairs, *scratch, sums, meetings)
        between = sums[: len(rare)] / np.maximum(meetings[: len(rare)], 1)

        within = np.zeros(len(counts))
        within[keys] = (sums[len(rare) :] - counts[keys]) / np.maximum(counts[keys] * (counts[keys] - 1), 1)
        within = np.maximum(within, LEAST_AGREEMENT)
        trust = np.maximum(counts[rare] - 1, 0) / (counts[rare] + 2)
        within_rare = trust * within[rare] + (1 - trust) * within[common]  # A few witnesses cannot measure it.
        return np.clip(between / np.sqrt(within_rare * within[common]), 0, 1)


def _cells(photos: pa.Table) -> sparse.csr_array:
    """Photos by the map cells that hold any."""
    row, column = (np.floor(photos[name].to_numpy() / CELL_DEGREES) for name in ("latitude", "longitude"))
    is_placed = np.isfinite(row + column)
    cells, cell = number_distinct(pa.array((row * 720 / CELL_DEGREES + column)[is_placed].astype(np.int64)), np.int32)
    offsets = np.cumsum(np.r_[False, is_placed], dtype=np.int32)
    return sparse.csr_array((np.ones(len(cell), bool), cell, offsets), (len(photos), len(cells)))


@kernel
def _sum_products(
    context: _Context,
    offsets: np.ndarray,
    speakers: np.ndarray,
    witness: np.ndarray,
    order: np.ndarray,
    firsts: np.ndarray,
    seconds: np.ndarray,
    total: np.ndarray,
    single: np.ndarray,
    sums: np.ndarray,
    meetings: np.ndarray,
) -> None:
    """Σ x·x' over the witnesses of each pair of keys, at the cost of the first key. `order` sorts them by the second.

    A witness of two keys agrees with themselves. Unless there is nobody else, that leaves `sums` and `meetings`.
    """
    held, start, stop = -1, 0, 0
    for pair in order:
        first, second = firsts[pair], seconds[pair]
        if second != held:
            for at in range(start, stop):
                _clear(context, speakers[at], total)
            held, start, stop = second, offsets[second], offsets[second + 1]
            for at in range(start, stop):
                _add(context, speakers[at], second, total)
        drops_echoes, twin = first != second and meetings[pair] > 1, start
        for at in range(offsets[first], offsets[first + 1]):
            photo = speakers[at]
            sums[pair] += _product(context, photo, first, total)
            high = stop if drops_echoes else twin
            while twin < high:
                middle = (twin + high) // 2
                twin, high = (middle + 1, high) if witness[speakers[middle]] < witness[photo] else (twin, middle)
            if drops_echoes and twin < stop and witness[speakers[twin]] == witness[photo]:
                _add(context, speakers[twin], second, single)
                sums[pair] -= _product(context, photo, first, single)
                meetings[pair] -= 1
                _clear(context, speakers[twin], single)


@kernel
def _add(context: _Context, photo: int, key: int, vector: np.ndarray) -> None:
    """Add the x that a photo has as a use of the key."""
    square = 0.0
    for at in range(context.offsets[photo], context.offsets[photo + 1]):
        column = context.columns[at]
        if column != key:
            square += context.weights[column] * context.weights[column]
    length = np.sqrt(square)
    for at in range(context.offsets[photo], context.offsets[photo + 1]):
        column = context.columns[at]
        if column != key:
            vector[column] += context.weights[column] / length


@kernel
def _product(context: _Context, photo: int, key: int, vector: np.ndarray) -> float:
    product = square = 0.0
    for at in range(context.offsets[photo], context.offsets[photo + 1]):
        column = context.columns[at]
        if column != key:
            product += context.weights[column] * vector[column]
            square += context.weights[column] * context.weights[column]
    return product / np.sqrt(square)


@kernel
def _clear(context: _Context, photo: int, vector: np.ndarray) -> None:
    for at in range(context.offsets[photo], context.offsets[photo + 1]):
        vector[context.columns[at]] = 0
