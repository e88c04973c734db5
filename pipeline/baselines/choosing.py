"""From sparse scores to suggestions."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from scipy.spatial import KDTree

from pipeline.fusion.matrices import entry_rows
from pipeline.material import Material
from pipeline.numbering import positions_in
from pipeline.places.sphere import unit_vectors
from pipeline.ranking import Ranking, Suggestions

NOTHING = Suggestions.joined([])
MOST_PER_PART = 10_000


def best(scores: sp.csr_array, k: int, names: np.ndarray | None = None) -> Suggestions:
    """Each row's k highest positive entries. `names` are ascending numbers to give the rows."""
    rows = entry_rows(scores)
    # Positive floats sort as their bits do, so one quick sort of integers finds each row's cut.
    keys = rows << 32 | ~scores.data.astype(np.float32).view(np.uint32)
    cuts = np.minimum(scores.indptr[:-1] + k, scores.indptr[1:]) - 1
    kept = np.flatnonzero((keys <= np.sort(keys)[cuts[rows]]) & (scores.data > 0))
    return Suggestions.ranked(
        rows[kept] if names is None else names[rows[kept]], scores.indices[kept], scores.data[kept], k
    )


def as_matrix(chosen: Suggestions, values: np.ndarray, shape: tuple[int, int]) -> sp.csr_array:
    return sp.csr_array((values, (chosen.photo_nums, chosen.item_nums)), shape)


def without(scores: sp.csr_array, had: sp.csr_array) -> sp.csr_array:
    return scores - scores.multiply(had)


def positions(table: pa.Table) -> np.ndarray:
    """Unit vectors, or NaN."""
    return unit_vectors(table["latitude"].to_numpy(), table["longitude"].to_numpy())


def place_numbers(material: Material) -> np.ndarray:
    """-1 for a photo without a position."""
    return positions_in(material.read("photo_places")["place_id"], material.graph.names("place"))


@dataclass(frozen=True)
class Places:
    """For methods that answer with a position of their own, which is filed under the nearest place."""

    centres: KDTree
    is_asked: np.ndarray
    """The photos without a position. None are asked if there is no place to file an answer under."""

    @classmethod
    def of(cls, material: Material) -> Self:
        clusters = material.read("clusters")
        rows = positions_in(material.graph.names("place"), clusters["place_id"].combine_chunks())
        return cls(KDTree(positions(clusters)[rows]), (place_numbers(material) < 0) & (len(rows) > 0))

    def ranking(self, chosen: Suggestions, details: pa.Table) -> Ranking:
        nearest = self.centres.query(positions(details))[1]
        places = Suggestions(chosen.photo_nums, chosen.ranks, nearest, chosen.scores)
        return Ranking(NOTHING, places, details={"places": details})
