"""Practice: hide some answers, gather evidence without them, and see which candidates were right."""

from dataclasses import dataclass, replace
from statistics import mode

import numpy as np

from pipeline.annotation.suggesting import Looks
from pipeline.config import Settings
from pipeline.fusion.catalog import Catalog
from pipeline.fusion.hiding import Questions, hide
from pipeline.fusion.lore import Lore
from pipeline.fusion.matrices import entries_at, row_sizes
from pipeline.fusion.model import EVIDENCE
from pipeline.fusion.nearness import REACH_M, distances_m
from pipeline.fusion.opinions import Advisers, as_adviser, graph_of
from pipeline.fusion.spelling import Spelling
from pipeline.parallel import Workers

RANKS_JUDGED = {"tags": 5, "places": 1}


@dataclass(frozen=True)
class Lesson:
    """Questions about one kind of item."""

    layout: int
    opinions: int
    questions: Questions
    ith_scores: np.ndarray
    """For each question, as are the next three: what ITH earns."""
    worth: np.ndarray
    """What a right item earns: 1 for the first place, and its part of F1 for a tag."""
    has_company: np.ndarray
    positions: np.ndarray
    question_nums: np.ndarray
    """For each candidate, as are the rest."""
    item_nums: np.ndarray
    features: np.ndarray
    bonus: np.ndarray
    is_right: np.ndarray

    @classmethod
    def joined(cls, lessons: list["Lesson"]) -> "Lesson":
        """Hiding can cost a small catalog a source, and such a round is left out."""
        layout = mode(lesson.layout for lesson in lessons)
        lessons = [lesson for lesson in lessons if lesson.layout == layout]
        firsts = np.cumsum([0, *(len(lesson.worth) for lesson in lessons)])
        columns = zip(*(vars(lesson.questions).values() for lesson in lessons), strict=True)
        arrays = [name for name, value in vars(lessons[0]).items() if isinstance(value, np.ndarray)]
        whole = {name: np.concatenate([getattr(lesson, name) for lesson in lessons]) for name in arrays}
        whole["question_nums"] += np.repeat(firsts[:-1], [len(lesson.is_right) for lesson in lessons])
        return cls(layout, lessons[0].opinions, Questions(*map(np.concatenate, columns)), **whole)


def practise(
    number: int, catalog: Catalog, looks: Looks | None, keys: np.ndarray, settings: Settings, is_check: bool
) -> dict[str, Lesson]:
    """One round. It lacks the lesson of a kind for which nothing could be asked. A check asks only what is held out."""
    facts = catalog.facts
    exercise = hide(facts, keys, number, settings.tags.min_photos)
    known = replace(catalog, facts=exercise.facts)
    asked = {kind: own.where(own.is_held_out) if is_check else own for kind, own in exercise.questions.items()}
    if not (asked := {kind: own for kind, own in asked.items() if len(own.tasks) and known.facts.items(kind).nnz}):
        return {}
    lore = Lore(known, is_for_keeps=False)
    advisers = Advisers.of(known, graph_of(known, Workers()), looks, as_adviser(settings), Workers())
    by_ith = advisers.ith.ask(np.unique(np.concatenate([questions.photo_nums for questions in asked.values()])))

    def lesson(kind: str, questions: Questions) -> Lesson:
        photos = questions.photo_nums
        some, rows = known.facts.around(photos)
        opinions = advisers.sources(kind, known.facts, photos, by_ith[kind])
        evidence = EVIDENCE[kind](
            lore, some, rows, [each.only_for(questions.has_opinions) for each in opinions], settings
        )
        found = evidence.candidates(np.arange(len(photos)))
        ith = by_ith[kind].where((by_ith[kind].ranks <= RANKS_JUDGED[kind]) & np.isin(by_ith[kind].photo_nums, photos))
        ith_rows = np.searchsorted(photos, ith.photo_nums)
        question_nums, item_nums = np.r_[found.rows, ith_rows], np.r_[found.item_nums, ith.item_nums]
        if kind == "tags":
            offered = facts.words.term_of_spelling[Spelling.of(lore, some).offered(rows[question_nums], item_nums)]
            marks = entries_at(exercise.hidden_terms, photos[question_nums], offered) > 0
            worth = 2 / (RANKS_JUDGED[kind] + row_sizes(exercise.hidden_terms)[photos])
        else:
            marks = distances_m(facts.positions[photos[question_nums]], facts.names.centres[item_nums]) <= REACH_M
            worth = np.ones(len(photos))
        is_right, is_ith_right = np.split(marks, [len(found.rows)])
        ith_scores = np.bincount(ith_rows, is_ith_right, minlength=len(photos)) * worth
        of_questions = ith_scores, worth, evidence.has_company, facts.positions[photos]
        of_candidates = found.rows, found.item_nums, found.features, found.bonus, is_right
        return Lesson(evidence.layout, len(opinions), questions, *of_questions, *of_candidates)

    return {kind: lesson(kind, questions) for kind, questions in asked.items()}
