"""What a chart shows. `static/charts.js` draws it."""

from collections.abc import Mapping, Sequence
from typing import Literal

from pipeline.store.records import Record

Point = tuple[float | str, float | None]


class Chart(Record):
    title: str
    x_label: str
    y_label: str
    series: Mapping[str, Sequence[Point]]
    kind: Literal["line", "bar", "calibration"] = "line"
    """An x that is text makes a category. A calibration has both axes from 0 to 100, and the diagonal."""
    styles: Sequence[str] = ()
    """Names in a fixed order, so that a series looks the same in every chart of a page."""
