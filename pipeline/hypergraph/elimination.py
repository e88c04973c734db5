"""Rewrite equation 2 as a system of weighted links in which the photos are out of the way.

(I - αA) x = y becomes sparse when each wide edge gets an unknown of its own, z = √α wide' x. The *core* is then
every unknown but the photos. With C the ties from photos to the core, S those between similar photos, and Dp the
photos' diagonal, a photo's value splits into two parts:

    held   = Dp^-1 C core                     what the core gives it
    passed = Dp^-1 (y + S held + S passed)    what the query and similar photos give it

What `held` gives back to the core is C' Dp^-1 C, which becomes direct links within the core. Nothing is lost.

Last, each unknown is multiplied by its *reach*: how much of its value gets to the *targets*, which are the
tags and, if any photo needs one, the places. One threshold then means the same wherever a contribution lands.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from pipeline.hypergraph.adjacency import Adjacency

LEAST_REACH = 1e-3
REACH_STEPS = 3
"""Enough to get from `held`, through `passed` and an owner, to a tag."""


@dataclass(frozen=True)
class System:
    """x = gains * y + links' x, over nodes in the order: `passed` of each photo, the core, `held` of each photo.

    So a vertex's node has the vertex's own number. Only photos with similarity edges have links to or from `held`.
    """

    links: sp.csr_array
    """(nodes, nodes): row v holds the share of v's value that each other node receives."""
    gains: np.ndarray
    """(photos + core,): reach over the diagonal."""
    reaches: np.ndarray
    """(nodes,): 1 at the targets, whose unknowns are therefore their scores."""
    core: slice

    @classmethod
    def of(cls, adjacency: Adjacency, photo_count: int, targets: list[slice], alpha: float) -> Self:
        links, gains = _eliminate_photos(adjacency, photo_count, alpha)
        reaches = _reaches(links, targets)
        links.data *= reaches[links.indices]
        links.data /= np.repeat(reaches, np.diff(links.indptr))
        return cls(links, gains * reaches[: len(gains)], reaches, slice(photo_count, len(gains)))


def _eliminate_photos(adjacency: Adjacency, photo_count: int, alpha: float) -> tuple[sp.csr_array, np.ndarray]:
    """The links and the gains, before they are scaled by reach."""
    photos, others = slice(0, photo_count), slice(photo_count, None)
    narrow, wide = adjacency.narrow, np.sqrt(alpha) * adjacency.wide
    similar, photo_gains = _split_diagonal(alpha * narrow[photos, photos])
    to_core = sp.hstack([alpha * narrow[photos, others], wide[photos]], format="csr")
    to_held = _scale_columns(to_core.T.tocsr(), photo_gains)
    corner = sp.csr_array((wide.shape[1], wide.shape[1]))
    ties = [[alpha * narrow[others, others], wide[others]], [wide[others].T.tocsr(), corner]]
    within_core, core_gains = _split_diagonal(sp.block_array(ties, format="csr") + to_held @ to_core)
    to_passed = _scale_columns(similar, photo_gains)
    to_held = to_held @ sp.diags_array((np.diff(similar.indptr) > 0).astype(float), format="csr")
    to_core, within_core = (_scale_columns(each, core_gains) for each in (to_core, within_core))
    no_photos, no_core = sp.csr_array(similar.shape), sp.csr_array(to_core.shape)
    blocks = [
        [to_passed, to_core, no_photos],
        [no_core.T.tocsr(), within_core, to_held],
        [to_passed, no_core, no_photos],
    ]
    links = sp.block_array(blocks, format="csr")
    links.eliminate_zeros()
    return links, np.concatenate([photo_gains, core_gains])


def _reaches(links: sp.csr_array, targets: list[slice]) -> np.ndarray:
    """The Euclidean length of what a unit at each node gives to the targets within a few steps."""
    is_target = np.zeros(links.shape[0], bool)
    is_target[np.r_[*targets]] = True
    squared_links, squares = links.power(2), is_target.astype(float)
    for _ in range(REACH_STEPS):
        squares = np.where(is_target, 1, squared_links @ squares)
    return np.clip(np.sqrt(squares), LEAST_REACH, 1)


def _split_diagonal(ties: sp.csr_array) -> tuple[sp.csr_array, np.ndarray]:
    """The off-diagonal part, and 1 / (1 - diagonal)."""
    diagonal = ties.diagonal()
    return ties - sp.diags_array(diagonal, format="csr"), 1 / (1 - diagonal)


def _scale_columns(matrix: sp.csr_array, factors: np.ndarray) -> sp.csr_array:
    return sp.csr_array((matrix.data * factors[matrix.indices], matrix.indices, matrix.indptr), shape=matrix.shape)
