"""The fitted `fused`, for the photos of its catalog."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from pipeline.fusion.facts import Facts
from pipeline.fusion.keeping import Schooling, pack_lore
from pipeline.fusion.model import Model
from pipeline.fusion.opinions import Advisers, Ith
from pipeline.ranking import Ranking, Suggestions

PHOTOS_A_PART = 25_000
# Each part goes over all photos of its owners, so the largest owner must not be cut into ever more.
MOST_PARTS_AN_OWNER = 4
# Each also goes once over the lore, which grows with the catalog.
MOST_PARTS = 200


@dataclass(frozen=True)
class FusedRanker:
    model: Model
    facts: Facts
    advisers: Advisers | None
    stand_in: Ith | None
    """For a kind that there was too little to learn from."""
    schooling: Schooling

    @property
    def most_per_part(self) -> int:
        largest_owner = int(np.bincount(self.facts.owner_nums).max())
        return max(PHOTOS_A_PART, largest_owner // MOST_PARTS_AN_OWNER, len(self.facts) // MOST_PARTS)

    def tables(self) -> dict[str, pa.Table]:
        lore = pack_lore(self.model.lore, self.facts.names)
        return {"held_out": self.schooling.held_out, "judges": self.schooling.packed(), "lore": lore}

    def rank(self, photos: np.ndarray) -> Ranking:
        facts, rows = self.facts.around(photos)
        advice = self.advisers.ith.ask(photos) if self.advisers else {}
        by_ith = self.stand_in.ask(photos) if self.stand_in else {}
        found, details = {}, {}
        for kind, is_asked in facts.lacking(rows).items():
            if self.advisers and kind in self.model.judges:
                opinions = self.advisers.sources(kind, self.facts, photos[is_asked], advice[kind])
                best, details[kind] = self.model.suggest(kind, facts, rows[is_asked], opinions)
            else:
                ith = by_ith.get(kind, Suggestions.joined([]))
                ith = replace(ith, photo_nums=rows[np.searchsorted(photos, ith.photo_nums)])
                best, details[kind] = self.model.unlearnt(kind, facts, ith)
            found[kind] = replace(best, photo_nums=photos[np.searchsorted(rows, best.photo_nums)])
        return Ranking(found["tags"], found["places"], details=details)
