"""Chooses each method's settings with dask-ml, inside each split's labelled images."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import dask
import numpy as np
import scipy.sparse as sp
from dask.delayed import Delayed
from dask.optimization import cull
from dask_ml.model_selection import GridSearchCV
from sklearn.base import BaseEstimator
from sklearn.model_selection import KFold, ParameterGrid

from pipeline.annotation.metrics import figures_of
from pipeline.annotation.task import Annotator
from pipeline.evaluation.annotation.prediction import Evidence, predict
from pipeline.evaluation.annotation.splits import FOLDS
from pipeline.parallel import Workers

EVIDENCE_KEY = "shared-evidence"


@dataclass(frozen=True)
class Choice:
    annotators: list[Annotator]
    """One a split."""
    seconds: float


class PooledFolds(BaseEstimator):
    """Predicts each labelled image from the other folds' labels, and scores all these predictions at once.

    One fold lacks most labels, so a mean of the folds' own figures would be mostly noise.
    """

    def __init__(self, annotator: Annotator) -> None:
        self.annotator = annotator

    def fit(self, rows: np.ndarray, labels: sp.csr_array, evidence: Evidence) -> Self:
        folds = list(KFold(FOLDS, shuffle=True, random_state=0).split(rows))
        given = [predict(self.annotator, evidence, rows[seen], labels[seen], rows[held]) for seen, held in folds]
        self.given_ = np.concatenate(given)[np.argsort(np.concatenate([held for _, held in folds]))]
        return self

    def score(self, rows: np.ndarray, labels: sp.csr_array) -> float:
        return figures_of(self.given_, labels).f1


def choose(
    methods: Mapping[str, type[Annotator]],
    evidence: Evidence,
    labels: sp.csr_array,
    splits: Sequence[np.ndarray],
    workers: Workers,
) -> dict[str, Choice]:
    """Each split chooses for itself, since one split's labelled images are hidden in another."""
    grids = {name: [method(**each) for each in ParameterGrid(method.grid)] for name, method in methods.items()}
    choices = {name: Choice(grid * len(splits), 0) for name, grid in grids.items() if len(grid) == 1}
    searched = {name: grid for name, grid in grids.items() if name not in choices}
    if not (candidates := [annotator for grid in searched.values() for annotator in grid]):
        return choices
    search = GridSearchCV(
        PooledFolds(candidates[0]),
        {"annotator": candidates},
        cv=[(labelled, labelled) for labelled in splits],
        refit=False,
        iid=False,
        return_train_score=False,
        scheduler=partial(_schedule, evidence=evidence, workers=workers),
    )
    # The graph only names the evidence, which reaches each worker apart from it.
    search.fit(np.arange(labels.shape[0]), labels, evidence=Delayed(EVIDENCE_KEY, {EVIDENCE_KEY: None}))
    f1 = np.array([search.cv_results_[f"split{split}_test_score"] for split in range(len(splits))])
    owners = np.repeat(list(searched), [len(grid) for grid in searched.values()])
    for name, grid in searched.items():
        seconds = len(splits) * search.cv_results_["mean_fit_time"][owners == name].sum()
        choices[name] = Choice([grid[best] for best in f1[:, owners == name].argmax(axis=1)], float(seconds))
    return choices


def _schedule(graph: dict[Any, Any], keys: list[Any], evidence: Evidence, workers: Workers, **_: Any) -> list[Any]:
    """Runs dask-ml's graph. Given a Dask client itself, dask-ml would retry a failing fit for ever."""
    parts = [(cull(graph, [key])[0], key) for key in keys]
    return list(workers.map(_compute, parts, evidence, label="searching settings"))


def _compute(part: tuple[dict[Any, Any], Any], evidence: Evidence) -> Any:
    graph, key = part
    return dask.get(graph | {EVIDENCE_KEY: evidence}, key)
