"""One linear support vector machine for each label, against the rest."""

from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from pydantic import PositiveFloat

from pipeline.annotation.hyperplanes import Hyperplanes
from pipeline.annotation.task import Annotator, Scorer, Task
from pipeline.compiling import kernel
from pipeline.parallel import Workers

TOLERANCE = 1e-2
MOST_PASSES = 1000


class LinearSvm(Annotator):
    """min |w|² / 2 + sum of C_i max(0, 1 - y_i w.x_i)², where x is a centred vector with a 1 appended."""

    cost: PositiveFloat = 0.3
    balanced: bool = True
    """Whether a label's images together weigh as much as all the others."""

    grid: ClassVar[dict[str, list[Any]]] = {"cost": [0.1, 0.3, 1.0, 3.0]}

    def fit(self, task: Task, workers: Workers) -> Scorer:
        vectors = task.views["whole"]
        mean = vectors[task.labelled].mean(axis=0)
        features = np.ascontiguousarray(np.c_[vectors[task.labelled] - mean, np.ones(len(task.labelled), np.float32)])
        by_label = sp.csr_array(task.labels.T > 0)
        parts = [by_label[part] for part in workers.split(by_label.shape[0], 64)]
        weights = np.vstack(list(workers.map(self._separate, parts, features, label="fitting SVMs"))).T
        weights[-1] -= mean @ weights[:-1]
        # A label without images goes below anything that a unit vector can score for another.
        lowest = (weights[-1] - np.linalg.norm(weights[:-1], axis=0)).min()
        weights[-1, by_label.sum(axis=1) == 0] = lowest - 1
        return Hyperplanes(vectors, weights)

    def _separate(self, by_label: sp.csr_array, features: np.ndarray) -> np.ndarray:
        count = len(features)
        weights = np.zeros((by_label.shape[0], features.shape[1]))
        squares = np.vecdot(features, features)
        # Descent is slow if like images come in turn, or in one order every time.
        orders = np.random.default_rng(0).permuted(np.tile(np.arange(count), (16, 1)), axis=1)
        for num, has in enumerate(by_label.toarray()):
            if has.any():
                sides = np.where(has, has.sum(), count - has.sum())
                costs = self.cost * (count / (2 * sides) if self.balanced else np.ones(count))
                weights[num] = _descend_dual(features, squares, np.where(has, 1.0, -1.0), 1 / (2 * costs), orders)
        return weights


@kernel
def _descend_dual(
    features: np.ndarray, squares: np.ndarray, signs: np.ndarray, ridges: np.ndarray, orders: np.ndarray
) -> np.ndarray:
    """Coordinate descent on the dual: LIBLINEAR's method, without its copy of the features for every label."""
    weights = np.zeros(features.shape[1], np.float32)
    duals = np.zeros(len(features))
    for turn in range(MOST_PASSES):
        steepest = 0.0
        for row in orders[turn % len(orders)]:
            slope = signs[row] * np.dot(features[row], weights) - 1 + ridges[row] * duals[row]
            if duals[row] > 0 or slope < 0:
                steepest = max(steepest, abs(slope))
                move = max(-slope / (squares[row] + ridges[row]), -duals[row])
                duals[row] += move
                pull = np.float32(move * signs[row])
                for column in range(len(weights)):
                    weights[column] += pull * features[row, column]
        if steepest < TOLERANCE:
            break
    return weights
