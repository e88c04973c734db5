"""The company that tags keep: which other tags, and which neighbourhoods, they come with."""

import numpy as np
import pyarrow as pa
from scipy import sparse

from pipeline.numbering import number_distinct, starts_a_run
from pipeline.tags.company_sums import Uses, first_uses, sum_products
from pipeline.witnesses import rows_by_owner, witnesses

# About 28 km: a city, or a valley of a park.
CELL_DEGREES = 0.25
# A floor under K(a, a), so that a tag whose witnesses share nothing is not like everything.
LEAST_AGREEMENT = 0.02
# So that the photos of a block of pairs stay in the processor's cache.
USES_A_BLOCK = 50_000


class Scenes:
    """What `Company` needs of the photos, and which stays the same while their tags are merged."""

    def __init__(self, photos: pa.Table) -> None:
        self.photos = photos.drop_columns("tags")
        self.cells = _cells(photos)
        # An order that does not depend on the rows'.
        self.order = rows_by_owner(photos).astype(np.int32)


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
        self._witness = witness = witness[order].astype(np.int32)

        key_of_use, turns = first_uses(tagged, order, witness)
        self.witness_counts = np.bincount(key_of_use, minlength=len(keys))
        cell_counts = np.bincount(first_uses(scenes.cells, order, witness)[0], minlength=scenes.cells.shape[1])
        counts = np.maximum(np.r_[self.witness_counts, cell_counts], 1)
        self._weights = np.log1p(np.count_nonzero(starts_a_run(witness)) / counts)
        self._context, self._order = (tagged, scenes.cells), order

        # Keys by the turns of the photos that speak for them. A photo that has nothing but the key has no x.
        has_company = (sizes + np.diff(scenes.cells.indptr) > 1)[order][turns]
        uses = key_of_use[has_company], turns[has_company]
        self._uses = sparse.csr_array((has_company[has_company], uses), (len(keys), len(order)))

    def likeness(self, rare: np.ndarray, common: np.ndarray) -> np.ndarray:
        """K(a, b) / sqrt(K(a, a) K(b, b)) for pairs of keys, within [0, 1].

        It is near 1 when the witnesses of a agree with those of b as much as each do among themselves, and 0 when
        they share nothing or have no company.
        """
        order, counts, found = np.argsort(common, kind="stable"), self.witness_counts, np.empty(len(rare))
        is_new_key = starts_a_run(common[order])
        uses_so_far = np.cumsum(counts[rare[order]] + is_new_key * counts[common[order]])[is_new_key]
        for pairs in np.split(order, np.flatnonzero(is_new_key)[starts_a_run(uses_so_far // USES_A_BLOCK)])[1:]:
            found[pairs] = self._likeness(rare[pairs], common[pairs])
        return found

    def _likeness(self, rare: np.ndarray, common: np.ndarray) -> np.ndarray:
        keys = np.union1d(rare, common)
        rare, common, chosen = np.searchsorted(keys, rare), np.searchsorted(keys, common), self._uses[keys]
        # Reading the photos where they lie would wait on memory for each.
        rows = sparse.hstack([part[self._order[chosen.indices]] for part in self._context], format="csr")
        uses = Uses(keys, chosen.indptr, self._witness[chosen.indices], rows.indptr, rows.indices, self._weights)
        products, meetings, squares = sum_products(uses, rare, common)
        counts = np.diff(chosen.indptr).astype(np.int64)
        between = products / np.maximum(meetings, 1)

        within = (squares - counts) / np.maximum(counts * (counts - 1), 1)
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
