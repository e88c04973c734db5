"""What has been crawled: a record for each query and UTC day."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, Literal

import pyarrow as pa

from pipeline.store.delta import Table
from pipeline.store.files import Files
from pipeline.store.records import Record

DAYS = pa.schema({"query_id": pa.string(), "day": pa.date32(), "record": pa.string()})
DayState = Literal["missing", "failed", "unfinished", "incomplete", "stale", "done"]


def end_of(day: date) -> datetime:
    return datetime.combine(day + timedelta(days=1), time(), UTC)


class CrawlDay(Record):
    """A visit is one search of the day. It goes from started, to searched, to seen: its photos are in the catalog."""

    query_id: str
    query: dict[str, Any]
    label: str
    day: date
    visit_started_at: datetime
    is_searched: bool = False
    seen_at: datetime | None = None
    """The start of the last visit that reached the catalog."""
    calls: int = 0
    photos: int | None = None
    """Null until a visit has reached the catalog, so that a failed day never looks like an empty one."""
    incomplete_slices: tuple[str, ...] = ()
    failed_step: str | None = None
    cause: str | None = None
    updated_at: datetime

    @property
    def is_cataloged(self) -> bool:
        return self.seen_at == self.visit_started_at

    @property
    def trouble(self) -> str | None:
        if self.failed_step:
            return f"The crawl of {self.day} ({self.label}) failed at {self.failed_step}: {self.cause}"
        if self.incomplete_slices:
            return f"The crawl of {self.day} ({self.label}) is incomplete: {'; '.join(self.incomplete_slices[:3])}"
        return None

    def is_due(self, revisit_after_days: Iterable[int], now: datetime) -> bool:
        """Whether the day has ended, or reached one of these ages, since it was last seen."""
        moments = (end_of(self.day) + timedelta(days=age) for age in (0, *revisit_after_days))
        return self.seen_at is not None and any(self.seen_at < moment <= now for moment in moments)

    def state(self, revisit_after_days: Iterable[int], now: datetime) -> DayState:
        if self.failed_step:
            return "failed"
        if not self.is_cataloged or now < end_of(self.day):
            return "unfinished"
        if self.incomplete_slices:
            return "incomplete"
        return "stale" if self.is_due(revisit_after_days, now) else "done"


class Days:
    def __init__(self, files: Files) -> None:
        self.table = Table(files, "days", DAYS)
        self._last_read: tuple[tuple[str, int] | None, list[CrawlDay]] = None, []

    def all(self) -> dict[tuple[str, date], CrawlDay]:
        """Read again only if the table has changed."""
        read_at, records = self._last_read
        if (stamp := self.table.stamp()) != read_at:
            texts = self.table.read(["record"])["record"].to_pylist()
            records = sorted(map(CrawlDay.model_validate_json, texts), key=lambda record: record.day)
            self._last_read = stamp, records
        return {(record.query_id, record.day): record for record in records}

    def put(self, record: CrawlDay, **changes: Any) -> CrawlDay:
        record = CrawlDay(**dict(record) | changes | {"updated_at": datetime.now(UTC)})
        row = pa.table([[record.query_id], [record.day], [record.model_dump_json()]], schema=DAYS)
        self.table.merge(row, ["query_id", "day"], {"record": "new.record"})
        return record
