"""Whether the latest photos are like those before them, in volume, tags, positions and owners."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.store.records import Record

COLUMNS = ("owner_id", "tags", "latitude", "longitude", "uploaded_at", "taken_at")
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


def drift_of(photos: pa.Table) -> Drift | None:
    """None if there are too few dated photos."""
    dates = pc.coalesce(*(photos[name].cast(pa.date32()) for name in ("uploaded_at", "taken_at")))
    if dates.null_count == len(dates):
        return None
    last = pc.max(dates).as_py()
    ages = pc.days_between(dates, pa.scalar(last)).fill_null(-1).to_numpy()
    for days in PERIOD_DAYS:
        count = min((ages.max() + 1) // days, MOST_PERIODS)
        rows = [np.flatnonzero(ages // days == age) for age in reversed(range(count))]
        if count >= LEAST_PERIODS and np.median([len(each) for each in rows[-LEAST_PERIODS:]]) >= LEAST_PHOTOS:
            periods = [photos.take(each) for each in rows]
            figures = [_figures(now, before) for now, before in zip(periods, [None, *periods], strict=False)]
            return Drift(
                period_days=days,
                last_days=[last - timedelta(days=days * age) for age in reversed(range(count))],
                measures=[_measure(name, [each[name] for each in figures]) for name in MEASURES],
            )
    return None


def _figures(photos: pa.Table, before: pa.Table | None) -> dict[str, float | None]:
    by_owner = photos["owner_id"].value_counts().field("counts")
    tagged = pc.sum(pc.greater(pc.list_value_length(photos["tags"]), 0)).as_py()
    return {
        "photos": len(photos),
        "tagged": _percent(tagged, len(photos)),
        "new_tags": _new(_tags(photos), _tags(before)) if before else None,
        "placed": _percent(len(photos) - photos["latitude"].null_count, len(photos)),
        "new_cells": _new(_cells(photos), _cells(before)) if before else None,
        "owners": len(by_owner),
        "largest_owner": _percent(pc.max(by_owner).as_py(), len(photos)),
    }


def _tags(photos: pa.Table) -> pa.ChunkedArray:
    return pc.list_flatten(photos["tags"])


def _cells(photos: pa.Table) -> pa.ChunkedArray:
    row, column = (pc.floor(pc.divide(photos[name], CELL_DEGREES)) for name in ("latitude", "longitude"))
    return pc.add(pc.multiply(row, 1000 / CELL_DEGREES), column).drop_null()


def _new(values: pa.ChunkedArray, earlier: pa.ChunkedArray) -> float | None:
    return _percent(pc.sum(pc.invert(pc.is_in(values, pc.unique(earlier)))).as_py(), len(values))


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
