"""The fitted `fused`, for the photos of its catalog."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from pipeline.fusion.facts import Facts
from pipeline.fusion.keeping import Schooling, pack_lore
from pipeline.fusion.matrices import entries_at
from pipeline.fusion.model import Model
from pipeline.fusion.opinions import ITH_REASON, Advisers
from pipeline.fusion.tag_evidence import open_tags
from pipeline.ranking import Ranking, Suggestions

PHOTOS_A_PART = 25_000
# Each part goes over all photos of its owners, so the largest owner must not be cut into ever more.
MOST_PARTS_AN_OWNER = 4


@dataclass(frozen=True)
class FusedRanker:
    model: Model
    facts: Facts
    advisers: Advisers
    schooling: Schooling

    @property
    def most_per_part(self) -> int:
        return max(PHOTOS_A_PART, int(np.bincount(self.facts.owner_nums).max()) // MOST_PARTS_AN_OWNER)

    def tables(self) -> dict[str, pa.Table]:
        lore = pack_lore(self.model.lore, self.facts.names)
        return {"held_out": self.schooling.held_out, "judges": self.schooling.packed(), "lore": lore}

    def rank(self, photos: np.ndarray) -> Ranking:
        (facts, rows), by_ith = self.facts.around(photos), self.advisers.ith.ask(photos)
        found, details = {}, {}
        for kind, is_asked in facts.lacking(rows).items():
            if kind in self.model.judges:
                opinions = self.advisers.sources(kind, self.facts, photos[is_asked], by_ith[kind])
                best, details[kind] = self.model.suggest(kind, facts, rows[is_asked], opinions)
            else:
                own = replace(by_ith[kind], photo_nums=rows[np.searchsorted(photos, by_ith[kind].photo_nums)])
                best, details[kind] = self._unlearnt(kind, facts, own)
            found[kind] = replace(best, photo_nums=photos[np.searchsorted(rows, best.photo_nums)])
        return Ranking(found["tags"], found["places"], details=details)

    def _unlearnt(self, kind: str, facts: Facts, ith: Suggestions) -> tuple[Suggestions, pa.Table]:
        """ITH's suggestions, under the rules on owners and spelling."""
        if kind == "tags":
            is_own = entries_at(facts.owner_tags, facts.owners[ith.photo_nums], ith.item_nums) > 0
            ith = ith.where(is_own | open_tags(self.model.lore, self.model.settings.fused)[ith.item_nums])
        best = Suggestions.ranked(ith.photo_nums, ith.item_nums, ith.scores, self.model.wanted(kind))
        count = len(best.ranks)
        details = pa.table({"probability": pa.nulls(count, pa.float64()), "reason": pa.repeat(ITH_REASON, count)})
        return best, self.model.spelt(facts, best, details) if kind == "tags" else details
