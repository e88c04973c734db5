"""For each method and split: choose settings, learn from the labelled images, and label all the others."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from pipeline.annotation.metrics import Figures, figures_of
from pipeline.annotation.task import Annotator
from pipeline.evaluation.annotation.prediction import Evidence, predict
from pipeline.evaluation.annotation.search import choose
from pipeline.parallel import Workers


@dataclass(frozen=True)
class Trial:
    """One method on one split."""

    annotator: Annotator
    given: np.ndarray
    """The best labels of each hidden image, in the order of rows."""
    figures: Figures
    seconds: float


@dataclass(frozen=True)
class Outcome:
    trials: list[Trial]
    search_seconds: float


def evaluate(
    methods: Mapping[str, type[Annotator]],
    evidence: Evidence,
    labels: sp.csr_array,
    splits: Sequence[np.ndarray],
    workers: Workers,
) -> dict[str, Outcome]:
    """`labels` has a row for every image. A split is the rows that keep theirs, ascending."""
    choices = choose(methods, evidence, labels, splits, workers)
    hidden = [np.setdiff1d(np.arange(labels.shape[0]), labelled) for labelled in splits]
    parts = [
        (annotator, labelled, labels[labelled], asked)
        for name in methods
        for annotator, labelled, asked in zip(choices[name].annotators, splits, hidden, strict=True)
    ]
    results = workers.map(_timed_prediction, parts, evidence, label="labelling images")
    trials = [
        Trial(annotator, given, figures_of(given, labels[asked]), seconds)
        for (annotator, _, _, asked), (given, seconds) in zip(parts, results, strict=True)
    ]
    return {
        name: Outcome(trials[index * len(splits) :][: len(splits)], choices[name].seconds)
        for index, name in enumerate(methods)
    }


def _timed_prediction(
    part: tuple[Annotator, np.ndarray, sp.csr_array, np.ndarray], evidence: Evidence
) -> tuple[np.ndarray, float]:
    annotator, labelled, labels, asked = part
    start = time.perf_counter()
    return predict(annotator, evidence, labelled, labels, asked), time.perf_counter() - start
