"""How far a figure would move with other owners' photos."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

RESAMPLES = 1000
TAIL = 0.025
# Resampling fewer owners gives intervals that are too narrow, and one owner gives none.
ENOUGH_OWNERS = 20


class Estimate(NamedTuple):
    """With its 95% interval. None is a distance that is not finite, since too few photos got a suggestion."""

    value: float | None
    low: float | None
    high: float | None


def resampled_units(owners: np.ndarray, batches: np.ndarray) -> tuple[str, np.ndarray]:
    """What is resampled, and each question's number among those."""
    name, units = ("owners", owners) if len(np.unique(owners)) >= ENOUGH_OWNERS else ("batches", batches)
    return name, np.unique(units, return_inverse=True)[1]


def estimates(
    figures: Callable[[np.ndarray], np.ndarray], weights: np.ndarray, units: np.ndarray, seed: int
) -> list[Estimate]:
    """`figures` is given a weight for each question. With one seed, all methods meet the same resamples."""
    random, count = np.random.default_rng(seed), units.max() + 1
    times_drawn = (np.bincount(random.integers(count, size=count), minlength=count) for _ in range(RESAMPLES))
    samples = [figures(weights * times[units]) for times in times_drawn]
    bounds = np.quantile(samples, [TAIL, 1 - TAIL], axis=0, method="inverted_cdf")
    rows = [(value, *_never_certain(low, high, count)) for value, low, high in np.vstack([figures(weights), bounds]).T]
    return [Estimate(*(float(each) if np.isfinite(each) else None for each in row)) for row in rows]


def _never_certain(low: float, high: float, units: int) -> tuple[float, float]:
    """Units that all score the same give resamples that all agree, however few they are.

    Clopper and Pearson bound the share of units that could differ unseen, and those may score anything from 0 to 1.
    """
    if not (np.isclose(low, high) and 0 <= round(low, 9) <= 1):
        return low, high
    unseen = 1 - TAIL ** (1 / units)
    return low * (1 - unseen), high + unseen * (1 - high)
