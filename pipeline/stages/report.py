"""Report: write the data-quality pages into the store or a folder."""

from pathlib import Path

from pipeline.config import Settings
from pipeline.reports.pages import FRONT_PAGE, render
from pipeline.reports.quality import QualityReport, quality_report
from pipeline.store.files import Files
from pipeline.store.store import Store


class WrittenReport(QualityReport):
    page: str
    """The path or URL of the page to open."""


def write_report(store: Store, run_id: str | None, out: str | Path | None, settings: Settings) -> WrittenReport:
    takedowns = store.takedowns.version()
    report = quality_report(store, run_id, settings.crawl)
    if out is not None:
        files, folder = Files(store.settings.model_copy(update={"url": str(out)})), ""
    else:
        files, folder = store.files, f"reports/runs/{run_id}/" if run_id else "reports/"
    for name, content in render(report).items():
        files.write(folder + name, content)
    if store.takedowns.version() != takedowns:  # These pages may show what has just been taken down.
        return write_report(store, run_id, out, settings)
    return WrittenReport(**dict(report), page=files.url(folder + FRONT_PAGE))
