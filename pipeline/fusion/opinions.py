"""What the papers' methods make of a photo, as sources. They know only the photos of the catalog."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from pipeline.annotation.pixels import Pixels
from pipeline.annotation.suggesting import Looks, PixelTags
from pipeline.config import Settings
from pipeline.fusion.corpus import Corpus
from pipeline.fusion.facts import Facts, as_lists
from pipeline.fusion.matrices import normalised
from pipeline.fusion.sources import Poll, Source
from pipeline.hypergraph.graph import Hypergraph
from pipeline.hypergraph.incidence import build_hypergraph
from pipeline.hypergraph.ith import fit_ith
from pipeline.numbering import positions_in
from pipeline.parallel import Workers
from pipeline.ranking import Ranker, Suggestions

ASKED = {"tags": 20, "places": 10}
# Its scores are one feature of many, and need not be exact.
ITH_TOLERANCE = 0.1
ITH_REASON = "The hypergraph ties it to the photo's owner, tags or place"
LOOK_ALIKE_REASONS = {
    "tags": "A photo that looks alike has it",
    "places": "A photo that looks alike was taken within 1 km",
}


@dataclass(frozen=True)
class Ith:
    ranker: Ranker
    item_nums: dict[str, np.ndarray]
    """The facts' number for each of the hypergraph's tags and places."""

    @classmethod
    def of(cls, graph: Hypergraph, facts: Facts, settings: Settings, workers: Workers) -> Self:
        tags, places = (
            positions_in(graph.names("tag"), facts.words.tags),
            positions_in(graph.names("place"), facts.names.places),
        )
        return cls(fit_ith(graph, settings, workers), {"tags": tags, "places": places})

    def ask(self, rows: np.ndarray) -> dict[str, Suggestions]:
        rankings = [self.ranker.rank(rows[part]) for part in Workers().split(len(rows), self.ranker.most_per_part)]
        found = {kind: Suggestions.joined([getattr(each, kind) for each in rankings]) for kind in self.item_nums}
        return {kind: replace(own, item_nums=self.item_nums[kind][own.item_nums]) for kind, own in found.items()}


@dataclass(frozen=True)
class Advisers:
    ith: Ith
    is_ith_heard: bool
    has_images: bool
    pixels: PixelTags | None
    similar: sp.csr_array | None
    """(photos, photos)"""

    @classmethod
    def of(cls, corpus: Corpus, graph: Hypergraph, looks: Looks | None, settings: Settings, workers: Workers) -> Self:
        facts, pairs, similar = corpus.facts, corpus.links["similarities"], None
        if pairs:
            ends = [positions_in(pairs[column], facts.photos["photo_id"]) for column in ("photo_id", "neighbour_id")]
            similar = sp.csr_array((pairs["similarity"].to_numpy(), ends), (len(facts), len(facts)))
            similar = normalised(similar + similar.T)
        pixels = PixelTags.fit(looks, facts.tagging, Pixels(), workers) if looks else None
        counts = {f"{kind}_per_photo": count for kind, count in ASKED.items()}
        asking = settings.overridden(run=counts, ith={"tolerance": ITH_TOLERANCE})
        return cls(
            Ith.of(graph, facts, asking, workers),
            "hypergraph" not in settings.fused.without,
            bool(looks),
            pixels,
            similar,
        )

    def sources(self, kind: str, facts: Facts, rows: np.ndarray, ith: Suggestions) -> list[Source]:
        """`facts` are the whole catalog's, and `ith` is what it said of these photos."""
        count, sources = len(facts.words.tags if kind == "tags" else facts.names.places), []
        if self.is_ith_heard:
            sources.append(_source("hypergraph", normalised(_table(ith, rows, count)), ITH_REASON))
        if self.similar is not None:
            sources.append(_source("pixels", self.similar[rows] @ facts.items(kind), LOOK_ALIKE_REASONS[kind]))
        if kind == "tags" and self.has_images:
            seen = self.pixels.suggest(rows, ASKED[kind]) if self.pixels else Suggestions.joined([])
            # A method may score a tag by its name alone, and so one that only hidden photos have.
            seen = seen.where(facts.is_tag_kept[seen.item_nums])
            by_rank, by_score = (
                _table(replace(seen, scores=scores), rows, count)
                for scores in (1 / (1 + seen.ranks), np.exp(seen.scores.clip(-20, 20)))
            )
            sources += [
                _source("pixels", by_rank, "The image looks like it"),
                replace(_source("pixels", by_score, ""), weight=0),
            ]
        return sources


def no_opinions(count: int, photos: int, items: int) -> list[Source]:
    return [_source("", sp.csr_array((photos, items), dtype=np.float32), "")] * count


def graph_of(corpus: Corpus, workers: Workers) -> Hypergraph:
    facts = corpus.facts
    place_ids = facts.names.places.take(pa.array(facts.place_nums, mask=facts.place_nums < 0))
    photos = facts.photos.append_column("tags", as_lists(facts.tagging, facts.words.tags))
    return build_hypergraph(photos.append_column("place_id", place_ids), **corpus.links, workers=workers)


def _table(suggestions: Suggestions, rows: np.ndarray, count: int) -> sp.csr_array:
    asked = suggestions.where(np.isin(suggestions.photo_nums, rows))
    return sp.csr_array((asked.scores, (np.searchsorted(rows, asked.photo_nums), asked.item_nums)), (len(rows), count))


def _source(family: str, table: sp.csr_array, reason: str) -> Source:
    """Each photo is its own key."""
    return Source(family, sp.eye_array(table.shape[0], format="csr", dtype=np.float32), Poll(table), 1, reason, 0.3)
