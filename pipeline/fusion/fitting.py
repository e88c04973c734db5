"""Fits `fused`: school its judges, and gather the lore of the whole catalog."""

import logging

import numpy as np

from pipeline.annotation.pixels import Pixels
from pipeline.config import Settings
from pipeline.errors import RunError
from pipeline.fusion.catalog import Catalog
from pipeline.fusion.learning import LEAST_BATCHES
from pipeline.fusion.lore import Lore
from pipeline.fusion.model import EVIDENCE, Model
from pipeline.fusion.opinions import Advisers, as_adviser, graph_of
from pipeline.fusion.ranker import FusedRanker
from pipeline.fusion.schooling import school
from pipeline.fusion.spelling import Spelling
from pipeline.fusion.tag_evidence import open_tags
from pipeline.material import Material
from pipeline.parallel import Workers
from pipeline.ranking import Ranker

SPARE_TAGS = 100

log = logging.getLogger(__name__)


def fit_fused(material: Material, settings: Settings, workers: Workers) -> Ranker:
    without = settings.fused.without
    catalog, looks = Catalog.of(material, without), None if "pixels" in without else material.looks(Pixels)
    facts, schooling = catalog.facts, school(catalog, looks, material.earlier, settings, workers)
    is_wanted = {"tags": facts.tagging.nnz, "places": len(facts.names.places) and not facts.is_placed.all()}
    unlearnt = [kind for kind in EVIDENCE if is_wanted[kind] and kind not in schooling.judges]
    graph = graph_of(catalog, workers) if {"social", "pixels"} & set(without) else material.graph
    advisers = Advisers.of(catalog, graph, looks, _asking_ith(unlearnt, settings), workers)
    model = Model(_whole_lore(catalog, list(schooling.judges), settings), schooling.judges, settings)
    return FusedRanker(model, facts.bare(), advisers, schooling)


def _whole_lore(catalog: Catalog, kinds: list[str], settings: Settings) -> Lore:
    """Asking about any one photo works out every piece."""
    lore, facts = Lore(catalog), catalog.facts
    one, row = facts.around(np.array([np.bincount(facts.owners)[facts.owners].argmin()]))
    for kind in kinds:
        EVIDENCE[kind](lore, one, row, [], settings)
    Spelling.of(lore, one)
    open_tags(lore, settings.fused)
    return lore.finished()


def _asking_ith(unlearnt: list[str], settings: Settings) -> Settings:
    """Where ITH stands in, it is asked as exactly as in a run of its own."""
    for kind in unlearnt:
        lack = f"fused needs about {LEAST_BATCHES} uploads with {kind} to learn from"
        if settings.fused.min_probability:
            raise RunError(f"{lack}, so there are no probabilities. Set fused.min_probability to 0.")
        log.warning("%s, so for %s it falls back to ITH.", lack, kind)
    # Many tags, since those of a single owner are dropped next.
    least = {"tags": max(SPARE_TAGS, settings.run.tags_per_photo), "places": settings.run.places_per_photo}
    return as_adviser(settings, {kind: least[kind] for kind in unlearnt})
