"""Query group sparse optimisation (QGSO): minimise ½ f'Lf + θ Σ_s √γ_s ‖(f - y)_s‖. This is equation 3."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from pipeline.config import Settings
from pipeline.errors import NotConvergedError, SettingsError
from pipeline.hypergraph.adjacency import Adjacency
from pipeline.hypergraph.fista import Problem, minimise
from pipeline.hypergraph.graph import VERTEX_KINDS, Hypergraph
from pipeline.hypergraph.kernels import Rows, kernel, offer, read_only
from pipeline.hypergraph.query import Answers, Best, Queries
from pipeline.hypergraph.typical import agreement, fit_typical
from pipeline.parallel import Workers
from pipeline.ranking import Ranker, Ranking

LANES = 64
"""Queries solved together. Every batch is filled up to this, so that all run the same instructions."""
PHOTOS_PER_PART = 4000
FINEST_SINGLE_PRECISION_TOLERANCE = 1e-5
EXACT_WORK = 2_000_000_000
"""Up to this many queries times entries of A, solving each query exactly takes about ten seconds."""
FINEST_APPROXIMATE_TOLERANCE = 1e-3
LEAST_AGREEMENT = 0.95
PHOTOS_COMPARED = 2 * LANES

log = logging.getLogger(__name__)


class Solved(NamedTuple):
    """Each array has a column for each query."""

    tags: np.ndarray
    """The scores of those that may be suggested, and 0 for the others. So with `places`."""
    places: np.ndarray
    moved: np.ndarray
    """‖(f - y)_s‖ for each kind."""
    iterations: int
    residual: float


@dataclass(frozen=True)
class QgsoRanker:
    queries: Queries
    """Over the unknowns of `problem`, and not over the vertices."""
    problem: Problem
    tags_per_photo: int
    places_per_photo: int
    most_per_part: int = PHOTOS_PER_PART

    def rank(self, photos: np.ndarray) -> Ranking:
        return self.queries.rank(photos, self._answer)

    def _answer(self, query_nums: np.ndarray) -> Answers:
        tags, places = (Best.empty(len(query_nums), k) for k in (self.tags_per_photo, self.places_per_photo))
        most_iterations, largest_residual = 0, 0.0
        for start in range(0, len(query_nums), LANES):
            rows = slice(start, start + LANES)
            solved = self.solve(query_nums[rows])
            most_iterations = max(most_iterations, solved.iterations)
            largest_residual = max(largest_residual, solved.residual)
            _keep_best(solved.tags, tags.item_nums[rows], tags.scores[rows])
            _keep_best(solved.places, places.item_nums[rows], places.scores[rows])
        return Answers(tags, places, most_iterations, largest_residual)

    def holds_tags(self) -> bool:
        """Whether the tags stay at the query for all of an even sample of the photos that have any."""
        tagged = np.flatnonzero(np.diff(self.queries.photo_parts[:, self._rows("tag")].indptr))
        return bool(len(tagged)) and not self.solve(_evenly(tagged, LANES)).moved[VERTEX_KINDS.index("tag")].any()

    def solve(self, query_nums: np.ndarray) -> Solved:
        """Up to `LANES` queries."""
        batch = np.resize(query_nums, LANES)
        y = self.y(batch)
        moves, iterations, residual = minimise(read_only(self.problem), y)
        if not residual <= self.problem.tolerance:
            raise NotConvergedError(
                f"QGSO did not converge in {iterations} iterations. Raise qgso.max_iterations or qgso.tolerance."
            )
        tags, places = self._rows("tag"), self._rows("place")
        kinds = (moves[self._rows(kind)] for kind in VERTEX_KINDS)
        columns = (
            np.where(y[tags] > 0, 0, moves[tags]),
            (y[places] + moves[places]) * self.queries.needs_place[batch],
            np.sqrt([np.einsum("ij,ij->j", kind, kind) for kind in kinds]),
        )
        tag_scores, place_scores, moved = (np.ascontiguousarray(each[:, : len(query_nums)]) for each in columns)
        return Solved(tag_scores, place_scores, moved, iterations, residual)

    def y(self, query_nums: np.ndarray) -> np.ndarray:
        """(unknowns, queries)"""
        rows = self.queries.photo_parts[query_nums] + self.queries.owner_parts[self.queries.owner_nums[query_nums]]
        return rows.T.astype(self.problem.spread.values.dtype).toarray(order="C")

    def _rows(self, kind: str) -> slice:
        index = VERTEX_KINDS.index(kind)
        return slice(self.problem.bounds[index], self.problem.bounds[index + 1])


def fit_qgso(graph: Hypergraph, settings: Settings, workers: Workers) -> Ranker:
    """The exact solver where that is quick or asked for. Otherwise the approximation, if it passes a trial."""
    adjacency = Adjacency.of(graph)
    queries = Queries.of(graph, adjacency)
    exact = fit_exact(graph, adjacency, queries, settings)
    is_quick = len(queries.owner_nums) * len(exact.problem.spread.values) <= EXACT_WORK
    if is_quick or settings.qgso.tolerance < FINEST_APPROXIMATE_TOLERANCE:
        return exact

    photos = np.arange(len(queries.query_nums))
    unplaced = photos[queries.needs_place[queries.query_nums]]
    sample = np.union1d(_evenly(photos, PHOTOS_COMPARED), _evenly(unplaced, LANES))
    batches = [queries.query_nums[sample[rows]] for rows in Workers().split(len(sample), LANES)]
    solved = [exact.solve(batch)[:3] for batch in batches]
    tags, places, moved = map(np.hstack, zip(*solved, strict=True))
    with np.errstate(divide="ignore"):
        stiffness = exact.problem.penalties / np.median(moved, axis=1)
    with suppress(NotConvergedError):
        typical = fit_typical(graph, adjacency, queries, stiffness, settings, workers)
        found = typical.rank(sample)
        shares = (
            agreement(found.tags, sample, tags, exact.tags_per_photo),
            agreement(found.places, sample, places, exact.places_per_photo),
        )
        if min(shares) >= LEAST_AGREEMENT:
            log.info("QGSO is approximate. In a trial it found %.3f of the best tags and %.3f of the places.", *shares)
            return typical
    log.warning("QGSO's approximation failed its trial, so every photo is solved exactly. That takes quadratic time.")
    return exact


def fit_exact(graph: Hypergraph, adjacency: Adjacency, queries: Queries, settings: Settings) -> QgsoRanker:
    qgso = settings.qgso
    merged, queries = _merge_twins(adjacency, queries)
    fewer = len(graph.vertex_kinds) - merged.wide.shape[0]
    dtype = np.float32 if qgso.tolerance >= FINEST_SINGLE_PRECISION_TOLERANCE else np.float64
    problem = Problem(
        gather=Rows.of(merged.wide.T.tocsr(), dtype),
        spread=Rows.of(sp.hstack([merged.narrow, merged.wide], format="csr"), dtype),
        bounds=np.array([0, *(graph.vertices(kind).stop - fewer for kind in VERTEX_KINDS)]),
        penalties=qgso.theta * np.sqrt([getattr(qgso.gamma, kind) for kind in VERTEX_KINDS]),
        tolerance=qgso.tolerance,
        max_iterations=qgso.max_iterations,
    )
    ranker = QgsoRanker(queries, problem, settings.run.tags_per_photo, settings.run.places_per_photo)
    if ranker.holds_tags():
        raise SettingsError(
            f"With qgso.theta = {qgso.theta:g} and qgso.gamma.tag = {qgso.gamma.tag:g} the tags stay at the query, "
            "so none would be suggested. Lower qgso.gamma.tag."
        )
    return ranker


def _evenly(values: np.ndarray, most: int) -> np.ndarray:
    count = min(most, len(values))
    return values[np.arange(count) * len(values) // max(count, 1)]


def _merge_twins(adjacency: Adjacency, queries: Queries) -> tuple[Adjacency, Queries]:
    """The same problem in an orthonormal basis that spans each set of interchangeable photos with two unknowns.

    One is their sum. The other is how the query's photo differs from their mean, which A only scales, by the
    diagonal of `narrow`. The differences come first, then the sums, then the vertices that are not photos.
    """
    count, photo_count = adjacency.wide.shape[0], len(queries.query_nums)
    _, firsts, sizes = np.unique(queries.query_nums, return_index=True, return_counts=True)
    columns = np.r_[queries.query_nums, len(sizes) : len(sizes) + count - photo_count]
    weights = np.r_[1 / np.sqrt(sizes)[queries.query_nums], np.ones(count - photo_count)]
    sums = sp.csr_array((weights, (np.arange(count), columns)), shape=(count, len(sizes) + count - photo_count))
    firsts, sizes = firsts[sizes > 1], sizes[sizes > 1]
    differences = sp.csr_array((np.sqrt(1 - 1 / sizes), (firsts, np.arange(len(firsts)))), shape=(count, len(firsts)))
    narrow = [sp.diags_array(adjacency.narrow.diagonal()[firsts]), sums.T @ adjacency.narrow @ sums]
    wide = [sp.csr_array((len(firsts), adjacency.wide.shape[1])), sums.T @ adjacency.wide]
    basis = sp.hstack([differences, sums], format="csr")
    return (
        Adjacency(sp.block_diag(narrow, format="csr"), sp.vstack(wide, format="csr")),
        replace(queries, photo_parts=queries.photo_parts @ basis, owner_parts=queries.owner_parts @ basis),
    )


@kernel
def _keep_best(candidates: np.ndarray, items: np.ndarray, scores: np.ndarray) -> None:
    """Fill each row of `items` and `scores` from the column of `candidates` with the same number."""
    for item in range(len(candidates)):
        for lane in range(len(scores)):
            if candidates[item, lane] > scores[lane, -1]:
                offer(items[lane], scores[lane], item, np.float64(candidates[item, lane]))
