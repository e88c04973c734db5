"""Where the judges come from: practice and learning or, while the catalog is much the same, an earlier run."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.annotation.suggesting import Looks
from pipeline.config import Settings
from pipeline.fusion.corpus import Corpus
from pipeline.fusion.keeping import Schooling
from pipeline.fusion.learning import held_out_scores, learn
from pipeline.fusion.lessons import Lesson, Pages
from pipeline.fusion.practice import practise
from pipeline.fusion.questions import Batches
from pipeline.parallel import Workers
from pipeline.ranking import HELD_OUT

# Less than the gate allows by default, so that stale judges are replaced before they stop a run.
MOST_FALL = 0.05

log = logging.getLogger(__name__)


def school(
    corpus: Corpus, looks: Looks | None, earlier: Mapping[str, pa.Table] | None, settings: Settings, workers: Workers
) -> Schooling:
    batches, centres = Batches.of(corpus.facts.bare(), settings.run.seed), corpus.facts.names.centres

    def practised(*purposes: str) -> Pages:
        pages: Pages = defaultdict(list)
        shared = replace(corpus, facts=corpus.facts.bare()), looks, batches, settings, purposes
        for found in workers.map(practise, batches.rounds(purposes[0]), *shared, label="practising"):
            for name, own in found.items():
                pages[name] += own
        return pages

    if not batches.learnable:
        return Schooling({}, corpus.available, {}, HELD_OUT.empty_table())
    if earlier:
        known = Schooling.unpacked(earlier["judges"], earlier["held_out"])
        is_same = known.available == corpus.available and list(known.judges) == batches.learnable
        is_fresh = is_same and _changed_share(known, batches) < settings.fused.relearn_share
        if is_fresh and (checked := _checked(known, practised("check"), centres)):
            log.info("The catalog has changed little, so fused keeps the trees that it had learnt.")
            return checked
    learnt = learn(practised("learn", "check"), centres, settings.run, workers)
    held_out = pa.concat_tables([HELD_OUT.empty_table(), *(scores for _, scores in learnt.values())])
    return Schooling({kind: judge for kind, (judge, _) in learnt.items()}, corpus.available, batches.prints, held_out)


def _changed_share(known: Schooling, batches: Batches) -> float:
    pairs = [(known.batch_prints[kind], batches.prints[kind]) for kind in known.judges]
    return max(1 - len(np.intersect1d(then, now)) / max(len(then), len(now)) for then, now in pairs)


def _checked(known: Schooling, pages: Pages, centres: np.ndarray) -> Schooling | None:
    """With today's held-out scores, or None if the judges do worse than before."""
    if any((kind, "check") not in pages for kind in known.judges):
        return None
    scores = pa.concat_tables(
        held_out_scores(judge, Lesson.of(pages[kind, "check"]), centres) for kind, judge in known.judges.items()
    )
    pairs = scores.join(known.held_out, ["task", "batch"], join_type="inner", right_suffix="_then", use_threads=False)
    means = pairs.group_by("task").aggregate([("score", "mean"), ("score_then", "mean")])
    has_fallen = pc.less(means["score_mean"], pc.multiply(means["score_then_mean"], 1 - MOST_FALL))
    return None if pc.any(has_fallen).as_py() else replace(known, held_out=scores)
