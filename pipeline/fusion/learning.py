"""Learning from a lesson, and measuring the result on the batches that were held out of it."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from pipeline.config import RunSettings
from pipeline.fusion.calibration import RANKS_CALIBRATED, Marks, calibrated, place_trials
from pipeline.fusion.forest import Forest
from pipeline.fusion.judge import Judge
from pipeline.fusion.lessons import Lesson, Page, Pages
from pipeline.fusion.practice import RANKS_JUDGED
from pipeline.fusion.questions import LEAST_BATCHES, SINGLE, TASKS
from pipeline.fusion.training import FINALISTS, MEMBERS, Examples, finalists_of, thinned, train_member, train_screen
from pipeline.parallel import Workers
from pipeline.ranking import HELD_OUT


def learn(pages: Pages, centres: np.ndarray, run: RunSettings, workers: Workers) -> dict[str, tuple[Judge, pa.Table]]:
    """A judge and its held-out scores for each kind that there is enough to learn from."""
    kinds = [kind for kind in RANKS_JUDGED if _is_enough(pages.get((kind, "learn")), pages.get((kind, "check")))]
    counts = {"tags": max(FINALISTS, run.tags_per_photo), "places": max(FINALISTS, run.places_per_photo)}
    trials: dict[str, list[Marks]] = {"tags": []}
    if "places" in kinds:
        to_check = Lesson.of(pages["places", "check"])
        trials["places"] = place_trials(pages["places", "learn"], to_check, centres, run.seed, workers)
    to_learn = {kind: pages[kind, "learn"] for kind in kinds}
    screens = dict(zip(kinds, workers.map(_screen, kinds, to_learn, run.seed, label="learning to screen"), strict=True))
    finalists = {kind: finalists_of(_examples(to_learn[kind]), screens[kind], counts[kind]) for kind in kinds}
    members = [(kind, run.seed + number) for kind in kinds for number in range(MEMBERS)]
    grown, learnt = list(workers.map(train_member, members, finalists, label="learning to judge")), {}
    for number, kind in enumerate(kinds):
        lesson = Lesson.of(pages[kind, "check"])
        final = Forest.averaged(grown[number * MEMBERS : (number + 1) * MEMBERS])
        judge = Judge(screens[kind], final, kind, counts[kind], lesson.opinions)
        judge = calibrated(judge, lesson, centres, trials[kind])
        learnt[kind] = judge, held_out_scores(judge, lesson, centres)
    return learnt


def held_out_scores(judge: Judge, lesson: Lesson, centres: np.ndarray) -> pa.Table:
    questions = lesson.questions
    best = judge.uncalibrated(lesson.candidates, RANKS_CALIBRATED[judge.kind], centres)
    judged = best.where(best.ranks <= RANKS_JUDGED[judge.kind])
    hits = np.bincount(judged.photo_nums, lesson.is_right[judged.item_nums], minlength=len(lesson.worth))
    columns = [np.array(TASKS)[questions.tasks], questions.batch_keys, hits * lesson.worth, lesson.ith_scores]
    table = pa.table(columns, schema=HELD_OUT).filter(questions.tasks < SINGLE)
    means = table.group_by(["task", "batch"], use_threads=False).aggregate([("score", "mean"), ("ith_score", "mean")])
    return means.rename_columns(HELD_OUT.names).cast(HELD_OUT)


def _screen(kind: str, pages: dict[str, list[Page]], seed: int) -> Forest:
    return train_screen(thinned(_examples(pages[kind]), sum(len(page.is_right) for page in pages[kind])), seed)


def _examples(pages: list[Page]) -> Iterator[Examples]:
    return (page.opened().examples() for page in pages)


def _is_enough(to_learn: list[Page] | None, to_check: list[Page] | None) -> bool:
    if not (to_learn and to_check and any(page.is_right.any() for page in to_learn)):
        return False
    batches = np.unique(np.concatenate([page.batch_keys for page in to_learn + to_check]))
    return any(len(page.is_right) for page in to_check) and len(batches) >= LEAST_BATCHES
