"""2PKNN (Verma and Jawahar, 2012), without metric learning.

The first pass takes the nearest few images of every label, so that rare labels are heard. In the second they vote.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from pipeline.annotation.examples import Examples
from pipeline.annotation.task import Annotator, Scorer, Task
from pipeline.parallel import Workers

DISTANCES_AT_ONCE = 2**21
ROWS_IN_A_PART = 4096


class TwoPassKnn(Annotator):
    per_label: PositiveInt = 4
    sharpness: PositiveFloat = 10.0

    grid: ClassVar[dict[str, list[Any]]] = {"per_label": [2, 4], "sharpness": [6.0, 10.0, 15.0]}

    def fit(self, task: Task, workers: Workers) -> Scorer:
        examples = Examples.of(task)
        votes = _Votes(self, examples, np.ones(task.labels.shape[1]))
        parts = workers.split(len(examples.vectors), ROWS_IN_A_PART)
        peaks = np.max(list(workers.map(_peaks, parts, votes, label="scaling labels")), axis=0)
        return replace(votes, peaks=np.where(peaks > 0, peaks, 1))


@dataclass(frozen=True)
class _Votes:
    settings: TwoPassKnn
    examples: Examples
    peaks: np.ndarray
    """Each label's highest share of the votes in any image of the task."""

    def scores(self, rows: np.ndarray) -> np.ndarray:
        examples, per_label = self.examples, self.settings.per_label
        known = examples.vectors[examples.labelled].astype(np.float64)
        by_label = examples.labels.tocsc()
        members = [by_label.indices[start:stop] for start, stop in pairwise(by_label.indptr) if stop > start]
        scores = np.zeros((len(rows), len(self.peaks)), np.float32)
        for part in Workers().split(len(rows), max(DISTANCES_AT_ONCE // len(known), 1)):
            distances = self._distances(known, rows[part])
            is_voter = np.zeros(distances.shape, bool)
            for nums in members:
                own, last = distances[nums], min(per_label, len(nums)) - 1
                is_voter[nums] |= own <= np.partition(own, last, axis=0)[last]
            votes = self._weights(distances, is_voter & np.isfinite(distances)).T @ examples.labels
            totals = votes.sum(axis=1, keepdims=True)
            scores[part] = votes / np.where(totals > 0, totals, 1) / self.peaks
        return scores

    def _distances(self, known: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(examples, rows), infinite from a row to itself."""
        queries = self.examples.vectors[rows].astype(np.float64)
        squares = np.vecdot(known, known)[:, None] + np.vecdot(queries, queries) - 2 * known @ queries.T
        # Rounded, so that copies of an image tie in whatever batch they are measured.
        distances = np.sqrt(np.maximum(squares.round(9), 0))
        distances[self.examples.is_own(rows, np.arange(len(known))).T] = np.inf
        return distances

    def _weights(self, distances: np.ndarray, is_voter: np.ndarray) -> np.ndarray:
        """exp(-sharpness (d - least d) / mean d) for the voters, and 0 for the others."""
        least = distances.min(axis=0, where=is_voter, initial=np.inf)
        mean = distances.sum(axis=0, where=is_voter) / np.maximum(is_voter.sum(axis=0), 1)
        excess = np.subtract(distances, least, out=np.zeros(distances.shape), where=is_voter)
        return is_voter * np.exp(-self.settings.sharpness * excess / np.where(mean > 0, mean, 1))


def _peaks(part: slice, votes: _Votes) -> np.ndarray:
    return votes.scores(np.arange(part.start, part.stop)).max(axis=0)
