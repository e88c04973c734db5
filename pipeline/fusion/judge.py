"""Boosted trees that turn a candidate's features into the chance that it is right."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit, logit

from pipeline.fusion.evidence import Candidates
from pipeline.fusion.forest import Forest, coded
from pipeline.fusion.nearness import REACH_M, distances_m, spread_out
from pipeline.ranking import Suggestions

LINES = 4


@dataclass(frozen=True)
class Judge:
    screen: Forest
    """A few trees pass over every candidate, and the rest only over those still in the running."""
    final: Forest
    kind: str
    finalists: int
    opinions: int
    """How many of its sources were advisers' opinions."""
    lines: np.ndarray = field(default_factory=lambda: np.tile([1.0, 0], (LINES, 1)))
    """The slope and offset of the log odds, by `line_nums`."""
    radii: np.ndarray = field(default_factory=lambda: np.zeros((2, 1)))
    """Some log odds of places, and the logarithms of how far off held-out photos were at those."""

    def best(self, found: Candidates, count: int, centres: np.ndarray) -> Suggestions:
        """As `uncalibrated`, but with the log odds that people are given."""
        best = self.uncalibrated(found, count, centres)
        slopes, offsets = self.lines[line_nums(best, found)].T
        chances = expit(slopes * best.scores + offsets) * found.familiarity[best.item_nums]
        firsts = np.arange(len(chances)) - best.ranks + 1
        chances = np.minimum(chances, chances[firsts])
        if self.kind == "places":
            # A photo cannot be within reach of both its first place and a distant one.
            places = centres[found.item_nums[best.item_nums]]
            is_rival = (best.ranks == 1) | (distances_m(places, places[firsts]) > 2 * REACH_M)
            chances /= np.bincount(firsts, chances * is_rival)[firsts].clip(1)
        return replace(best, scores=logit(chances.clip(1e-12, 1 - 1e-12)))

    def uncalibrated(self, found: Candidates, count: int, centres: np.ndarray) -> Suggestions:
        """Each photo's best candidates, by their rows in `found`. Places are kept apart."""
        left, features = screened(self.screen, found.features, found.rows, self.finalists)
        margins = self.final.margins(features).astype(float)
        if self.kind == "places":
            is_apart = spread_out(found.rows[left], centres[found.item_nums[left]], margins + found.bonus[left], count)
            left, margins = left[is_apart], margins[is_apart]
        return Suggestions.ranked(found.rows[left], left, margins, count)

    def radii_m(self, margins: np.ndarray) -> np.ndarray:
        return np.exp(np.interp(margins, *self.radii)).round()


def line_nums(best: Suggestions, found: Candidates) -> np.ndarray:
    """Photos with and without company are calibrated apart, and so is each one's first suggestion."""
    return 2 * found.has_company[best.item_nums] + (best.ranks > 1)


def screened(
    screen: Forest, features: np.ndarray, question_nums: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of each question's best, and their features with what the screen made of them and of their rivals."""
    firsts = np.flatnonzero(np.diff(question_nums, prepend=-1))
    sizes = np.diff(firsts, append=len(question_nums))
    is_real = np.arange(sizes.max(initial=1)) < sizes[:, None]
    chances = np.full(is_real.shape, -1, np.float32)
    chances[is_real] = expit(screen.margins(features))
    order = np.argsort(-chances, axis=1, kind="stable")[:, :count]
    best = np.take_along_axis(chances, order, axis=1).clip(1e-12)
    is_left = order < sizes[:, None]
    standing = np.broadcast_arrays(best, best / best[:, :1], best.sum(axis=1, keepdims=True), np.arange(best.shape[1]))
    left = (firsts[:, None] + order)[is_left]
    return left, np.hstack([features[left], coded(np.stack(standing, axis=-1)[is_left])])
