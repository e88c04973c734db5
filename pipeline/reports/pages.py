"""Turns a report into pages that need no server and no network."""

from collections.abc import Callable
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from pipeline.config import Settings
from pipeline.errors import StoreError
from pipeline.reports import accuracy
from pipeline.reports.assets import ASSETS, map_background, static_files
from pipeline.reports.crawl import day_ranges
from pipeline.reports.findings import Finding
from pipeline.reports.gallery import Thumbnail, gallery_data
from pipeline.reports.overview import drift_charts, months_of, trend_charts
from pipeline.reports.packing import embedded, shortened
from pipeline.reports.places import map_data
from pipeline.reports.quality import SIGNATURE, QualityReport
from pipeline.reports.vocabulary import vocabulary_data
from pipeline.store.store import Store

FRONT_PAGE = "index.html"
# The front page is written last, so that its links lead somewhere.
PAGES = ("quality.html", "vocabulary.html", "map.html", "gallery.html", "accuracy.html", FRONT_PAGE)
JSON_PAGE = "quality.json"


def render(
    store: Store, report: QualityReport, settings: Settings, thumbnail: Thumbnail, is_generated: bool
) -> tuple[QualityReport, dict[str, bytes]]:
    """The report, with any damage that was met on the way, and each file's name and content."""
    run, damage = store.run(report.run.run_id) if report.run else None, {}
    of_store: dict[str, Callable[[], Any]] = {
        "protocols": lambda: accuracy.protocols(store),
        "annotations": lambda: accuracy.annotations(store),
    }
    of_run: dict[str, Callable[[], Any]] = {
        "vocabulary": lambda: run and vocabulary_data(run),
        "map": lambda: run and map_data(run),
        "gallery": lambda: run and gallery_data(store, run, settings.report.gallery_photos, thumbnail, is_generated),
        "held_out": lambda: run and accuracy.held_out(run),
    }
    parts = {}
    for name, read in (of_run | of_store).items():
        try:
            parts[name] = read()
        except StoreError as error:
            # That is when the other pages are needed most.
            parts[name], damage[name] = None, Finding(level="failed" if name in of_run else "warning", text=str(error))
    report = report.with_findings(damage.values())
    values = parts | {"report": report, "settings": settings, "damage": damage, "is_generated": is_generated}
    files = static_files() | (map_background() if parts["map"] and parts["map"]["rows"] else {})
    files[JSON_PAGE] = report.model_dump_json(indent=1).encode()
    return report, files | {name: _templates().get_template(name).render(values, page=name).encode() for name in PAGES}


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("pipeline.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: "" if value is None else value,
    )
    templates.globals |= {"ASSETS": ASSETS, "SIGNATURE": SIGNATURE}
    templates.filters |= {
        "number": "{:,.0f}".format,
        "time": "{:%Y-%m-%d %H:%M} UTC".format,
        "duration": _duration,
        "share": _share,
        "ranges": day_ranges,
        "short": shortened,
        "embedded": embedded,
        "months": months_of,
        "trend_charts": trend_charts,
        "drift_charts": drift_charts,
    }
    return templates


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _share(part: float, whole: float) -> str:
    """Never 0% for some, nor 100% for not all."""
    if part in (0, whole) or not whole:
        return "100%" if part else "0%"
    percent = 100 * part / whole
    return "<0.1%" if percent < 0.05 else ">99.9%" if 99.95 <= percent < 100 else f"{percent:.1f}%"
