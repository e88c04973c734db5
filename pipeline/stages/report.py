"""Report: write the site into the store or a folder."""

from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from pipeline.config import Settings
from pipeline.errors import InputError
from pipeline.reports.pages import FRONT_PAGE, JSON_PAGE, PAGES, render
from pipeline.reports.quality import SIGNATURE, QualityReport, quality_report
from pipeline.reports.thumbnails import THUMBNAILS, Thumbnails, delete_thumbnails, shrunk, thumbnail_name
from pipeline.store.delta import retry_lost_race
from pipeline.store.files import Files
from pipeline.store.schemas import IMAGES
from pipeline.store.store import Store

SITE = "reports/"
# It changes whenever a takedown clears the site.
CLEARED = f"{SITE}.cleared"
# The demo leaves it in its store, and the site then says that the photos are generated.
DEMO_MARKER = "demo-seed.txt"
SIGNATURE_WITHIN_BYTES = 200


class WrittenReport(QualityReport):
    page: str
    """The path or URL of the page to open."""


def write_report(store: Store, run_id: str | None, out: str | Path | None, settings: Settings) -> WrittenReport:
    if out is not None:
        files, folder = Files(store.settings.model_copy(update={"url": str(out)})), ""
        _refuse_foreign_pages(files)
    else:
        files, folder = store.files, f"{SITE}runs/{run_id}/" if run_id else SITE
    while True:
        cleared = store.files.read(CLEARED)
        report = _write_site(store, run_id, files, folder, settings)
        if store.files.read(CLEARED) == cleared:  # Or else these pages may show what has just been taken down.
            return WrittenReport(**dict(report), page=files.url(folder + FRONT_PAGE))


def clear_sites(store: Store) -> bool:
    """After a takedown has swept the catalog and the runs. Returns whether there was a site.

    Thumbnails of images that the catalog still has are spared, since making them again can take minutes.
    """
    store.files.write(CLEARED, uuid4().hex.encode())
    had_site = bool(store.files.names(SITE.rstrip("/")))
    for name in (*PAGES, JSON_PAGE):
        store.files.delete(SITE + name)
    store.files.delete_folder(f"{SITE}runs")
    _delete_stray_thumbnails(store)
    store.files.delete_drafts(SITE)
    return had_site


@retry_lost_race
def _delete_stray_thumbnails(store: Store) -> None:
    digests = (digest for part in store.catalog.parts(IMAGES, ["digest"]) for digest in part["digest"].to_pylist())
    delete_thumbnails(store.files, SITE, but=map(thumbnail_name, digests))


def _write_site(store: Store, run_id: str | None, files: Files, folder: str, settings: Settings) -> QualityReport:
    report = quality_report(store, run_id, settings.crawl)
    thumbnails = Thumbnails(files, folder, partial(_thumbnail, store, settings))
    report, contents = render(store, report, settings, thumbnails.address, store.files.exists(DEMO_MARKER))
    for name, content in contents.items():
        if files.read(folder + name) != content:
            files.write(folder + name, content)
    delete_thumbnails(files, folder, but=thumbnails.used)
    return report


def _refuse_foreign_pages(files: Files) -> None:
    for name in (*PAGES, JSON_PAGE):
        if (content := files.read(name)) is not None and SIGNATURE.encode() not in content[:SIGNATURE_WITHIN_BYTES]:
            raise InputError(f"{files.url(name)} is not from a report, and would be lost. Give --out another folder.")


def _thumbnail(store: Store, settings: Settings, image: dict[str, Any]) -> bytes:
    if made := store.files.read(f"{SITE}{THUMBNAILS}/{thumbnail_name(image['digest'])}"):
        return made
    # Not at the top: most nights make no thumbnail, and that stage loads the methods.
    from pipeline.stages.features import image_of

    return shrunk(image_of(store, [image]), settings.vision.max_megapixels)
