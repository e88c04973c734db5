"""Making a judge's probabilities and radii true of answers that it did not learn from."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression, minimize
from scipy.special import log_expit

from pipeline.fusion.judge import LINES, Judge, line_nums
from pipeline.fusion.lessons import Lesson, Page
from pipeline.fusion.nearness import distances_m
from pipeline.fusion.questions import ABROAD
from pipeline.fusion.training import FINALISTS, finalists_of, thinned, train_member, train_screen
from pipeline.numbering import mixed
from pipeline.parallel import Workers

RANKS_CALIBRATED = {"tags": 5, "places": 3}
# With fewer held-out batches, chance moves the probabilities of places by several hundredths.
ENOUGH_BATCHES = 1_000
FOLDS = 4
RADIUS_HOLDS = 2 / 3
MOST_RADIUS_STEPS, LEAST_IN_A_STEP = 8, 60


class Marks(NamedTuple):
    """One entry for each answer."""

    margins: np.ndarray
    is_right: np.ndarray
    weights: np.ndarray
    line_nums: np.ndarray


def place_trials(
    to_learn: list[Page], to_check: Lesson, centres: np.ndarray, seed: int, workers: Workers
) -> list[Marks]:
    """In a small catalog the batches to learn from help to calibrate. Each fold is judged by trees from the others."""
    folds = range(FOLDS if to_check.questions.weights.sum() < ENOUGH_BATCHES else 0)
    return list(workers.map(_trial, folds, to_learn, centres, seed, label="calibrating"))


def calibrated(judge: Judge, lesson: Lesson, centres: np.ndarray, trials: list[Marks]) -> Judge:
    *marks, nums = map(np.concatenate, zip(_marks(judge, lesson, centres), *trials, strict=True))
    lines = [_platt(*(column[nums == line] for column in marks)) for line in range(LINES)]
    judge = replace(judge, lines=np.array(lines))
    if judge.kind == "tags":
        return judge
    best = judge.best(lesson.candidates, RANKS_CALIBRATED["places"], centres)
    errors = distances_m(lesson.positions[best.photo_nums], centres[lesson.candidates.item_nums[best.item_nums]])
    return replace(judge, radii=_radii(best.scores, errors, lesson.questions.weights[best.photo_nums]))


def _marks(judge: Judge, lesson: Lesson, centres: np.ndarray) -> Marks:
    best = judge.uncalibrated(lesson.candidates, RANKS_CALIBRATED[judge.kind], centres)
    weights = lesson.questions.weights[best.photo_nums]
    return Marks(best.scores, lesson.is_right[best.item_nums], weights, line_nums(best, lesson.candidates))


def _trial(fold: int, pages: list[Page], centres: np.ndarray, seed: int) -> Marks:
    lesson = Lesson.of(pages)
    questions, rows = lesson.questions, lesson.candidates.rows
    is_tried = (mixed(questions.batch_keys, np.ones(1)) >> 32) % FOLDS == fold
    examples = lesson.examples().where(~is_tried[rows])
    if not examples.is_right.any():
        return Marks(*np.zeros((len(Marks._fields), 0)))
    screen = train_screen(thinned([examples], len(examples.weights)), seed)
    final = train_member(("places", seed), {"places": finalists_of([examples], screen, FINALISTS)})
    tried = (is_tried & (questions.tasks != ABROAD))[rows]
    some = replace(lesson, candidates=lesson.candidates.where(tried), is_right=lesson.is_right[tried])
    return _marks(Judge(screen, final, "places", FINALISTS, lesson.opinions), some, centres)


def _platt(margins: np.ndarray, is_right: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The slope and offset of Platt's scaling, held near no change while answers are few."""

    def loss(line: np.ndarray) -> float:
        fit = weights @ log_expit(np.where(is_right, 1, -1) * (line[0] * margins + line[1]))
        return float(10 * np.sum((line - (1, 0)) ** 2) - fit)

    return minimize(loss, (1, 0), bounds=((0.1, 3), (None, None))).x


def _radii(margins: np.ndarray, errors_m: np.ndarray, weights: np.ndarray) -> np.ndarray:
    steps = np.array_split(np.argsort(margins), int(np.clip(len(margins) // LEAST_IN_A_STEP, 1, MOST_RADIUS_STEPS)))
    radii = [np.quantile(errors_m[step], RADIUS_HOLDS, weights=weights[step], method="inverted_cdf") for step in steps]
    # A surer place never gets a wider circle.
    log_radii = -isotonic_regression(-np.log(np.maximum(radii, 1))).x
    return np.array([[np.median(margins[step]) for step in steps], log_radii])
