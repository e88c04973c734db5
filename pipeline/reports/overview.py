"""What the overview and the page on data quality draw, beyond the report's own fields."""

from calendar import Calendar
from datetime import date

from pipeline.reports.charts import Chart
from pipeline.reports.crawl import CrawlStatus
from pipeline.reports.drift import Drift
from pipeline.reports.history import History
from pipeline.store.days import DayState

MOST_MONTHS = 12
PERIODS = {1: "Day", 7: "Week", 30: "30 days", 365: "Year"}
SHORT_LABELS = {"new_tags": "Uses of new tags", "new_cells": "Positions in new areas"}
Week = list[tuple[date | None, DayState | None]]


def months_of(crawl: CrawlStatus) -> dict[date, list[Week]]:
    """The latest months, each by its first day. A week's days outside the month are None."""
    states = {day: state for state, days in crawl.days.items() for day in days}
    return {
        first: [
            [(day, states.get(day)) if day.month == first.month else (None, None) for day in week]
            for week in Calendar().monthdatescalendar(first.year, first.month)
        ]
        for first in sorted({day.replace(day=1) for day in states})[-MOST_MONTHS:]
    }


def trend_charts(history: History) -> list[Chart]:
    charts = []
    if len(history.nights) > 1:
        nights = {f"{night.day}": night for night in history.nights}
        x_label = "Day of the import or crawl (UTC)"
        read = {"Rows read": [(day, night.read) for day, night in nights.items()]}
        shares = {
            label: [(day, 100 * getattr(night, name) / night.read) for day, night in nights.items() if night.read]
            for label, name in {"Quarantined rows": "quarantined", "Dropped values": "dropped_values"}.items()
        }
        charts += [
            Chart(title="Rows read", x_label=x_label, y_label="Rows", series=read, kind="bar"),
            Chart(title="Faults", x_label=x_label, y_label="Per 100 rows read", series=shares),
        ]
    if len(history.runs) > 1:
        runs = {}
        for number, run in enumerate(history.runs, 1):
            label = f"{run.started_at:%m-%d %H:%M:%S}"
            # Two runs may start within one second.
            runs[f"{label} ({number})" if label in runs else label] = run
        x_label = "Start of the run (UTC)"
        photos = {
            label: [(start, run.figures[label]) for start, run in runs.items()]
            for label in ("Photos", "Photos offered tags", "Photos offered places")
        }
        seconds = {"Time": [(start, sum(run.seconds.values())) for start, run in runs.items()]}
        charts += [
            Chart(title="Photos in each run", x_label=x_label, y_label="Photos", series=photos),
            Chart(title="Time of each run", x_label=x_label, y_label="Seconds", series=seconds, kind="bar"),
        ]
    return charts


def drift_charts(drift: Drift) -> list[Chart]:
    def chart(title: str, y_label: str, *names: str) -> Chart:
        series = {
            SHORT_LABELS.get(each.name, each.label): list(zip(map(str, drift.last_days), each.values, strict=True))
            for each in drift.measures
            if each.name in names
        }
        x_label = PERIODS[drift.period_days] + (" ending" if drift.period_days > 1 else "")
        return Chart(title=title, x_label=x_label, y_label=y_label, series=series, kind="line" if names[1:] else "bar")

    return [
        chart("Volume", "Photos", "photos"),
        chart("Owners", "Owners", "owners"),
        chart("Tags", "Share (%)", "tagged", "new_tags"),
        chart("Positions", "Share (%)", "placed", "new_cells"),
    ]
