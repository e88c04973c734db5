"""The field's figures: each image gets its five best labels, and precision and recall are averaged over labels."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

TOP = 5


class Figures(NamedTuple):
    """Per cent, but for `n_plus`, the number of labels that were given rightly at least once."""

    precision: float
    recall: float
    f1: float
    n_plus: float


def per_label(scores: np.ndarray, truth: np.ndarray | sp.csr_array, top: int = TOP) -> Figures:
    """`scores` and `truth` are (images, vocabulary)."""
    return figures_of(best_labels(scores, top), truth)


def best_labels(scores: np.ndarray, top: int = TOP) -> np.ndarray:
    """(images, top): the columns of the highest scores. Of equal scores, the first column wins."""
    return np.argsort(-scores.astype(float), axis=1, kind="stable")[:, :top].astype(np.int32)


def hits_of(given: np.ndarray, truth: np.ndarray | sp.csr_array) -> np.ndarray:
    """How often each label was given rightly."""
    is_hit = truth[np.repeat(np.arange(len(given)), given.shape[1]), given.ravel()] > 0
    return np.bincount(given.ravel()[is_hit], minlength=truth.shape[1])


def figures_of(given: np.ndarray, truth: np.ndarray | sp.csr_array) -> Figures:
    """A label that is never given, or never true, counts as 0. F1 is that of the two means, not a mean of F1s."""
    truth = sp.csr_array(truth).astype(bool)
    hits, vocabulary = hits_of(given, truth), truth.shape[1]
    precision = 100 * np.mean(hits / np.bincount(given.ravel(), minlength=vocabulary).clip(1))
    recall = 100 * np.mean(hits / truth.sum(axis=0).clip(1))
    f1 = 2 * precision * recall / (precision + recall) if hits.any() else 0
    return Figures(float(precision), float(recall), float(f1), int(np.count_nonzero(hits)))
