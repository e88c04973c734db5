"""The state of each day that should have been crawled."""

from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config import CrawlSettings
from pipeline.flickr.queries import queries_from
from pipeline.store.catalog import CRAWLED_ONLY
from pipeline.store.days import CrawlDay, DayState
from pipeline.store.records import Record
from pipeline.store.schemas import PHOTOS
from pipeline.store.store import Store

WORST_FIRST: tuple[DayState, ...] = ("failed", "missing", "unfinished", "incomplete", "stale", "done")


class CrawlStatus(Record):
    """A day is listed once, under the worst state of its queries."""

    queries: list[str]
    days: dict[DayState, list[date]]
    troubles: list[CrawlDay]
    """The records of failed and incomplete days."""
    recheck_failure: str | None
    unchecked_days: int | None
    """How long ago Flickr last showed the photo that it has not shown for longest."""


def crawl_status(store: Store, settings: CrawlSettings) -> CrawlStatus | None:
    """For the queries in the settings or, if there are none, all that ran. None if there are neither."""
    records, now = store.days.all(), datetime.now(UTC)
    forgotten = store.takedowns.forgotten().owner_ids
    labels = {query.id: query.label for query in queries_from(settings) if query.owner_id not in forgotten}
    # A search that is in the settings is meant to be kept up to date.
    expected = [now.date() - timedelta(days=1)] if labels else []
    labels = labels or {record.query_id: record.label for record in records.values()}
    if not labels:
        return None
    # Days that were crawled for another query count too: after a change of box, they are missing.
    expected += [day for _, day in records]
    first, last = settings.first_day or min(expected), max(expected)
    days: dict[DayState, list[date]] = {state: [] for state in WORST_FIRST}
    troubles = []
    for day in (first + timedelta(days=offset) for offset in range((last - first).days + 1)):
        found = [records.get((query_id, day)) for query_id in labels]
        states = {record.state(settings.revisit_after_days, now) if record else "missing" for record in found}
        days[next(state for state in WORST_FIRST if state in states)].append(day)
        troubles += [record for record in found if record and record.trouble]
    times = store.catalog.gather(
        PHOTOS, ["observed_at"], lambda part: pa.table({"at": [pc.min(part[0])]}), CRAWLED_ONLY
    )
    oldest = pc.min(times["at"]).as_py()
    return CrawlStatus(
        queries=list(labels.values()),
        days=days,
        troubles=troubles,
        recheck_failure=store.recheck_failure(),
        unchecked_days=(now - oldest).days if oldest else None,
    )


def day_ranges(days: list[date], most: int = 6) -> str:
    """Sorted days in a few words, the latest last: `2026-01-01 to 2026-01-09, 2026-02-01`."""
    present, one_day = set(days), timedelta(days=1)
    starts = [day for day in days if day - one_day not in present]
    ends = [day for day in days if day + one_day not in present]
    ranges = [f"{start}" if start == end else f"{start} to {end}" for start, end in zip(starts, ends, strict=True)]
    return ", ".join(ranges if len(ranges) <= most else ["...", *ranges[-most:]])
