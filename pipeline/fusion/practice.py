"""Practice: hide some answers, gather evidence without them, and see which candidates were right."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from pipeline.annotation.suggesting import Looks
from pipeline.config import Settings
from pipeline.fusion.corpus import Corpus
from pipeline.fusion.facts import Facts
from pipeline.fusion.hiding import Exercise, hide
from pipeline.fusion.lessons import Lesson, Page, Pages
from pipeline.fusion.lore import Lore
from pipeline.fusion.matrices import entries_at, row_sizes
from pipeline.fusion.model import EVIDENCE
from pipeline.fusion.nearness import REACH_M, distances_m
from pipeline.fusion.opinions import Advisers, graph_of
from pipeline.fusion.questions import Batches, Questions
from pipeline.fusion.sources import Source
from pipeline.fusion.spelling import Spelling
from pipeline.parallel import Workers
from pipeline.ranking import Suggestions

RANKS_JUDGED = {"tags": 5, "places": 1}

QUESTIONS_A_PAGE = 1_000


def practise(
    number: int, corpus: Corpus, looks: Looks | None, batches: Batches, settings: Settings, purposes: tuple[str, ...]
) -> Pages:
    """One round."""
    exercise = hide(corpus.facts, batches, number, settings.tags.min_photos)
    known, pages = replace(corpus, facts=exercise.facts), defaultdict(list)
    asked = {kind: own.where(np.any([*map(own.used_to, purposes)], axis=0)) for kind, own in exercise.questions.items()}
    if not (asked := {kind: own for kind, own in asked.items() if len(own.tasks) and known.facts.items(kind).nnz}):
        return {}
    by_ith, opinions = _advice(known, asked, looks, settings)
    marker = Marker(corpus.facts, exercise, Spelling.of(Lore(known.available, known), known.facts))
    for kind, questions in asked.items():
        lore = Lore(known.available, known, is_for_keeps=False)
        evidence = EVIDENCE[kind](lore, *known.facts.around(questions.photo_nums), opinions[kind], settings)
        for purpose in purposes:
            used = np.flatnonzero(questions.used_to(purpose))
            for rows in (used[part] for part in Workers().split(len(used), QUESTIONS_A_PAGE)):
                own, found = questions.where(rows), evidence.candidates(rows)
                lesson = Lesson(
                    opinions=len(opinions[kind]),
                    questions=own,
                    ith_scores=marker.scores(kind, own.photo_nums, by_ith[kind]),
                    worth=marker.worth(kind, own.photo_nums),
                    positions=corpus.facts.positions[own.photo_nums],
                    candidates=replace(found, rows=np.searchsorted(rows, found.rows)),
                    is_right=marker.is_right(kind, questions.photo_nums[found.rows], found.item_nums),
                )
                pages[kind, purpose].append(Page.of(lesson))
        del evidence
    return pages


def _advice(
    known: Corpus, asked: dict[str, Questions], looks: Looks | None, settings: Settings
) -> tuple[dict[str, Suggestions], dict[str, list[Source]]]:
    """ITH's suggestions, and all advisers' opinions. Their models are large, and end here."""
    advisers, opinions = Advisers.of(known, graph_of(known, Workers()), looks, settings, Workers()), {}
    by_ith = advisers.ith.ask(np.unique(np.concatenate([questions.photo_nums for questions in asked.values()])))
    for kind, questions in asked.items():
        sources = advisers.sources(kind, known.facts, questions.photo_nums, by_ith[kind])
        opinions[kind] = [source.only_for(questions.has_opinions) for source in sources]
    return by_ith, opinions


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
        answers = row_sizes(self.exercise.hidden_terms[photo_nums])
        return 2 / (RANKS_JUDGED[kind] + answers) if kind == "tags" else np.ones(len(photo_nums))

    def scores(self, kind: str, photo_nums: np.ndarray, suggestions: Suggestions) -> np.ndarray:
        """`photo_nums` ascend."""
        judged = suggestions.where(
            (suggestions.ranks <= RANKS_JUDGED[kind]) & np.isin(suggestions.photo_nums, photo_nums)
        )
        marks = self.is_right(kind, judged.photo_nums, judged.item_nums)
        return np.bincount(np.searchsorted(photo_nums, judged.photo_nums), marks, len(photo_nums)) * self.worth(
            kind, photo_nums
        )
