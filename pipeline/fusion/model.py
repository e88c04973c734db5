"""What `fused` has learnt. It scores any photos, given only the other photos of their owners."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
from scipy.special import expit

from pipeline.config import Settings
from pipeline.fusion.evidence import Evidence
from pipeline.fusion.facts import Facts
from pipeline.fusion.judge import Judge
from pipeline.fusion.lore import Lore
from pipeline.fusion.matrices import entries_at
from pipeline.fusion.opinions import ITH_REASON
from pipeline.fusion.place_evidence import place_evidence
from pipeline.fusion.sources import Source
from pipeline.fusion.spelling import Spelling
from pipeline.fusion.tag_evidence import open_tags, tag_evidence
from pipeline.parallel import Workers
from pipeline.ranking import Suggestions

EVIDENCE = {"tags": tag_evidence, "places": place_evidence}
PHOTOS_AT_ONCE = 250


@dataclass(frozen=True)
class Model:
    lore: Lore
    judges: dict[str, Judge]
    """For `tags` and `places`, if there was enough to learn from."""
    settings: Settings

    def wanted(self, kind: str) -> int:
        return self.settings.run.tags_per_photo if kind == "tags" else self.settings.run.places_per_photo

    def suggest(
        self, kind: str, facts: Facts, rows: np.ndarray, opinions: list[Source]
    ) -> tuple[Suggestions, pa.Table]:
        """Suggestions for these rows of `facts`, numbered as they are, and the details of each."""
        evidence = EVIDENCE[kind](self.lore, facts, rows, opinions, self.settings)
        blocks = [np.arange(block.start, block.stop) for block in Workers().split(len(rows), PHOTOS_AT_ONCE)]
        found = list(map(partial(self._best, kind, evidence, facts.names.centres), blocks or [rows]))
        best = Suggestions.joined([suggestions for suggestions, _ in found])
        is_likely = expit(best.scores) >= self.settings.fused.min_probability
        best, why = best.where(is_likely), np.concatenate([why for _, why in found])[is_likely]
        best = replace(best, photo_nums=rows[best.photo_nums])
        details = {"probability": expit(best.scores), "reason": evidence.explain(why)}
        if kind == "places":
            return best, pa.table(details | {"radius_m": self.judges[kind].radii_m(best.scores)})
        return best, self._spelt(facts, best, pa.table(details))

    def unlearnt(self, kind: str, facts: Facts, ith: Suggestions) -> tuple[Suggestions, pa.Table]:
        """ITH's suggestions, under the rules on owners and spelling."""
        if kind == "tags":
            is_own = entries_at(facts.owner_tags, facts.owners[ith.photo_nums], ith.item_nums) > 0
            ith = ith.where(is_own | open_tags(self.lore, self.settings.fused)[ith.item_nums])
        best = Suggestions.ranked(ith.photo_nums, ith.item_nums, ith.scores, self.wanted(kind))
        count = len(best.ranks)
        details = pa.table({"probability": pa.nulls(count, pa.float64()), "reason": pa.repeat(ITH_REASON, count)})
        return best, self._spelt(facts, best, details) if kind == "tags" else details

    def _spelt(self, facts: Facts, tags: Suggestions, details: pa.Table) -> pa.Table:
        offered = Spelling.of(self.lore, facts).offered(tags.photo_nums, tags.item_nums)
        return details.append_column("tag", facts.words.spellings.take(offered))

    def _best(
        self, kind: str, evidence: Evidence, centres: np.ndarray, rows: np.ndarray
    ) -> tuple[Suggestions, np.ndarray]:
        found = evidence.candidates(rows)
        best = self.judges[kind].best(found, self.wanted(kind), centres)
        return replace(best, item_nums=found.item_nums[best.item_nums]), found.why[best.item_nums]
