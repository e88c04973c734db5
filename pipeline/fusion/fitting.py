"""Fits `fused`: school its judges, and gather the lore of the whole catalog."""

import logging

import numpy as np

from pipeline.annotation.pixels import Pixels
from pipeline.config import Settings
from pipeline.errors import RunError
from pipeline.fusion.corpus import Corpus
from pipeline.fusion.facts import KINDS, Facts
from pipeline.fusion.lore import Lore
from pipeline.fusion.model import EVIDENCE, Model
from pipeline.fusion.opinions import Advisers, Ith, graph_of
from pipeline.fusion.questions import LEAST_BATCHES
from pipeline.fusion.ranker import FusedRanker
from pipeline.fusion.schooling import school
from pipeline.fusion.spelling import Spelling
from pipeline.fusion.tag_evidence import open_tags
from pipeline.hypergraph.graph import Hypergraph
from pipeline.material import Material
from pipeline.memory import give_back_memory
from pipeline.parallel import Workers
from pipeline.ranking import Ranker

SPARE_TAGS = 100

log = logging.getLogger(__name__)


def fit_fused(material: Material, settings: Settings, workers: Workers) -> Ranker:
    without = settings.fused.without
    corpus = Corpus.of(material, without)
    facts, looks = corpus.facts, material.looks(Pixels) if corpus.available.images else None
    schooling = school(corpus, looks, material.earlier, settings, workers)
    is_wanted = {"tags": len(facts.words.tags), "places": len(facts.names.places) and not facts.is_placed.all()}
    unlearnt = [kind for kind in KINDS if is_wanted[kind] and kind not in schooling.judges]
    graph = graph_of(corpus, workers) if {"social", "pixels"} & set(without) else material.graph
    stand_in = _stand_in(unlearnt, graph, facts, settings, workers) if unlearnt else None
    advisers = Advisers.of(corpus, graph, looks, settings, workers) if schooling.judges else None
    give_back_memory()
    model = Model(_whole_lore(corpus, list(schooling.judges), settings), schooling.judges, settings)
    return FusedRanker(model, facts.bare(), advisers, stand_in, schooling)


def _whole_lore(corpus: Corpus, kinds: list[str], settings: Settings) -> Lore:
    """Asking about any one photo works out every piece."""
    lore, facts = Lore(corpus.available, corpus), corpus.facts
    one, row = facts.around(np.array([np.bincount(facts.owners)[facts.owners].argmin()]))
    for kind in kinds:
        EVIDENCE[kind](lore, one, row, [], settings)
    Spelling.of(lore, one)
    open_tags(lore, settings.fused)
    return lore.finished()


def _stand_in(unlearnt: list[str], graph: Hypergraph, facts: Facts, settings: Settings, workers: Workers) -> Ith:
    for kind in unlearnt:
        lack = f"fused needs about {LEAST_BATCHES} uploads with {kind} to learn from"
        if settings.fused.min_probability:
            raise RunError(f"{lack}, so there are no probabilities. Set fused.min_probability to 0.")
        log.warning("%s, so for %s it falls back to ITH.", lack, kind)
    # Many tags, since those of a single owner are dropped next.
    tags = max(SPARE_TAGS, settings.run.tags_per_photo) if "tags" in unlearnt else 1
    return Ith.of(graph, facts, settings.overridden(run={"tags_per_photo": tags}), workers)
