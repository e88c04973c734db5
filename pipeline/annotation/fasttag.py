"""FastTag (Chen, Zheng and Weinberger, 2013): a label enricher B and a linear predictor W, trained to agree.

With images as columns, a row of ones under X and under Y, and D the images' weights:

    min  |(B Y - W X) D^½|² + ridge |W|² + enrichment E|(Y - B dropout(Y)) D^½|²

Here images are rows, so every matrix is the transpose of the paper's.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from scipy.linalg import cho_factor, cho_solve

from pipeline.annotation.hyperplanes import Hyperplanes
from pipeline.annotation.metrics import TOP, best_labels, figures_of, hits_of
from pipeline.annotation.task import Annotator, Scorer, Task
from pipeline.parallel import Workers

JITTER = 1e-6
MOST_ROUNDS = 10
TOLERANCE = 1e-2
HELD_OUT_ONE_IN = 5


class FastTag(Annotator):
    ridge: PositiveFloat = 0.05
    enrichment: PositiveFloat = 10.0
    dropout: float = Field(0.2, ge=0, lt=1)
    layers: PositiveInt = 1
    rare_rounds: NonNegativeInt = 3
    """The most times that the labels never found are fitted again, on their own images."""

    grid: ClassVar[dict[str, list[Any]]] = {"ridge": [0.02, 0.05, 0.15], "enrichment": [1.0, 10.0]}

    def fit(self, task: Task, workers: Workers) -> Scorer:
        vectors = task.views["whole"]
        seen = np.flatnonzero(task.labels.sum(axis=0))
        weights = np.zeros((vectors.shape[1] + 1, task.labels.shape[1]))
        if len(seen):
            features, labels = vectors[task.labelled].astype(np.float64), task.labels[:, seen].toarray() > 0
            weights[:, seen] = self._stack(features, labels)
            for rare in self._rare_labels(features, labels):
                weights[:, seen[rare]] = self._refit(features, labels, rare)
        return Hyperplanes(vectors, weights)

    def _stack(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """W of the last layer. An image weighs as much as its rarest label is rare."""
        has_label = labels.any(axis=1)
        features, labels = features[has_label], labels[has_label]
        importance = (labels / np.maximum(labels.sum(axis=0), 1)).max(axis=1)
        regress = _ridge_regression(features, importance, self.ridge)
        targets = labels.astype(np.float64)
        for _ in range(self.layers):
            enriched, weights = self._agree(features, targets, importance, regress)
            targets = np.tanh(enriched)
        return weights

    def _agree(
        self,
        features: np.ndarray,
        labels: np.ndarray,
        importance: np.ndarray,
        regress: Callable[[np.ndarray], np.ndarray],
    ) -> tuple[np.ndarray, np.ndarray]:
        """Alternate between B and W. Returns the enriched labels and W."""
        labels = np.c_[labels, np.ones(len(labels))]
        weighted = labels.T * importance
        scatter = weighted @ labels
        survival = np.r_[np.full(len(scatter) - 1, 1 - self.dropout), 1]
        corrupted = scatter * np.outer(survival, survival)
        np.fill_diagonal(corrupted, survival * scatter.diagonal() + JITTER)
        crossed = survival[:, None] * scatter[:, :-1]

        # W is linear in B, so the features are regressed on once.
        plain = regress(labels)
        explained = weighted @ (features @ plain[:-1] + plain[-1])
        system = cho_factor(self.enrichment * corrupted + scatter)
        enricher = cho_solve(cho_factor(corrupted), crossed)
        weights = plain @ enricher
        for _ in range(MOST_ROUNDS):
            before = enricher, weights
            enricher = cho_solve(system, self.enrichment * crossed + explained @ enricher)
            weights = plain @ enricher
            pairs = zip(before, (enricher, weights), strict=True)
            if all(np.linalg.norm(new - old) < TOLERANCE * np.linalg.norm(old) for old, new in pairs):
                break
        return labels @ enricher, weights

    def _refit(self, features: np.ndarray, labels: np.ndarray, rare: np.ndarray) -> np.ndarray:
        has_rare = labels[:, rare].any(axis=1)
        return self._stack(features[has_rare], labels[has_rare])[:, rare]

    def _rare_labels(self, features: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
        """The sets of labels whose refitting, in turn, raises F1 on a held-out part of the labelled images."""
        is_held = np.random.default_rng(0).permutation(len(labels)) < len(labels) // HELD_OUT_ONE_IN
        training = features[~is_held], labels[~is_held]
        if not (self.rare_rounds and is_held.any() and training[1].any()):
            return []
        held = np.c_[features[is_held], np.ones(is_held.sum())]
        scores = held @ self._stack(*training)
        best, is_found = _validate(scores, labels[is_held])
        accepted: list[np.ndarray] = []
        # A handful of labels, fitted on their own images alone, would score high on every image.
        while len(accepted) < self.rare_rounds and (rare := ~is_found & training[1].any(axis=0)).sum() > TOP:
            scores[:, rare] = held @ self._refit(*training, rare)
            f1, is_found = _validate(scores, labels[is_held])
            if f1 <= best:
                break
            best = f1
            accepted.append(rare)
        return accepted


def _ridge_regression(features: np.ndarray, importance: np.ndarray, ridge: float) -> Callable[[np.ndarray], np.ndarray]:
    """Targets -> weights with a free bias in the last row, solved among images or dimensions, whichever are fewer."""
    shares, roots = importance / importance.sum(), np.sqrt(importance)[:, None]
    mean = shares @ features
    design = (features - mean) * roots
    is_wide = design.shape[0] < design.shape[1]
    gram = design @ design.T if is_wide else design.T @ design
    system = cho_factor(gram + ridge * np.eye(len(gram)))

    def regress(targets: np.ndarray) -> np.ndarray:
        level = shares @ targets
        centred = (targets - level) * roots
        slopes = design.T @ cho_solve(system, centred) if is_wide else cho_solve(system, design.T @ centred)
        return np.vstack([slopes, level - mean @ slopes])

    return regress


def _validate(scores: np.ndarray, truth: np.ndarray) -> tuple[float, np.ndarray]:
    """Per-label F1, and which labels were ever found."""
    given = best_labels(scores)
    return figures_of(given, truth).f1, hits_of(given, truth) > 0
