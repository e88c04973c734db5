"""Rebuild: read the raw replies into the catalog again, with no call to Flickr."""

from datetime import date

from pipeline.flickr.queries import Query
from pipeline.stages.crawling.cataloging import (
    OWNERS_SUBJECT,
    RECHECK_SUBJECT,
    catalog_owners,
    catalog_recheck,
    catalog_search,
    search_source,
    search_subject,
)
from pipeline.stages.crawling.images import record_downloads
from pipeline.stages.running.progress import Track
from pipeline.stages.upkeep.sweeping import minding_takedowns
from pipeline.store.days import CrawlDay
from pipeline.store.raw import Batch
from pipeline.store.records import Record
from pipeline.store.schemas import PHOTOS
from pipeline.store.spool import ROWS_A_CHUNK
from pipeline.store.store import Store


class Rebuilt(Record):
    batches: int
    photos: int
    """In the catalog afterwards."""
    lost_days: list[date]
    """Their photos are neither in the catalog nor in the replies. They count as unfinished again."""


def rebuild(store: Store, track: Track) -> Rebuilt:
    """Replies keep the time at which they were fetched, so they undo nothing newer. No row is dropped first."""
    days = {search_subject(day.query_id, day.day): day for day in store.days.all().values()}
    batches = store.raw.batches()
    for batch in track(iter(batches), len(batches), "reading replies"):
        with minding_takedowns(store) as forgotten:
            if batch.subject == OWNERS_SUBJECT:
                for name in batch.names():
                    catalog_owners(store, batch.get(name) or [], forgotten)
            elif batch.subject == RECHECK_SUBJECT:
                catalog_recheck(store, batch, forgotten)
            elif (day := days.get(batch.subject)) and _reached_catalog(store, batch, day):
                catalog_search(store, batch, Query(**day.query), day.day, forgotten)
    if store.files.exists("images"):
        with minding_takedowns(store) as forgotten:
            imageless = store.catalog.gather(PHOTOS, ["photo_id"], store.catalog.imageless(), "image_url IS NOT NULL")
            unrecorded = imageless["photo_id"]
            for start in range(0, len(unrecorded), ROWS_A_CHUNK):
                record_downloads(store, unrecorded.slice(start, ROWS_A_CHUNK).to_pylist(), forgotten)
    lost_days = _reopen_lost_days(store)
    return Rebuilt(batches=len(batches), photos=store.catalog.count(PHOTOS), lost_days=lost_days)


def _reached_catalog(store: Store, batch: Batch, day: CrawlDay) -> bool:
    """A visit that is under way, or was cut short, holds only a part of its day."""
    return day.seen_at is not None and batch.path <= store.raw.batch(day.seen_at, batch.subject).path


def _reopen_lost_days(store: Store) -> list[date]:
    # The days are read first: a day that a crawl finishes meanwhile must not look lost.
    days = store.days.all().values()
    sources = {record.source for record in store.catalog.imports()}
    lost = [day for day in days if day.photos and search_source(day.query_id, day.day) not in sources]
    for day in lost:
        store.days.put(day, is_searched=False, seen_at=None, photos=None, calls=0)
    return sorted({day.day for day in lost})
