"""Learning from a lesson, and measuring the result on the batches that were held out of it."""

import numpy as np
import pyarrow as pa

from pipeline.config import RunSettings
from pipeline.fusion.calibration import RANKS_CALIBRATED, Marks, calibrated, place_trials
from pipeline.fusion.forest import Forest
from pipeline.fusion.judge import Judge
from pipeline.fusion.practice import RANKS_JUDGED, Lesson, Lessons
from pipeline.fusion.questions import LEAST_BATCHES, SINGLE, TASKS
from pipeline.fusion.training import FINALISTS, MEMBERS, finalists_of, thinned, train_member, train_screen
from pipeline.parallel import Workers
from pipeline.ranking import HELD_OUT


def learn(
    lessons: Lessons, centres: np.ndarray, run: RunSettings, workers: Workers
) -> dict[str, tuple[Judge, pa.Table]]:
    """A judge and its held-out scores for each kind that there is enough to learn from.

    The lessons to learn from are taken out of `lessons`, since they are the largest thing in a run.
    """
    kinds = [kind for kind in RANKS_JUDGED if _is_enough(lessons.get((kind, "learn")), lessons.get((kind, "check")))]
    counts = {"tags": max(FINALISTS, run.tags_per_photo), "places": max(FINALISTS, run.places_per_photo)}
    trials: dict[str, list[Marks]] = {"tags": []}
    if "places" in kinds:
        trials["places"] = place_trials(
            lessons["places", "learn"], lessons["places", "check"], centres, run.seed, workers
        )
    examples = {kind: lessons.pop((kind, "learn")).examples() for kind in kinds}
    samples = [thinned(examples[kind]) for kind in kinds]
    screens = dict(zip(kinds, workers.map(train_screen, samples, run.seed, label="learning to screen"), strict=True))
    finalists = {kind: finalists_of(examples.pop(kind), screens[kind], counts[kind]) for kind in kinds}
    members = [(kind, run.seed + number) for kind in kinds for number in range(MEMBERS)]
    grown, learnt = list(workers.map(train_member, members, finalists, label="learning to judge")), {}
    for number, kind in enumerate(kinds):
        lesson, final = lessons[kind, "check"], Forest.averaged(grown[number * MEMBERS : (number + 1) * MEMBERS])
        judge = Judge(screens[kind], final, counts[kind], lesson.opinions)
        judge = calibrated(judge, lesson, centres if kind == "places" else None, trials[kind])
        learnt[kind] = judge, held_out_scores(kind, judge, lesson, centres)
    return learnt


def held_out_scores(kind: str, judge: Judge, lesson: Lesson, centres: np.ndarray) -> pa.Table:
    questions = lesson.questions
    best = judge.uncalibrated(lesson.candidates, RANKS_CALIBRATED[kind], centres if kind == "places" else None)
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
