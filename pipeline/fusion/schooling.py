"""Where the judges come from: practice and learning or, while the catalog is much the same, an earlier run."""

import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.annotation.suggesting import Looks
from pipeline.config import Settings
from pipeline.fusion.catalog import Catalog
from pipeline.fusion.hiding import batch_keys, batch_prints, rounds_for
from pipeline.fusion.keeping import Schooling
from pipeline.fusion.learning import LEAST_BATCHES, held_out_scores, learn
from pipeline.fusion.practice import Lesson, Lessons, practise
from pipeline.parallel import Workers
from pipeline.ranking import HELD_OUT

# Less than the gate allows by default, so that stale judges are replaced before they stop a run.
MOST_FALL = 0.05

log = logging.getLogger(__name__)


def school(
    catalog: Catalog,
    looks: Looks | None,
    earlier: Callable[[str], pa.Table] | None,
    settings: Settings,
    workers: Workers,
) -> Schooling:
    keys = batch_keys(catalog.facts, settings.run.seed)
    prints, centres = batch_prints(catalog.facts, keys), catalog.facts.names.centres

    def lessons(*purposes: str) -> Lessons:
        rounds, shared = defaultdict(list), (replace(catalog, facts=catalog.facts.bare()), looks, keys, settings)
        for found in workers.map(practise, rounds_for(len(keys), purposes), *shared, purposes, label="practising"):
            for name in list(found):
                rounds[name].append(found.pop(name))
        return {name: Lesson.joined(rounds.pop(name)) for name in list(rounds)}

    if len(keys) < LEAST_BATCHES:
        return Schooling({}, prints, HELD_OUT.empty_table())
    if earlier:
        known = Schooling.unpacked(earlier("judges"), earlier("held_out"))
        is_fresh = known.judges and _changed_share(known.batch_prints, prints) < settings.fused.relearn_share
        if is_fresh and (checked := _checked(known, lessons("check"), centres)):
            log.info("The catalog has changed little, so fused keeps the trees that it had learnt.")
            return checked
    learnt = learn(lessons("learn", "check"), centres, settings.run, workers)
    held_out = pa.concat_tables([HELD_OUT.empty_table(), *(scores for _, scores in learnt.values())])
    return Schooling({kind: judge for kind, (judge, _) in learnt.items()}, prints, held_out)


def _changed_share(before: np.ndarray, now: np.ndarray) -> float:
    return 1 - len(np.intersect1d(before, now)) / max(len(before), len(now))


def _checked(known: Schooling, lessons: Lessons, centres: np.ndarray) -> Schooling | None:
    """With today's held-out scores. None if the sources are no longer the same, or the judges do worse."""
    tables = []
    for kind, judge in known.judges.items():
        if not (lesson := lessons.get((kind, "check"))) or lesson.layout != judge.layout:
            return None
        tables.append(held_out_scores(kind, judge, lesson, centres))
    scores = pa.concat_tables(tables)
    pairs = scores.join(known.held_out, ["task", "batch"], join_type="inner", right_suffix="_then", use_threads=False)
    means = pairs.group_by("task").aggregate([("score", "mean"), ("score_then", "mean")])
    has_fallen = pc.less(means["score_mean"], pc.multiply(means["score_then_mean"], 1 - MOST_FALL))
    return None if pc.any(has_fallen).as_py() else replace(known, held_out=scores)
