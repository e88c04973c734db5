"""Training a judge on candidates whose answers are known."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pipeline.errors import RunError
from pipeline.fusion.forest import Forest
from pipeline.fusion.judge import screened

PARAMETERS = {
    "objective": "binary",
    # Random thresholds: the candidates of one batch are far from independent, and exact splits would learn them.
    "extra_trees": True,
    "feature_fraction": 0.3,
    "min_sum_hessian_in_leaf": 1,
    "lambda_l2": 40,
    "max_bin": 63,
    "bin_construct_sample_cnt": 30_000,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}
LEARNING_RATES = {"tags": 0.15, "places": 0.08}
FINALISTS = 16
SCREENING_TREES, SCREENING_EXAMPLES = 20, 400_000
# The final trees are the mean of this many sets, which differ in their seed and can be grown side by side.
MEMBERS, TREES = 2, 140


class Examples(NamedTuple):
    """One entry for each candidate."""

    features: np.ndarray
    is_right: np.ndarray
    weights: np.ndarray
    question_nums: np.ndarray

    def where(self, rows: np.ndarray) -> "Examples":
        return Examples(*(column[rows] for column in self))


def thinned(parts: Iterable[Examples], count: int) -> Examples:
    """Enough of `count` to train a screen on: the right candidates, and one in a few of the others, for those."""
    step, random = max(3, count // SCREENING_EXAMPLES), np.random.default_rng(0)
    some = _joined(part.where(part.is_right | (random.integers(step, size=len(part.weights)) == 0)) for part in parts)
    return some._replace(weights=some.weights * np.where(some.is_right, 1, step))


def train_screen(examples: Examples, seed: int) -> Forest:
    return _grow(examples, SCREENING_TREES, learning_rate=0.25, max_delta_step=4, seed=seed)


def finalists_of(parts: Iterable[Examples], screen: Forest, count: int) -> Examples:
    def finalists(examples: Examples) -> Examples:
        left, features = screened(screen, examples.features, examples.question_nums, count)
        return Examples(features, *(column[left] for column in examples[1:]))

    return _joined(map(finalists, parts))


def _joined(parts: Iterable[Examples]) -> Examples:
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def train_member(part: tuple[str, int], finalists: dict[str, Examples]) -> Forest:
    kind, seed = part
    return _grow(finalists[kind], TREES, learning_rate=LEARNING_RATES[kind], seed=seed)


def _grow(examples: Examples, trees: int, **changes: float) -> Forest:
    try:
        import lightgbm  # Only learning needs it.
    except OSError as error:
        raise RunError("LightGBM cannot load. Install OpenMP: `libomp` on macOS, `libgomp1` on Debian.") from error

    # Few answers bear only small trees.
    leaves = int(np.clip(np.sqrt(examples.weights[examples.is_right].sum()) / 2, 6, 63))
    parameters = PARAMETERS | {"num_leaves": leaves, **changes}
    features = examples.features.astype(np.float32)
    rows = lightgbm.Dataset(features, examples.is_right, weight=examples.weights, params=parameters)
    return Forest.of(lightgbm.train(parameters, rows, trees))
