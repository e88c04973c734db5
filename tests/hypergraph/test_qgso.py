import numpy as np
import pytest

from pipeline.config import Settings
from pipeline.errors import NotConvergedError, SettingsError
from pipeline.hypergraph import qgso
from pipeline.hypergraph.adjacency import Adjacency
from pipeline.hypergraph.qgso import fit_qgso
from pipeline.hypergraph.query import Queries
from pipeline.hypergraph.typical import fit_typical
from pipeline.parallel import Workers
from tests.hypergraph.worlds import Oracle, agreement, assert_best, generate, graph_of, rank_all

ALL_MOVE = {"photo": 0.25, "owner": 0.25, "group": 1e-4, "place": 1e-10, "tag": 1e-10}
SOME_ARE_HELD = {"photo": 30, "owner": 0.5, "group": 1, "place": 0.02, "tag": 0.2}


@pytest.mark.parametrize("gamma", [ALL_MOVE, SOME_ARE_HELD])
@pytest.mark.parametrize("seed", range(3))
def test_it_matches_an_independent_solver(seed, gamma):
    graph = graph_of(*generate(seed, owners=10, tags=20, places=5))
    oracle = Oracle.of(graph)
    exact = oracle.candidates(oracle.qgso(0.2, gamma))
    settings = Settings(qgso={"theta": 0.2, "gamma": gamma, "tolerance": 1e-11})
    found = rank_all(fit_qgso(graph, settings, Workers()), graph)
    assert len(found["tags"]) > 50
    assert_best(found["tags"], exact["tags"], 10, rtol=1e-6, atol=1e-9)
    assert_best(found["places"], exact["places"], 3, rtol=1e-6, atol=1e-9)


def test_the_default_tolerance_finds_the_best():
    graph = graph_of(*generate(4, owners=30, tags=80, places=12))
    oracle = Oracle.of(graph)
    exact = oracle.candidates(oracle.qgso(0.2, ALL_MOVE))
    found = rank_all(fit_qgso(graph, Settings(qgso={"theta": 0.2, "gamma": ALL_MOVE}), Workers()), graph)
    assert agreement(found["tags"], exact["tags"].round(10), 10) >= 0.99
    assert agreement(found["places"], exact["places"].round(10), 3) >= 0.99


def test_the_papers_constants_are_refused_because_they_suggest_nothing():
    graph = graph_of(*generate(0, owners=10, tags=20, places=5))
    gamma = {"photo": 0.9, "owner": 0.9, "group": 0.6, "place": 0.2, "tag": 0.2}
    oracle = Oracle.of(graph)
    assert not oracle.candidates(oracle.qgso(2, gamma))["tags"].any()
    with pytest.raises(SettingsError, match=r"Lower qgso\.gamma\.tag"):
        fit_qgso(graph, Settings(qgso={"theta": 2, "gamma": gamma}), Workers())


def test_too_few_iterations_are_an_error():
    graph = graph_of(*generate(0, owners=10, tags=20, places=5))
    with pytest.raises(NotConvergedError, match=r"qgso\.max_iterations"):
        rank_all(fit_qgso(graph, Settings(qgso={"max_iterations": 2}), Workers()), graph)


def test_with_a_querys_own_stiffness_the_approximation_is_its_optimum():
    graph = graph_of(*generate(1, owners=10, tags=20, places=5))
    oracle, adjacency = Oracle.of(graph), Adjacency.of(graph)
    f = oracle.qgso(0.2, ALL_MOVE)
    photo = np.flatnonzero(~oracle.is_placed)[-1]
    moves = (f - oracle.queries)[:, photo]
    with np.errstate(divide="ignore"):
        stiffness = [0.2 * gamma**0.5 / np.linalg.norm(moves[oracle.kinds == kind]) for kind, gamma in ALL_MOVE.items()]
    ranker = fit_typical(graph, adjacency, Queries.of(graph, adjacency), np.array(stiffness), Settings(), Workers())
    found = ranker.rank(np.array([photo]))
    for name, k in (("tags", 10), ("places", 3)):
        best = -np.sort(-oracle.candidates(f)[name][photo])[:k]
        np.testing.assert_allclose(getattr(found, name).scores, best, rtol=1e-3)


@pytest.mark.parametrize(
    ("settings", "is_exact"),
    [({}, False), ({"tolerance": 1e-4}, True), ({"gamma": {"place": 0.02, "tag": 0.05}}, True)],
    ids=["by default", "exactness asked for", "trial failed"],
)
def test_a_large_hypergraph_is_approximated_only_where_that_agrees(settings, is_exact, monkeypatch):
    graph, settings = graph_of(*generate(5, owners=150, tags=400, places=40)), Settings(qgso=settings)
    exact = fit_qgso(graph, settings, Workers())
    monkeypatch.setattr(qgso, "EXACT_WORK", 0)
    ranker = fit_qgso(graph, settings, Workers())
    assert isinstance(ranker, qgso.QgsoRanker) == is_exact
    wanted, found = rank_all(exact, graph), rank_all(ranker, graph)
    for name in ("tags", "places"):
        assert len(wanted[name].merge(found[name], on=["photo_nums", "item_nums"])) > 0.9 * len(wanted[name]) > 0
