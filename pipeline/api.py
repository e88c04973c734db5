"""The Python API: every job that the command line has.

    from pipeline.api import Collection

    collection = Collection("my-store")
    collection.import_files("photos.parquet")
    collection.run()
    suggestions = collection.table("tags").to_pandas()

A mistake of the caller's raises a `pipeline.errors.TagatlasError`.
"""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import pyarrow as pa

from pipeline.config import Settings, load_settings
from pipeline.errors import SettingsError, TagatlasError
from pipeline.exports.filters import FilterOptions, Filters
from pipeline.reports.photo import PhotoView, view_photo
from pipeline.reports.status import Status, status_of
from pipeline.stages import publish as publishing
from pipeline.stages.running.dask_workers import DaskWorkers
from pipeline.stages.running.planning import new_run_id, start_run
from pipeline.stages.running.progress import Track, untracked
from pipeline.stages.running.registry import STAGE_NAMES, STAGES
from pipeline.stages.running.runner import run_stage
from pipeline.stages.tables import table_parts
from pipeline.store.publications import Publication
from pipeline.store.records import Manifest, StageRecord
from pipeline.store.store import Store

# Each job loads its own libraries, so that the quick ones stay quick.
if TYPE_CHECKING:
    from pipeline.stages.crawling.crawl import Crawled
    from pipeline.stages.crawling.plan import CrawlPlan
    from pipeline.stages.crawling.rebuild import Rebuilt
    from pipeline.stages.crawling.recheck import Rechecked
    from pipeline.stages.demo import Demo
    from pipeline.stages.evaluating.annotation import AnnotationEvaluation
    from pipeline.stages.evaluating.flickr import FlickrEvaluation
    from pipeline.stages.export import Sidecars
    from pipeline.stages.ingest import Imported
    from pipeline.stages.ingest_images import ImportedImages
    from pipeline.stages.report import WrittenReport
    from pipeline.stages.suggest import Suggested
    from pipeline.stages.upkeep.check import Probe
    from pipeline.stages.upkeep.prune import Pruned
    from pipeline.stages.upkeep.takedown import Erasure

log = logging.getLogger(__name__)


class Collection:
    """One store of photos.

    `store` is a folder or `s3://...`, and by default the one in the settings. `settings` are by default those of
    `load_settings()`. `track` is told of progress.
    """

    def __init__(
        self, store: str | Path | None = None, settings: Settings | None = None, track: Track = untracked
    ) -> None:
        settings = settings or load_settings()
        self.settings = settings if store is None else settings.overridden(store={"url": str(store)})
        self._track = track
        self._store = Store(self.settings.store)

    def import_files(self, *paths: str | Path) -> list[Imported]:
        """Add files of photos, contacts, memberships or similarities. If one cannot be read, none is added."""
        from pipeline.stages.ingest import ingest

        sources = {str(Path(path).resolve()): Path(path) for path in paths}
        return ingest(self._store, sources, self.settings.files, self._track)

    def import_images(self, folder: str | Path) -> ImportedImages:
        """Note the images in `folder` that are named for photos of the catalog. They are not copied."""
        from pipeline.stages.ingest_images import ingest_images

        return ingest_images(self._store.require(), Path(folder), self._track)

    def crawl(self, first: date | str, last: date | str, *, step: str | None = None, again: bool = False) -> Crawled:
        """Fetch the photos uploaded on these UTC days, both included. Finished days are left alone, unless `again`."""
        from pipeline.stages.crawling.crawl import crawl

        return crawl(self._store, _day(first), _day(last), self.settings, self._track, step, again)

    def plan_crawl(self, first: date | str, last: date | str) -> CrawlPlan:
        """The days that `crawl` would work on, with an estimate of calls and hours. It calls nothing."""
        from pipeline.stages.crawling.plan import plan_crawl

        return plan_crawl(self._store, _day(first), _day(last), self.settings)

    def recheck(self) -> Rechecked:
        """Refresh the crawled photos and owners that were seen longest ago, and purge photos that are gone."""
        from pipeline.stages.crawling.recheck import recheck

        return recheck(self._store.require(), self.settings, self._track)

    def rebuild(self) -> Rebuilt:
        """Read the stored replies of Flickr into the catalog again."""
        from pipeline.stages.crawling.rebuild import rebuild

        return rebuild(self._store.require(), self._track)

    def run(self, method: str | None = None, *, publish: bool = True) -> Manifest:
        """Compute suggestions for the whole catalog. With `publish`, gate them, make them live and report."""
        settings = self.settings if method is None else self.settings.overridden(run={"method": method})
        run_id = start_run(self._store, new_run_id(), settings, is_experiment=not publish).run_id
        with self._reporting() if publish else nullcontext():
            self._run_stages(run_id, STAGE_NAMES if publish else tuple(STAGES), settings)
        return self._store.manifest(run_id)

    def stage(self, name: str, run_id: str) -> StageRecord | None:
        """Carry out one stage. `select` starts the run. `gate` and `publish` return None."""
        self._run_stages(run_id, (name,), self.settings)
        return self._store.run(run_id).stages().get(name)

    def publish(self, run_id: str | None = None, reason: str | None = None) -> Publication:
        """Make a finished run live: by default the newest that is no experiment. A `reason` overrules the gates."""
        with self._reporting():
            return publishing.publish(self._store.require(), run_id, self.settings, reason)

    def rollback(self, run_id: str | None = None, reason: str | None = None) -> Publication:
        """Make an earlier run live, by default the one before. Nothing is published until `release`."""
        with self._reporting():
            return publishing.roll_back(self._store.require(), run_id, reason)

    def release(self, reason: str | None = None) -> Publication:
        """End a rollback's hold."""
        with self._reporting():
            return publishing.release(self._store.require(), reason)

    def forget(self, *, photos: Iterable[str] | str = (), owners: Iterable[str] | str = ()) -> Erasure:
        """Erase photos, and owners with all their photos, from the whole store, and keep them out for good."""
        from pipeline.stages.upkeep.takedown import forget

        return forget(self._store.require(), _ids(photos), _ids(owners), self.settings)

    def prune(self) -> Pruned:
        """Delete old runs and raw replies, and compact the catalog."""
        from pipeline.stages.upkeep.prune import prune

        return prune(self._store.require(), self.settings)

    def table(self, name: str, run_id: str | None = None, **filters: Unpack[FilterOptions]) -> pa.Table:
        """`photos`, `tags`, `places` or another table of the data dictionary."""
        return pa.concat_tables(table_parts(self._store.require(), name, run_id, _filters(filters)))

    def export(self, name: str, out: str | Path, run_id: str | None = None, **filters: Unpack[FilterOptions]) -> int:
        """Write a table in the format of `out`'s extension. Returns the number of rows."""
        from pipeline.stages.export import export_table

        return export_table(self._store.require(), name, Path(out), run_id, _filters(filters))

    def export_sidecars(
        self, name: str, folder: str | Path, run_id: str | None = None, **filters: Unpack[FilterOptions]
    ) -> Sidecars:
        """Put the likely `tags` or `places` into XMP sidecars beside the images in `folder`."""
        from pipeline.stages.export import export_sidecars

        return export_sidecars(self._store.require(), name, Path(folder), run_id, _filters(filters), self._track)

    def withdraw_sidecars(self, name: str, folder: str | Path) -> Sidecars:
        """Take the `tags` or `places` that were exported out of every sidecar in `folder`. It needs no store."""
        from pipeline.stages.export import withdraw_sidecars

        return withdraw_sidecars(name, Path(folder), self._track)

    def status(self, run_id: str | None = None) -> Status:
        """The catalog's size, the state of the crawl, the live run and the latest runs."""
        return status_of(self._store, run_id, self.settings.crawl)

    def show(self, photo_id: str, run_id: str | None = None) -> PhotoView:
        """A photo and its suggestions."""
        return view_photo(self._store.require(), str(photo_id), run_id)

    def suggest(self, path: str | Path, run_id: str | None = None) -> Suggested:
        """Score the photos in a file or folder by the live run's model. They are not stored."""
        from pipeline.stages.suggest import suggest

        return suggest(self._store.require(), Path(path), run_id, self.settings.files)

    def report(self, out: str | Path | None = None, run_id: str | None = None) -> WrittenReport:
        """Write the report, a static site, into the store or the folder `out`."""
        from pipeline.stages.report import write_report

        return write_report(self._store.require(), run_id, out, self.settings)

    def evaluate_annotation(
        self,
        folder: str | Path | None = None,
        *,
        methods: Iterable[str] | str = (),
        all_methods: bool = False,
        backbone: str | None = None,
        split: str | None = None,
        features: str | None = None,
        labels: str | Path | None = None,
    ) -> AnnotationEvaluation:
        """Judge annotation methods on labelled images, and store the result. The settings give what is left out."""
        from pipeline.stages.evaluating.annotation import evaluate_annotation

        if backbone and features:
            raise SettingsError("--backbone embeds the images and --features replaces them. Give only one of them.")
        given = {"folder": folder, "labels": labels, "features": features, "split": split}
        # The labels and features in the settings belong to the folder there.
        asked: dict[str, object] = {} if folder is None else {"labels": None, "features": None}
        asked |= {"features": None} if backbone else {}
        asked |= {key: str(value) for key, value in given.items() if value is not None}
        asked |= {"methods": _ids(methods), "all_methods": all_methods} if methods or all_methods else {}
        settings = self.settings.overridden(evaluation=asked, vision={} if backbone is None else {"backbone": backbone})
        with DaskWorkers(settings.compute, self._track) as workers:
            return evaluate_annotation(self._store, settings, workers)

    def evaluate_flickr(
        self, protocols: Iterable[str] | str = (), *, methods: Iterable[str] | str = (), preset: str | None = None
    ) -> FlickrEvaluation:
        """Judge ranking methods by hiding some of the catalog's tags and positions, and store the result."""
        from pipeline.stages.evaluating.flickr import evaluate_flickr

        settings = self.settings.overridden(evaluation={"ranking_methods": _ids(methods)} if methods else {})
        with DaskWorkers(settings.compute, self._track) as workers:
            return evaluate_flickr(self._store.require(), settings, _ids(protocols), preset, workers)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """A failure is when the report is needed most, but its own error comes first. Ctrl-C waits for none."""
        try:
            yield
        except Exception:
            with suppress(TagatlasError):
                self.report()
            raise
        try:
            written = self.report()
            log.info("Data quality: %s. Report: %s", written.verdict, written.page)
        except TagatlasError as error:
            log.warning("Warning: the report is out of date until `tagatlas report` passes. %s", error)

    def _run_stages(self, run_id: str, names: tuple[str, ...], settings: Settings) -> None:
        with DaskWorkers(settings.compute, self._track) as workers:
            for name in names:
                run_stage(self._store, run_id, name, settings, workers)


def check(store: str | Path | None = None, settings: Settings | None = None) -> list[Probe]:
    """Try the settings, the key, the store and the Dask cluster. It raises nothing for what it finds."""
    from pipeline.stages.upkeep.check import probe_all

    settings = settings or load_settings()
    return probe_all(settings if store is None else settings.overridden(store={"url": str(store)}))


def _day(day: date | str) -> date:
    if day == "yesterday":
        return datetime.now(UTC).date() - timedelta(days=1)
    try:
        return date.fromisoformat(day if isinstance(day, str) else f"{day:%Y-%m-%d}")
    except ValueError:
        raise SettingsError(f"{day!r} is not a day. Write it as 2026-03-25, or `yesterday`.") from None


def _filters(options: FilterOptions) -> Filters:
    if unknown := options.keys() - FilterOptions.__annotations__.keys():
        raise SettingsError(f"There is no filter {min(unknown)!r}. Use {', '.join(FilterOptions.__annotations__)}.")
    first, last = (_day(day) if day else None for day in (options.get("first_day"), options.get("last_day")))
    owners, by_taken = tuple(_ids(options.get("owners", ()))), options.get("by_taken", False)
    return Filters(options.get("min_probability"), options.get("top"), owners, first, last, by_taken)


def _ids(ids: Iterable[str] | str) -> list[str]:
    return [str(each) for each in ids] if isinstance(ids, Iterable) and not isinstance(ids, str) else [str(ids)]


def demo(store: str | Path = "tagatlas-demo", settings: Settings | None = None, track: Track = untracked) -> Demo:
    """Crawl and rank a generated world. Of `settings`, only `store`, `compute` and `run` apply."""
    from pipeline.stages.demo import GALLERY_PHOTOS, Demo, crawl_world, example_photos, fill_report

    settings = settings or load_settings()
    own = Settings(store=settings.store, compute=settings.compute, run=settings.run, vision={"backbone": "gist"})
    collection = Collection(store, own.overridden(report={"gallery_photos": GALLERY_PHOTOS}), track)
    crawled = crawl_world(collection._store, settings.run.seed, track)
    manifest = collection.run()
    run = collection._store.run(manifest.run_id)
    fill_report(collection._store, run, collection.settings)
    examples = [collection.show(photo_id) for photo_id in example_photos(run)]
    return Demo(crawled=crawled, run=manifest, examples=examples, report=collection.report())
