"""Image tagging on a hypergraph (ITH): f = (1 - α) (I - αA)^-1 y, with α = 1 / (1 + θ). This is equation 2."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from pipeline.config import RunSettings, Settings
from pipeline.hypergraph import push
from pipeline.hypergraph.adjacency import Adjacency
from pipeline.hypergraph.elimination import System
from pipeline.hypergraph.graph import Hypergraph
from pipeline.hypergraph.hubs import not_converged, solve_hubs
from pipeline.hypergraph.kernels import Rows, read_only
from pipeline.hypergraph.query import Answers, Best, Queries
from pipeline.parallel import Workers
from pipeline.ranking import Ranker, Ranking

FINEST_TOLERANCE = 1e-9
HUB_SLACK = 10
"""The hubs' test is on their worst entry's last change, which is far more than the error that is left."""
FINEST_HUB_TOLERANCE = 2e-7
"""Hubs are solved in single precision."""
SMALL_WORK = 10_000_000
"""Up to this many queries times links, pruning would save under a second, and is not done."""
SUGGESTIONS_PER_PART = 1_000_000


@dataclass(frozen=True)
class IthRanker:
    queries: Queries
    model: push.Model
    owner_wants: np.ndarray
    """(owners, 2): how many tags and places an owner's part must find, to have enough for each of their photos."""
    photo_wants: np.ndarray
    """(queries, 2): how many tags and places a query keeps. Never more than it can reach."""
    scales: tuple[float, float]
    """What the scores of tags and of places are multiplied by. For ITH, 1 - α."""
    hub_sweeps: int
    most_per_part: int

    def rank(self, photos: np.ndarray) -> Ranking:
        return self.queries.rank(photos, self._answer)

    def _answer(self, query_nums: np.ndarray) -> Answers:
        owners, owner_nums = np.unique(self.queries.owner_nums[query_nums], return_inverse=True)
        owner_wants, photo_wants = self.owner_wants[owners], self.photo_wants[query_nums]
        owner_parts = Rows.of(self.queries.owner_parts[owners], np.float64)
        photo_parts = Rows.of(self.queries.photo_parts[query_nums], np.float64)
        nothing, owner, photo = (push.Solution.empty(self.model, owner_wants.max(initial=0)) for _ in range(3))
        shape = (len(query_nums), push.KINDS, photo_wants.max(initial=0))
        items, scores = np.zeros(shape, np.int32), np.zeros(shape)
        batch = push.Batch(owner_parts, photo_parts, owner_nums, owner_wants, photo_wants)
        rounds, residual = push.answer(read_only(self.model), read_only(batch), nothing, owner, photo, items, scores)
        if rounds > self.model.max_rounds:
            raise not_converged(self.model.max_rounds)
        tags, places = (Best(items[:, kind], scale * scores[:, kind]) for kind, scale in enumerate(self.scales))
        return Answers(tags, places, max(rounds, self.hub_sweeps), residual)


def fit_ith(graph: Hypergraph, settings: Settings, workers: Workers) -> Ranker:
    """Do the work that all photos share. `docs/methods/ranking.md` explains each step."""
    ith, adjacency = settings.ith, Adjacency.of(graph)
    alpha, scale = 1 / (1 + ith.theta), ith.theta / (1 + ith.theta)
    queries = Queries.of(graph, adjacency)
    system = system_of(graph, adjacency, queries, alpha)
    del adjacency
    # What is left out would have travelled on, and the further the smaller θ is.
    limits = ith.tolerance * scale, ith.max_iterations
    return fit_pushing(graph, system, queries, (scale, scale), *limits, settings.run, workers)


def system_of(graph: Hypergraph, adjacency: Adjacency, queries: Queries, alpha: float) -> System:
    """(I - αA) x = y, scaled for the tags and, if any photo needs one, the places."""
    sought = ["tag", "place"] if queries.needs_place.any() else ["tag"]
    return System.of(adjacency, graph.vertices("photo").stop, [graph.vertices(kind) for kind in sought], alpha)


def fit_pushing(
    graph: Hypergraph,
    system: System,
    queries: Queries,
    scales: tuple[float, float],
    tolerance: float,
    max_iterations: int,
    run: RunSettings,
    workers: Workers,
) -> IthRanker:
    """A ranker whose scores are the system's solution, times `scales` for the tags and the places."""
    kept = np.array([run.tags_per_photo, run.places_per_photo])
    targets = [graph.vertices("tag"), graph.vertices("place")]
    owner_wants, photo_wants = _count_wanted(system, queries, graph.vertices("owner"), targets, kept)

    is_small = len(photo_wants) * system.links.nnz <= SMALL_WORK
    tolerance = FINEST_TOLERANCE if is_small else max(tolerance, FINEST_TOLERANCE)
    leader_count = max(int(1 / tolerance), 2 * owner_wants.max(initial=0))
    hub_tolerance = max(HUB_SLACK * tolerance, FINEST_HUB_TOLERANCE)
    hubs, sweeps = solve_hubs(system, targets, leader_count, hub_tolerance, max_iterations, workers)
    links = Rows.largest_first(_links_between(system, hubs.nodes))
    model = push.Model(
        links=links,
        strongest=links.first_values(),
        gains=system.gains,
        core_start=system.core.start,
        hubs=hubs,
        targets=np.array([(kind.start, kind.stop) for kind in targets]),
        tolerance=tolerance,
        max_rounds=max_iterations,
    )
    return IthRanker(queries, model, owner_wants, photo_wants, scales, sweeps, SUGGESTIONS_PER_PART // int(kept.sum()))


def _count_wanted(
    system: System, queries: Queries, owners: slice, targets: list[slice], kept: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The `owner_wants` and `photo_wants` of `IthRanker`."""
    count, components = connected_components(system.links, connection="weak")
    reachable = np.column_stack([np.bincount(components[kind], minlength=count) for kind in targets])
    reachable = reachable[components[owners]][queries.owner_nums]
    given = np.zeros_like(reachable)
    given[:, push.TAG] = np.diff(queries.photo_parts.indptr) - 1
    photo_wants = np.minimum(kept, reachable - given)
    photo_wants[~queries.needs_place, push.PLACE] = 0
    owner_wants = np.zeros((owners.stop - owners.start, push.KINDS), photo_wants.dtype)
    np.maximum.at(owner_wants, queries.owner_nums, photo_wants + given)
    return owner_wants, photo_wants


def _links_between(system: System, hubs: np.ndarray) -> sp.csr_array:
    """The links of the paths that avoid the hubs. Photos keep theirs to a hub, which is how a query enters one."""
    links = system.links.astype(np.float32)
    is_hub = np.zeros(links.shape[0], bool)
    is_hub[hubs] = True
    touches_hub = np.repeat(is_hub, np.diff(links.indptr)) | is_hub[links.indices]
    touches_hub[: links.indptr[system.core.start]] = False
    links.data[touches_hub] = 0
    links.eliminate_zeros()
    return links
