"""ITH and QGSO, beside the plain sparse recipe, scikit-network, and the paper's Algorithm 1."""

import numpy as np
import scipy.sparse as sp
from sknetwork.ranking import PageRank

from pipeline.config import Settings
from pipeline.evaluation.flickr.published import EPSILON, FIRST_MU, LAST_MU
from pipeline.hypergraph.adjacency import Adjacency
from pipeline.hypergraph.fista import minimise
from pipeline.hypergraph.graph import VERTEX_KINDS
from pipeline.hypergraph.ith import fit_ith
from pipeline.hypergraph.kernels import read_only
from pipeline.hypergraph.qgso import LANES, fit_exact, fit_qgso
from pipeline.hypergraph.query import Queries
from pipeline.hypergraph.typical import agreement
from pipeline.parallel import Workers
from pipeline.ranking import Suggestions
from tests.benchmarks.catalogs import similarities
from tests.benchmarks.comparing import Cost, Row, measured
from tests.benchmarks.inputs import Catalog, hypergraph_of, paper_sized

SETTINGS = Settings()
ALPHA, KEPT = 1 / (1 + SETTINGS.ith.theta), SETTINGS.run.tags_per_photo
SAMPLE, BATCH = 256, 32
PAGERANK_SAMPLE = 4
# The first is timed, since it is enough for an agreement of 0.99. The second gives the right answer.
FEW_TERMS, MANY_TERMS = 6, 14
PLAIN = "SciPy's sparse series"


def ith(catalog):
    graph = hypergraph_of(catalog.cleaned)
    sample, found, ours = _rank_all(fit_ith, graph)
    y, exact, theirs = _plain_recipe(graph, sample)
    share = agreement(found, sample, exact, KEPT)
    yield Row("ITH", ours, PLAIN, theirs, 200, f"agreement {share:.4f}", share >= 0.99)

    few = sample[:PAGERANK_SAMPLE]
    scores, theirs = _pagerank(graph, y[:, : len(few)])
    share = agreement(found.where(found.photo_nums <= few[-1]), few, scores, KEPT)
    theirs = theirs.scaled(len(catalog.photos) / len(few))
    yield Row("ITH", ours, "scikit-network's PageRank", theirs, None, f"agreement {share:.4f}", share >= 0.9)


def ith_similar(catalog):
    graph = hypergraph_of(catalog.cleaned, similarities=similarities(catalog.cleaned))
    sample, found, ours = _rank_all(fit_ith, graph)
    _, exact, theirs = _plain_recipe(graph, sample)
    share = agreement(found, sample, exact, KEPT)
    work = "ITH, five generated similarity edges a photo"
    yield Row(work, ours, PLAIN, theirs, 50, f"agreement {share:.4f}", share >= 0.99)


def qgso(catalog):
    graph = hypergraph_of(catalog.cleaned)
    sample, found, ours = _rank_all(fit_qgso, graph)
    solver, batches = _exact_solver(graph), Workers().split(len(sample), LANES)
    with measured() as exactly:
        exact = np.hstack([solver.solve(solver.queries.query_nums[sample[rows]]).tags for rows in batches])
    share = agreement(found, sample, exact, KEPT)
    check = f"agreement with the exact solver {share:.4f}", share >= 0.95
    yield Row("QGSO", ours, f"{PLAIN} for ITH", _plain_recipe(graph, sample, FEW_TERMS)[2], 4, *check)
    yield Row(
        "QGSO", ours, "its exact solver", exactly.scaled(len(solver.queries.owner_nums) / len(sample)), None, *check
    )


def qgso_paper(_):
    graph = paper_sized()
    sample, _, ours = _rank_all(fit_qgso, graph, LANES)
    solver, y = _exact_solver(graph), _queries(graph, _factor(graph), sample).astype(float)
    factor = _factor(graph).astype(float)
    laplacian = np.eye(len(y)) - (factor @ factor.T).toarray()
    kinds, penalties = [graph.vertices(kind) for kind in VERTEX_KINDS], solver.problem.penalties
    with measured() as decomposing:
        spectrum = np.linalg.eigh(laplacian)
    with measured() as iterating:
        moves = _algorithm_1(spectrum, laplacian @ y, kinds, penalties)
    photos = graph.vertices("photo").stop
    theirs = Cost(decomposing.seconds + iterating.seconds * photos / len(sample), decomposing.megabytes)

    lengths = np.array([np.linalg.norm(moves[kind], axis=0) for kind in kinds])
    wanted = ((y + moves) * (laplacian @ (y + moves))).sum(axis=0) / 2 + penalties @ lengths
    gap = np.abs(_objectives(solver, solver.queries.query_nums[sample]) / wanted - 1).max()
    work = f"QGSO, {len(y):,} generated vertices"
    yield Row(work, ours, "Algorithm 1, corrected", theirs, 100, f"objectives differ by {gap:.0e}", gap < 1e-3)


def _rank_all(fit, graph, sampled=SAMPLE):
    """Some photos, their tags, and the cost of fitting and ranking for all."""
    small = Catalog("300")
    for method in (fit_ith, fit_qgso):  # Compiles the kernels.
        method(hypergraph_of(small.cleaned), SETTINGS, Workers()).rank(np.arange(10))
    photos = np.arange(graph.vertices("photo").stop)
    sample = np.sort(np.random.default_rng(0).permutation(photos)[:sampled])
    with measured() as cost:
        ranker = fit(graph, SETTINGS, Workers())
        parts = [ranker.rank(photos[part]).tags for part in Workers().split(len(photos), ranker.most_per_part)]
    return sample, Suggestions.joined([part.where(np.isin(part.photo_nums, sample)) for part in parts]), cost


def _incidence(graph):
    shape = len(graph.vertex_kinds), len(graph.weights)
    return sp.csc_array((np.ones(len(graph.members)), graph.members, graph.offsets), shape)


def _factor(graph):
    """B, with A = B B'."""
    h = _incidence(graph)
    degrees = h @ graph.weights
    left, right = np.where(degrees > 0, degrees, np.inf) ** -0.5, np.sqrt(graph.weights / h.sum(axis=0))
    return (sp.diags_array(left) @ h @ sp.diags_array(right)).tocsc().astype(np.float32)


def _queries(graph, factor, photos):
    owners, rows, columns = graph.members_of("ownership")[1::2][photos], factor.tocsr(), np.arange(len(photos))
    y = np.zeros((factor.shape[0], len(photos)), np.float32)
    for kind, sources in (("tag", photos), ("group", owners), ("place", owners)):
        y[graph.vertices(kind)] = (rows[graph.vertices(kind)] @ rows[sources].T).toarray()
    y[photos, columns] = y[owners, columns] = 1
    return y


def _new_tags(graph, y, f):
    return np.where(y[graph.vertices("tag")] > 0, 0, f[graph.vertices("tag")])


def _plain_recipe(graph, sample, terms=MANY_TERMS):
    """The first queries, the scores of new tags, and what a few terms of Σ (αA)^k y would cost for all photos."""
    factor, is_small = _factor(graph), np.diff(graph.offsets) <= 3
    small, large = ALPHA * (factor[:, is_small] @ factor[:, is_small].T).tocsr(), factor[:, ~is_small].tocsr()
    large, large_back = ALPHA * large, large.T.tocsr()
    total, scores = Cost(), []

    def add_terms(f, term, count):
        for _ in range(count):
            term = small @ term + large @ (large_back @ term)
            f += term
        return term

    for rows in Workers().split(len(sample), BATCH):
        y = _queries(graph, factor, sample[rows])
        f = y.copy()
        with measured() as cost:
            term = add_terms(f, y, FEW_TERMS)
        add_terms(f, term, terms - FEW_TERMS)
        total = Cost(total.seconds + cost.seconds, cost.megabytes)
        scores.append(_new_tags(graph, y, f))
    first = _queries(graph, factor, sample[:BATCH])
    return first, np.hstack(scores), total.scaled(graph.vertices("photo").stop / len(sample))


def _pagerank(graph, y):
    """A walk from vertex to edge to vertex is one step of A, so personalised PageRank on that graph is ITH."""
    walk = sp.csr_matrix(_incidence(graph) @ sp.diags_array(graph.weights))
    roots = np.sqrt(walk.sum(axis=1).A1)
    ranker, nowhere = PageRank(damping_factor=np.sqrt(ALPHA), n_iter=2 * MANY_TERMS, tol=0), np.zeros(walk.shape[1])
    with measured() as cost:
        visits = [ranker.fit(walk, weights_row=roots * query, weights_col=nowhere).scores_row_ for query in y.T]
    return _new_tags(graph, y, np.transpose(visits) / roots[:, None].clip(1e-30)), cost


def _exact_solver(graph):
    adjacency = Adjacency.of(graph)
    return fit_exact(graph, adjacency, Queries.of(graph, adjacency), SETTINGS)


def _objectives(solver, query_nums):
    """Equation 3 at the product's answers, in the orthonormal basis that it solves in."""
    problem, y = solver.problem, solver.y(query_nums)
    moves = minimise(read_only(problem), y)[0].astype(float)
    unknowns, edges = len(y), len(problem.gather.starts) - 1
    gather = sp.csr_array(problem.gather[::-1], (edges, unknowns))
    spread = sp.csr_array(problem.spread[::-1], (unknowns, unknowns + edges))
    f = y + moves
    lengths = np.array([np.linalg.norm(kind, axis=0) for kind in np.split(moves, problem.bounds[1:-1])])
    return (f * (f - spread @ np.vstack([f, gather @ f]))).sum(axis=0) / 2 + problem.penalties @ lengths


def _algorithm_1(spectrum, pull, kinds, penalties):
    """f - y, by the paper's alternating directions and schedule for μ.

    Two things are corrected: equation 10's threshold, and a test for stopping that passes at the first iteration.
    """
    values, vectors = spectrum
    z, multipliers, mu = np.zeros_like(pull), np.zeros_like(pull), FIRST_MU
    while True:
        x = vectors @ (vectors.T @ (multipliers + mu * z - pull) / (values + mu)[:, None])
        before, z = z, x - multipliers / mu
        for kind, penalty in zip(kinds, penalties, strict=True):
            z[kind] *= np.maximum(0, 1 - penalty / mu / np.linalg.norm(z[kind], axis=0).clip(1e-300))
        if (np.square(z - x) + np.square(z - before)).sum(axis=0).max() < EPSILON:
            return z
        multipliers += mu * (z - x)
        mu = min(1.1 * mu, LAST_MU)
