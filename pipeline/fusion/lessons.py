"""What practice leaves to learn from: questions, their candidates, and which of those were right."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, is_dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from pipeline.fusion.evidence import Candidates
from pipeline.fusion.questions import Questions
from pipeline.fusion.training import Examples

CODEC = "zstd"


@dataclass(frozen=True)
class Lesson:
    """Questions about one kind of item."""

    opinions: int
    questions: Questions
    ith_scores: np.ndarray
    """For each question, as are the next two: what ITH earns."""
    worth: np.ndarray
    """What a right item earns: 1 for the first place, and its part of F1 for a tag."""
    positions: np.ndarray
    candidates: Candidates
    """Their rows are those of the questions."""
    is_right: np.ndarray
    """For each candidate."""

    @classmethod
    def of(cls, pages: Sequence["Page"]) -> "Lesson":
        lessons = [page.opened() for page in pages]
        whole = _end_to_end(lessons)
        firsts = np.cumsum([0, *(len(lesson.worth) for lesson in lessons[:-1])])
        whole.candidates.rows[:] += np.repeat(firsts, [len(lesson.is_right) for lesson in lessons])
        return whole

    def examples(self) -> Examples:
        found = self.candidates
        return Examples(found.features, self.is_right, self.questions.weights[found.rows], found.rows)


@dataclass(frozen=True)
class Page:
    """A part of a lesson, compressed. Whole lessons would be the largest thing in a run."""

    batch_keys: np.ndarray
    is_right: np.ndarray
    content: bytes
    size: int

    @classmethod
    def of(cls, lesson: Lesson) -> Self:
        content = pickle.dumps(lesson, 5)
        return cls(
            lesson.questions.batch_keys, lesson.is_right, pa.compress(content, CODEC, asbytes=True), len(content)
        )

    def opened(self) -> Lesson:
        return pickle.loads(pa.decompress(self.content, self.size, CODEC))


Pages = dict[tuple[str, str], list[Page]]
"""By kind and purpose. One for which nothing could be asked is missing."""


def _end_to_end(parts: Sequence[Any]) -> Any:
    if is_dataclass(first := parts[0]):
        return type(parts[0])(*(_end_to_end([getattr(part, name) for part in parts]) for name in vars(first)))
    return np.concatenate(parts) if isinstance(first, np.ndarray) else first
