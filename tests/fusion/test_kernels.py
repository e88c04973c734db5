import lightgbm
import numpy as np
import pytest
import scipy.sparse as sp

from pipeline.fusion import kernels
from pipeline.fusion.forest import Forest, coded
from pipeline.fusion.kernels import Csr
from pipeline.fusion.nearness import cell_numbers, distances_m, spread_out
from pipeline.hypergraph.kernels import read_only
from pipeline.places.sphere import unit_vectors


def random_matrix(random, shape, density):
    return random.random(shape) * (random.random(shape) < density)


@pytest.mark.parametrize("most", [3, 100])
def test_a_profile_gives_each_voter_one_vote(most):
    random = np.random.default_rng(most)
    keys, items = random_matrix(random, (80, 9), 0.3) > 0, random_matrix(random, (80, 20), 0.2) > 0
    voters = np.sort(random.integers(0, 12, 80))
    arrays = Csr.of(sp.csr_array(keys.T)), Csr.of(sp.csr_array(items)), voters
    found, support, turnout = kernels.profile(*arrays, 20, 1.5, most, 200)
    for key in range(9):
        ballots = np.array([items[keys[:, key] & (voters == v)].mean(axis=0) for v in set(voters[keys[:, key]])])
        expected, own = ballots.sum(axis=0) / (len(ballots) + 1.5), slice(*found.starts[key : key + 2])
        assert found.values[own] == pytest.approx(expected[found.columns[own]])
        assert np.sort(found.values[own]) == pytest.approx(np.sort(expected[expected > 0])[-most:])
        assert (support[own].tolist(), turnout[key]) == (
            (ballots > 0).sum(axis=0)[found.columns[own]].tolist(),
            len(ballots),
        )


def test_candidates_are_the_best_allowed_items_with_each_sources_sum():
    random = np.random.default_rng(0)
    contexts, table = random_matrix(random, (30, 12), 0.4), random_matrix(random, (12, 25), 0.3)
    barred, opened = (random_matrix(random, (rows, 25), 0.2) > 0 for rows in (30, 4))
    owners, is_open, sources = random.integers(0, 4, 30), random.random(25) < 0.6, np.arange(12, dtype=np.int32) // 6
    entries, weights = Csr.of(sp.csr_array(table)), np.array([1, 3], np.float32)
    support = np.ones(len(entries.values), np.int32)
    tables = kernels.Tables(
        entries, support, sources, weights, weights[sources], is_open, Csr.of(sp.csr_array(opened)), np.arange(8)
    )
    items, out, why = np.full((30, 5), -1, np.int32), np.zeros((150, 8), np.int16), np.zeros((30, 5), np.int64)
    kernels.gather(
        Csr.of(sp.csr_array(contexts)), owners, Csr.of(sp.csr_array(barred)), read_only(tables), items, out, why
    )
    rough = (contexts * weights[sources]) @ table * (~barred & (is_open | opened[owners]))
    sums = np.split(out[:, 4 + kernels.SUM], np.cumsum((items >= 0).sum(axis=1)))
    for photo, chosen in enumerate(items):
        chosen = chosen[chosen >= 0]
        assert set(chosen) == {item for item in np.argsort(-rough[photo])[:5] if rough[photo, item]}
        assert sums[photo].tolist() == coded((contexts[photo, 6:] @ table[6:])[chosen]).tolist()
        assert entries.columns[why[photo, : len(chosen)]].tolist() == chosen.tolist()


@pytest.mark.parametrize("centre", [(48, 2), (0, 180), (89.999, 0)])
def test_a_reasons_distance_is_true_of_every_photo_in_the_cell(centre):
    offsets = np.random.default_rng(0).normal(0, 0.002, (2, 400))
    positions = unit_vectors(centre[0] + offsets[0], centre[1] + offsets[1])
    cells = cell_numbers(positions, 200)
    apart = distances_m(positions[:, None], positions)[cells[:, None] == cells]
    assert 100 < apart.max() <= 200


def test_a_place_next_to_a_better_one_is_passed_over():
    centres = unit_vectors(np.array([10, 10.005, 10.02, 10.05, 10.005]), np.zeros(5))
    chosen = spread_out(np.array([0, 0, 0, 0, 1]), centres, np.array([5.0, 4, 3, 2, 1]), 2)
    assert chosen.tolist() == [True, False, True, False, True]


def test_codes_keep_the_order_of_features():
    codes = coded(np.array([0, 1e-20, 0.5, 0.51, 3, 1e12, np.inf, np.nan]))
    assert codes[0] == 0
    assert (np.diff(codes) > 0).all()


def test_a_forest_scores_as_lightgbm_does():
    random = np.random.default_rng(0)
    features = np.where(random.random((1300, 6)) < 0.1, np.nan, random_matrix(random, (1300, 6), 0.7))
    codes, is_right = coded(features), np.nansum(features[:, :3], axis=1) > 2 * random.random(1300)
    options = {"objective": "binary", "verbosity": -1, "num_threads": 1, "min_data_in_leaf": 2}
    boosters = [
        lightgbm.train(options | {"num_leaves": leaves}, lightgbm.Dataset(codes.astype(float), is_right), 15)
        for leaves in (3, 40)
    ]
    expected = np.mean([booster.predict(codes.astype(float), raw_score=True) for booster in boosters], axis=0)
    assert Forest.averaged([*map(Forest.of, boosters)]).margins(codes) == pytest.approx(expected, abs=1e-5)
