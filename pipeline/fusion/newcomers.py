"""Scoring photos that a fitted `fused` has not seen."""

import numpy as np
import pyarrow as pa

from pipeline.fusion.corpus import without_titles
from pipeline.fusion.facts import Facts, Names
from pipeline.fusion.model import Model
from pipeline.fusion.opinions import no_opinions
from pipeline.fusion.titles import TitleRuns
from pipeline.ranking import Ranking, Suggestions


def rank_new(model: Model, names: Names, photos: pa.Table, rows: np.ndarray) -> Ranking:
    """`photos` has the new ones, at `rows`, among all others of their owners."""
    photos = without_titles(photos, model.settings.fused.without)
    runs = TitleRuns.of(photos["title"], names.words.tag_keys)
    facts = Facts.of(names, photos, pa.nulls(len(photos), pa.string()), runs)
    found, details = {}, {}
    for kind, is_asked in facts.lacking(rows).items():
        if judge := model.judges.get(kind):
            opinions = no_opinions(judge.opinions, len(rows[is_asked]), facts.items(kind).shape[1])
            found[kind], details[kind] = model.suggest(kind, facts, rows[is_asked], opinions)
        else:
            found[kind], details[kind] = model.unlearnt(kind, facts, Suggestions.joined([]))
    return Ranking(found["tags"], found["places"], details=details)
