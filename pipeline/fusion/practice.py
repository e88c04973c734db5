"""Practice: hide some answers, gather evidence without them, and see which candidates were right."""

from collections.abc import Sequence
from dataclasses import dataclass, is_dataclass, replace
from typing import Any

import numpy as np

from pipeline.annotation.suggesting import Looks
from pipeline.config import Settings
from pipeline.fusion.corpus import Corpus
from pipeline.fusion.evidence import Candidates
from pipeline.fusion.facts import Facts
from pipeline.fusion.hiding import Exercise, hide
from pipeline.fusion.lore import Lore
from pipeline.fusion.matrices import entries_at, row_sizes
from pipeline.fusion.model import EVIDENCE
from pipeline.fusion.nearness import REACH_M, distances_m
from pipeline.fusion.opinions import Advisers, graph_of
from pipeline.fusion.questions import Batches, Questions
from pipeline.fusion.spelling import Spelling
from pipeline.fusion.training import Examples
from pipeline.parallel import Workers
from pipeline.ranking import Suggestions

RANKS_JUDGED = {"tags": 5, "places": 1}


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
    def joined(cls, lessons: list["Lesson"]) -> "Lesson":
        whole = _end_to_end(lessons)
        firsts = np.cumsum([0, *(len(lesson.worth) for lesson in lessons[:-1])])
        whole.candidates.rows[:] += np.repeat(firsts, [len(lesson.is_right) for lesson in lessons])
        return whole

    def examples(self) -> Examples:
        found = self.candidates
        return Examples(found.features, self.is_right, self.questions.weights[found.rows], found.rows)


def _end_to_end(parts: Sequence[Any]) -> Any:
    if is_dataclass(first := parts[0]):
        return type(parts[0])(*(_end_to_end([getattr(part, name) for part in parts]) for name in vars(first)))
    return np.concatenate(parts) if isinstance(first, np.ndarray) else first


Lessons = dict[tuple[str, str], Lesson]
"""By kind and purpose. One for which nothing could be asked is missing."""


def practise(
    number: int, corpus: Corpus, looks: Looks | None, batches: Batches, settings: Settings, purposes: tuple[str, ...]
) -> Lessons:
    """One round."""
    exercise = hide(corpus.facts, batches, number, settings.tags.min_photos)
    known, lessons = replace(corpus, facts=exercise.facts), {}
    asked = {kind: own.where(np.any([*map(own.used_to, purposes)], axis=0)) for kind, own in exercise.questions.items()}
    if not (asked := {kind: own for kind, own in asked.items() if len(own.tasks) and known.facts.items(kind).nnz}):
        return {}
    lore = Lore(known.available, known, is_for_keeps=False)
    advisers = Advisers.of(known, graph_of(known, Workers()), looks, settings, Workers())
    by_ith = advisers.ith.ask(np.unique(np.concatenate([questions.photo_nums for questions in asked.values()])))
    marker = Marker(corpus.facts, exercise, Spelling.of(lore, known.facts))
    for kind, questions in asked.items():
        opinions = advisers.sources(kind, known.facts, questions.photo_nums, by_ith[kind])
        opinions = [opinion.only_for(questions.has_opinions) for opinion in opinions]
        evidence = EVIDENCE[kind](lore, *known.facts.around(questions.photo_nums), opinions, settings)
        for purpose in purposes:
            if len(rows := np.flatnonzero(questions.used_to(purpose))):
                own, found = questions.where(rows), evidence.candidates(rows)
                lessons[kind, purpose] = Lesson(
                    opinions=len(opinions),
                    questions=own,
                    ith_scores=marker.scores(kind, own.photo_nums, by_ith[kind]),
                    worth=marker.worth(kind, own.photo_nums),
                    positions=corpus.facts.positions[own.photo_nums],
                    candidates=replace(found, rows=np.searchsorted(rows, found.rows)),
                    is_right=marker.is_right(kind, questions.photo_nums[found.rows], found.item_nums),
                )
    return lessons


@dataclass(frozen=True)
class Marker:
    truth: Facts
    exercise: Exercise
    spelling: Spelling

    def is_right(self, kind: str, photo_nums: np.ndarray, item_nums: np.ndarray) -> np.ndarray:
        if kind == "places":
            return distances_m(self.truth.positions[photo_nums], self.truth.names.centres[item_nums]) <= REACH_M
        offered = self.truth.words.term_of_spelling[self.spelling.offered(photo_nums, item_nums)]
        return entries_at(self.exercise.hidden_terms, photo_nums, offered) > 0

    def worth(self, kind: str, photo_nums: np.ndarray) -> np.ndarray:
        answers = row_sizes(self.exercise.hidden_terms)[photo_nums]
        return 2 / (RANKS_JUDGED[kind] + answers) if kind == "tags" else np.ones(len(photo_nums))

    def scores(self, kind: str, photo_nums: np.ndarray, suggestions: Suggestions) -> np.ndarray:
        judged = suggestions.where(suggestions.ranks <= RANKS_JUDGED[kind])
        marks = self.is_right(kind, judged.photo_nums, judged.item_nums)
        return np.bincount(judged.photo_nums, marks, len(self.truth))[photo_nums] * self.worth(kind, photo_nums)
