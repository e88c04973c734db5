"""QGSO in about linear time, by giving every query the typical stiffness.

At the optimum, kind s satisfies (Lf)_s + c_s (f - y)_s = 0, with the stiffness c_s = θ√γ_s / ‖(f - y)_s‖. So

    (I + C - A) f = C y

which is ITH with one θ for each kind. Only C ties the problem to its query, and it differs little between photos.
With one C for all, x = (I + C)^½ f solves (I - A') x = y', and ITH's pushing applies.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from pipeline.config import Settings
from pipeline.hypergraph.adjacency import Adjacency
from pipeline.hypergraph.graph import VERTEX_KINDS, Hypergraph
from pipeline.hypergraph.ith import IthRanker, fit_pushing, system_of
from pipeline.hypergraph.query import Queries
from pipeline.parallel import Workers
from pipeline.ranking import Suggestions

STIFFNESS_WHEN_HELD = 1e4
"""In place of infinity, for a kind that stays at the query."""
PUSH_TOLERANCE = 1e-4
"""Smaller than ITH's, since these walks are longer."""
NEAR_TIE = 1e-3


def fit_typical(
    graph: Hypergraph,
    adjacency: Adjacency,
    queries: Queries,
    stiffness: np.ndarray,
    settings: Settings,
    workers: Workers,
) -> IthRanker:
    """`stiffness` has a value for each kind of vertex."""
    stiffness = np.minimum(stiffness, STIFFNESS_WHEN_HELD)
    shrinks = (1 + stiffness) ** -0.5
    shrink, pull = (sp.diags_array(values[graph.vertex_kinds]) for values in (shrinks, stiffness * shrinks))
    queries = replace(
        queries,
        photo_parts=(queries.photo_parts @ pull).sorted_indices(),
        owner_parts=(queries.owner_parts @ pull).sorted_indices(),
    )
    scaled = Adjacency((shrink @ adjacency.narrow @ shrink).tocsr(), (shrink @ adjacency.wide).tocsr())
    system = system_of(graph, scaled, queries, alpha=1)
    scales = shrinks[VERTEX_KINDS.index("tag")], shrinks[VERTEX_KINDS.index("place")]
    limits = PUSH_TOLERANCE, settings.qgso.max_iterations
    return fit_pushing(graph, system, queries, scales, *limits, settings.run, workers)


def agreement(found: Suggestions, photos: np.ndarray, exact: np.ndarray, k: int) -> float:
    """The share of the k best of `exact`, which is (items, photos), that were found.

    Near-ties count as found. Suggestions beyond the number that `exact` makes count as misses.
    """
    best = np.sort(exact, axis=0)[-k:]
    if not (wanted := max(int(np.count_nonzero(best > 0)), len(found.scores))):
        return 1.0
    columns = np.searchsorted(photos, found.photo_nums)
    scores = exact[found.item_nums, columns]
    return int(np.count_nonzero((scores > 0) & (scores >= best[0, columns] * (1 - NEAR_TIE)))) / wanted
