"""Learning from a lesson, and measuring the result on the batches that were held out of it."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy.optimize import isotonic_regression

from pipeline.config import RunSettings
from pipeline.fusion.evidence import Candidates
from pipeline.fusion.forest import Forest
from pipeline.fusion.judge import Judge
from pipeline.fusion.nearness import distances_m
from pipeline.fusion.practice import RANKS_JUDGED, Lesson, Lessons
from pipeline.fusion.questions import LEAST_BATCHES, SINGLE, TASKS
from pipeline.fusion.training import MEMBERS, Examples, finalists_of, platt, thinned, train_member, train_screen
from pipeline.parallel import Workers
from pipeline.ranking import HELD_OUT, Suggestions

FINALISTS = 16
RANKS_CALIBRATED = {"tags": 5, "places": 3}
RADIUS_HOLDS = 2 / 3
MOST_RADIUS_STEPS, LEAST_IN_A_STEP = 8, 60


def learn(
    lessons: Lessons, centres: np.ndarray, run: RunSettings, workers: Workers
) -> dict[str, tuple[Judge, pa.Table]]:
    """A judge and its held-out scores for each kind that there is enough to learn from.

    The lessons to learn from are taken out of `lessons`, since they are the largest thing in a run.
    """
    kinds = [kind for kind in RANKS_JUDGED if _is_enough(lessons.get((kind, "learn")), lessons.get((kind, "check")))]
    counts = {"tags": max(FINALISTS, run.tags_per_photo), "places": max(FINALISTS, run.places_per_photo)}
    examples = {kind: _examples(lessons.pop((kind, "learn"))) for kind in kinds}
    samples = [thinned(examples[kind]) for kind in kinds]
    screens = dict(zip(kinds, workers.map(train_screen, samples, run.seed, label="learning to screen"), strict=True))
    finalists = {kind: finalists_of(examples.pop(kind), screens[kind], counts[kind]) for kind in kinds}
    members = [(kind, run.seed + number) for kind in kinds for number in range(MEMBERS)]
    grown, learnt = list(workers.map(train_member, members, finalists, label="learning to judge")), {}
    for number, kind in enumerate(kinds):
        lesson, final = lessons[kind, "check"], Forest.averaged(grown[number * MEMBERS : (number + 1) * MEMBERS])
        judge = Judge(screens[kind], final, counts[kind], lesson.opinions)
        judge = _calibrated(kind, judge, lesson, centres)
        learnt[kind] = judge, held_out_scores(kind, judge, lesson, centres)
    return learnt


def held_out_scores(kind: str, judge: Judge, lesson: Lesson, centres: np.ndarray) -> pa.Table:
    questions, best = lesson.questions, _answers(kind, judge, lesson.candidates, centres)
    judged = best.where(best.ranks <= RANKS_JUDGED[kind])
    hits = np.bincount(judged.photo_nums, lesson.is_right[judged.item_nums], minlength=len(lesson.worth))
    columns = [np.array(TASKS)[questions.tasks], questions.batch_keys, hits * lesson.worth, lesson.ith_scores]
    table = pa.table(columns, schema=HELD_OUT).filter(questions.tasks < SINGLE)
    means = table.group_by(["task", "batch"], use_threads=False).aggregate([("score", "mean"), ("ith_score", "mean")])
    return means.rename_columns(HELD_OUT.names).cast(HELD_OUT)


def _is_enough(to_learn: Lesson | None, to_check: Lesson | None) -> bool:
    if not (to_learn and to_check and to_learn.is_right.any() and len(to_check.is_right)):
        return False
    return len(np.union1d(to_learn.questions.batch_keys, to_check.questions.batch_keys)) >= LEAST_BATCHES


def _examples(lesson: Lesson) -> Examples:
    found = lesson.candidates
    return Examples(found.features, lesson.is_right, lesson.questions.weights[found.rows], found.rows)


def _answers(kind: str, judge: Judge, found: Candidates, centres: np.ndarray) -> Suggestions:
    return judge.best(found, RANKS_CALIBRATED[kind], centres if kind == "places" else None)


def _calibrated(kind: str, judge: Judge, lesson: Lesson, centres: np.ndarray) -> Judge:
    found, weights = lesson.candidates, lesson.questions.weights
    best = _answers(kind, judge, replace(found, familiarity=np.ones_like(found.familiarity)), centres)
    groups = (best.where(found.has_company[best.item_nums] == has_company) for has_company in (False, True))
    lines = [platt(own.scores, lesson.is_right[own.item_nums], weights[own.photo_nums]) for own in groups]
    judge = replace(judge, lines=np.array(lines))
    if kind == "tags":
        return judge
    best = _answers(kind, judge, found, centres)
    errors = distances_m(lesson.positions[best.photo_nums], centres[found.item_nums[best.item_nums]])
    return replace(judge, radii=_radii(best.scores, errors, weights[best.photo_nums]))


def _radii(margins: np.ndarray, errors_m: np.ndarray, weights: np.ndarray) -> np.ndarray:
    steps = np.array_split(np.argsort(margins), int(np.clip(len(margins) // LEAST_IN_A_STEP, 1, MOST_RADIUS_STEPS)))
    radii = [np.quantile(errors_m[step], RADIUS_HOLDS, weights=weights[step], method="inverted_cdf") for step in steps]
    # A surer place never gets a wider circle.
    log_radii = -isotonic_regression(-np.log(np.maximum(radii, 1))).x
    return np.array([[np.median(margins[step]) for step in steps], log_radii])
