"""What every ranking method gives back, and the one interface that they all sit behind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, Self, runtime_checkable

import numpy as np
import pyarrow as pa

from pipeline.numbering import rank_within

# A method's score on each upload batch that it hid from itself, and ITH's.
HELD_OUT = pa.schema({"task": pa.string(), "batch": pa.int64(), "score": pa.float64(), "ith_score": pa.float64()})
PACKED = pa.schema({"name": pa.string(), "form": pa.string(), "content": pa.large_binary()})
# What a method that learns keeps in its run. For any other, they are empty.
KEPT = {"held_out": HELD_OUT, "judges": PACKED, "lore": PACKED}


@dataclass(frozen=True)
class Suggestions:
    """One entry for each suggestion, sorted by photo and then by rank."""

    photo_nums: np.ndarray
    ranks: np.ndarray
    """From 1. Among equal scores the lower item number comes first."""
    item_nums: np.ndarray
    """Positions among the names of the tags, or of the places."""
    scores: np.ndarray

    @classmethod
    def from_rows(cls, photo_nums: Sequence[int] | np.ndarray, item_nums: np.ndarray, scores: np.ndarray) -> Self:
        """Flatten (photos, k) arrays, best first. An entry without a positive score is no suggestion."""
        rows, columns = np.nonzero(scores > 0)
        return cls(
            photo_nums=np.asarray(photo_nums, np.int64)[rows],
            ranks=(columns + 1).astype(np.int32),
            item_nums=item_nums[rows, columns],
            scores=scores[rows, columns],
        )

    @classmethod
    def best_of(cls, photo_nums: np.ndarray, scores: np.ndarray, k: int) -> Self:
        """The best k of (photos, items) scores. One of minus infinity is no suggestion."""
        k = min(k, scores.shape[1])
        least = np.partition(scores, -k, axis=1)[:, -k, None] if k else np.inf
        rows, items = np.nonzero((scores >= least) & (scores > -np.inf))
        return cls.ranked(photo_nums[rows], items, scores[rows, items], k)

    @classmethod
    def ranked(cls, photo_nums: np.ndarray, item_nums: np.ndarray, scores: np.ndarray, k: int) -> Self:
        """Each photo's best k of scored pairs in any order."""
        order = np.lexsort((item_nums, -scores, photo_nums))
        photo_nums = photo_nums[order]
        ranks = rank_within(photo_nums) + 1
        return cls(photo_nums, ranks.astype(np.int32), item_nums[order], scores[order]).where(ranks <= k)

    @classmethod
    def joined(cls, parts: Sequence["Suggestions"]) -> "Suggestions":
        """Those of different photos, as one."""
        if not parts:
            return cls(np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0))
        whole = cls(*(np.concatenate(column) for column in zip(*(vars(part).values() for part in parts), strict=True)))
        return whole.where(np.argsort(whole.photo_nums, kind="stable"))

    def where(self, rows: np.ndarray) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))


@dataclass(frozen=True)
class Ranking:
    tags: Suggestions
    """Tags that a photo lacks."""
    places: Suggestions
    """Places for the photos that have none."""
    iterations: int = 0
    """The most that any solve took."""
    residual: float = 0
    """The largest relative residual at which a solve stopped."""
    details: Mapping[str, pa.Table] = field(default_factory=dict)
    """For `tags` and `places`: columns to add to the suggestions, or to put in place of the item's own."""


class Ranker(Protocol):
    """A fitted method. It is pickled to each worker once."""

    @property
    def most_per_part(self) -> int:
        """The most photos that one call of `rank` should be given."""

    def rank(self, photos: np.ndarray) -> Ranking:
        """Rank for these photo numbers, ascending. A photo's result does not depend on which others come with it."""


@runtime_checkable
class Learner(Protocol):
    def tables(self) -> dict[str, pa.Table]:
        """Those of `KEPT`."""
