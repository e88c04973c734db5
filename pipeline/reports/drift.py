"""Whether the latest photos are like those before them, in volume, tags, positions and owners."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.store.records import Record
from pipeline.store.streaming import summed

DATES = ("uploaded_at", "taken_at")
COLUMNS = ("owner_id", "tags", "latitude", "longitude", *DATES)
MOST_PERIODS = 13
LEAST_PERIODS = 4
LEAST_PHOTOS = 30
# Single days differ by the weekday, so they serve only a catalog that is too young for weeks.
PERIOD_DAYS = (7, 1, 30, 365)
CELL_DEGREES = 0.1
# In robust standard deviations. The floors keep a very steady measure from drifting by a trifle.
USUAL_DEVIATIONS = 3
LEAST_POINTS, LEAST_SHARE_OF_COUNT = 5, 0.25
MEASURES = {
    "photos": ("Volume", "Photos", ""),
    "tagged": ("Tags", "Photos with a tag", "%"),
    "new_tags": ("Tags", "Uses of tags that the period before lacked", "%"),
    "placed": ("Positions", "Photos with a position", "%"),
    "new_cells": ("Positions", "Positions in areas that the period before lacked", "%"),
    "owners": ("Owners", "Owners", ""),
    "largest_owner": ("Owners", "Photos of the busiest owner", "%"),
}


class Measure(Record):
    name: str
    subject: str
    label: str
    unit: str
    values: list[float | None]
    """One for each period, oldest first."""
    usual: tuple[float, float] | None
    """The range that the earlier periods lead one to expect. None if there are too few."""
    has_drifted: bool


class Drift(Record):
    period_days: int
    last_days: list[date]
    """Of each period. A photo's day is that of its upload, or else of its taking."""
    measures: list[Measure]


def drift_of(parts: Callable[[Sequence[str]], Iterable[pa.Table]]) -> Drift | None:
    """`parts` gives these columns of the photos. None if there are too few dated photos."""
    by_day = summed((_counted(_days(part)) for part in parts(DATES)), "value")
    if not by_day:
        return None
    last = pc.max(by_day["value"]).as_py()
    ages = _ages(by_day["value"], last)
    for days in PERIOD_DAYS:
        count = min((ages.max() + 1) // days, MOST_PERIODS)
        sizes = np.bincount(ages // days, by_day["count"])
        if count >= LEAST_PERIODS and np.median(sizes[:LEAST_PERIODS]) >= LEAST_PHOTOS:
            periods = [_Period() for _ in range(count)]
            for part in parts(COLUMNS):
                periods_ago = _ages(_days(part), last) // days
                for ago, period in enumerate(reversed(periods)):
                    period.add(part.take(np.flatnonzero(periods_ago == ago)))
            figures = [now.figures(before) for now, before in zip(periods, [None, *periods], strict=False)]
            return Drift(
                period_days=days,
                last_days=[last - timedelta(days=days * age) for age in reversed(range(count))],
                measures=[_measure(name, [each[name] for each in figures]) for name in MEASURES],
            )
    return None


class _Period:
    """How often each owner, tag and area occurs in it."""

    def __init__(self) -> None:
        self.photos = self.tagged = 0
        self.counts: dict[str, pa.Table] = {}

    def add(self, photos: pa.Table) -> None:
        if self.counts and not photos:
            return
        self.photos += len(photos)
        self.tagged += pc.sum(pc.greater(pc.list_value_length(photos["tags"]), 0)).as_py() or 0
        row, column = (pc.floor(pc.divide(photos[name], CELL_DEGREES)) for name in ("latitude", "longitude"))
        cells = pc.add(pc.multiply(row, 1000 / CELL_DEGREES), column)
        for name, values in {
            "owners": photos["owner_id"],
            "tags": pc.list_flatten(photos["tags"]),
            "cells": cells,
        }.items():
            counts = _counted(values)
            self.counts[name] = summed([self.counts[name], counts], "value") if name in self.counts else counts

    def figures(self, before: "_Period | None") -> dict[str, float | None]:
        def new(name: str) -> float | None:
            if not (before and before.photos):
                return None
            counts = self.counts[name]
            is_new = pc.invert(pc.is_in(counts["value"], before.counts[name]["value"]))
            return _percent(_total(counts.filter(is_new)), _total(counts))

        return {
            "photos": self.photos,
            "tagged": _percent(self.tagged, self.photos),
            "new_tags": new("tags"),
            "placed": _percent(_total(self.counts["cells"]), self.photos),
            "new_cells": new("cells"),
            "owners": len(self.counts["owners"]),
            "largest_owner": _percent(pc.max(self.counts["owners"]["count"]).as_py(), self.photos),
        }


def _days(photos: pa.Table) -> pa.ChunkedArray:
    return pc.coalesce(*(photos[name].cast(pa.date32()) for name in DATES))


def _ages(days: pa.ChunkedArray, last: date) -> np.ndarray:
    return pc.days_between(days, pa.scalar(last)).fill_null(-1).to_numpy()


def _counted(values: pa.ChunkedArray) -> pa.Table:
    return pa.table(values.drop_null().value_counts().flatten(), ["value", "count"])


def _total(counts: pa.Table) -> int:
    return pc.sum(counts["count"]).as_py() or 0


def _percent(part: int | None, whole: int) -> float | None:
    return round(100 * (part or 0) / whole, 1) if whole else None


def _measure(name: str, values: list[float | None]) -> Measure:
    subject, label, unit = MEASURES[name]
    earlier, latest, usual = np.array([value for value in values[:-1] if value is not None]), values[-1], None
    if len(earlier) >= LEAST_PERIODS - 1:
        middle = np.median(earlier)
        deviation = 1.4826 * np.median(abs(earlier - middle))
        margin = max(USUAL_DEVIATIONS * deviation, LEAST_POINTS if unit else LEAST_SHARE_OF_COUNT * middle)
        # Wide noise would put 0 in the range, and then no collapse could be seen.
        low = max(middle - margin, earlier.min() / 2)
        usual = (round(low, 1), round(min(middle + margin, 100 if unit else np.inf), 1))
    has_drifted = usual is not None and latest is not None and not usual[0] <= latest <= usual[1]
    return Measure(
        name=name, subject=subject, label=label, unit=unit, values=values, usual=usual, has_drifted=has_drifted
    )
