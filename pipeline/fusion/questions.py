"""Which upload batches practice asks about. A batch keeps its part from night to night."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Self

import numpy as np

from pipeline.fusion.facts import KINDS, Facts
from pipeline.fusion.matrices import row_sizes

# Each round hides other batches, and after this many every batch has had every task.
ROUNDS = 12
TASKS = ("complete", "untagged", "place", "single", "abroad")
COMPLETE, UNTAGGED, PLACE, SINGLE, ABROAD = range(len(TASKS))
HELD_OUT_ONE_IN = 6
AS_NEW_ONE_IN = 7
# Batches for each task. More would cost time and teach little.
ENOUGH = {"learn": 12_000, "check": 250 * HELD_OUT_ONE_IN}
# A round goes over the whole catalog, so a kind that few batches have makes do with this share of them.
RARE_KINDS_SHARE = 0.2
# With fewer, the trees learn less than ITH knows.
LEAST_BATCHES = 100
KEY_BYTES = 7


@dataclass(frozen=True)
class Questions:
    photo_nums: np.ndarray
    tasks: np.ndarray
    batch_keys: np.ndarray
    weights: np.ndarray
    """A batch counts once, however many photos it has."""

    def where(self, rows: np.ndarray) -> "Questions":
        return Questions(*(column[rows] for column in vars(self).values()))

    @property
    def is_held_out(self) -> np.ndarray:
        """Such a batch is never learnt from."""
        return self.batch_keys // ROUNDS % HELD_OUT_ONE_IN == 0

    def used_to(self, purpose: str) -> np.ndarray:
        """Which are used to `learn`, or to `check`. A whole lost region is no fair check."""
        return ~self.is_held_out if purpose == "learn" else self.is_held_out & (self.tasks != ABROAD)

    @property
    def has_opinions(self) -> np.ndarray:
        """Some batches are asked about as new photos are, of which the hypergraph and the images say nothing."""
        return self.is_held_out | (self.batch_keys % AS_NEW_ONE_IN > 0)


@dataclass(frozen=True)
class Batches:
    keys: np.ndarray
    """A random number for each, which depends only on its first photo."""
    prints: dict[str, np.ndarray]
    """By kind, a number for each batch that has any. It changes with the batch's own words and positions."""

    @classmethod
    def of(cls, facts: Facts, seed: int) -> Self:
        firsts = facts.photos["photo_id"].take(np.unique(facts.batches, return_index=True)[1]).to_pylist()
        digests = (blake2b(f"{seed}/{photo_id}".encode(), digest_size=KEY_BYTES).digest() for photo_id in firsts)
        keys = np.fromiter(map(int.from_bytes, digests), np.int64)
        where = np.nan_to_num(facts.positions @ [1e4, 2e4, 4e4]).round()
        contents = np.bincount(
            facts.batches, facts.terms @ facts.words.hashes.astype(float) + facts.title_hashes + where + 1
        )
        prints = keys ^ contents.astype(np.int64)
        return cls(keys, {kind: prints[np.bincount(facts.batches, row_sizes(facts.items(kind))) > 0] for kind in KINDS})

    @property
    def learnable(self) -> list[str]:
        return [kind for kind in KINDS if len(self.prints[kind]) >= LEAST_BATCHES]

    def rounds(self, purpose: str) -> range:
        counts = [len(self.prints[kind]) for kind in self.learnable]
        needed = ENOUGH[purpose] * ROUNDS * max(1 / max(counts), RARE_KINDS_SHARE / min(counts))
        return range(min(ROUNDS, int(np.ceil(needed))))

    def is_drawn(self, kind: str) -> np.ndarray:
        """Those that may be asked about."""
        if kind not in self.learnable:
            return np.zeros(len(self.keys), bool)
        share = ENOUGH["learn"] * ROUNDS / len(self.rounds("learn")) / len(self.prints[kind])
        return self.keys < share * 256**KEY_BYTES
