"""The rolling re-check: ask Flickr about the photos that it showed longest ago."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config import Settings
from pipeline.errors import RunError, StoreError, TagatlasError
from pipeline.flickr.bodies import is_gone
from pipeline.flickr.client import Flickr
from pipeline.flickr.social import CALLS_PER_OWNER
from pipeline.stages.crawling.cataloging import RECHECK_SUBJECT, catalog_recheck
from pipeline.stages.crawling.owners import due_owners, refresh_owners
from pipeline.stages.crawling.patience import Patience, mixed
from pipeline.stages.running.progress import Track
from pipeline.stages.upkeep.sweeping import minding_takedowns, scrubbed
from pipeline.stages.upkeep.takedown import purge
from pipeline.store.catalog import CRAWLED_ONLY
from pipeline.store.records import Record, Reply
from pipeline.store.schemas import PHOTOS
from pipeline.store.store import Store

# Photos come first: a private one must go, while old contacts do no harm.
OWNERS_SHARE_OF_CALLS = 0.25
ALWAYS_PLAUSIBLE_PURGE = 5


class Rechecked(Record):
    refreshed: int = 0
    purged: int = 0
    owners: int = 0
    still_due: int = 0
    calls: int = 0


def recheck(store: Store, settings: Settings, track: Track) -> Rechecked:
    try:
        result = _recheck(store, settings, track)
    except TagatlasError as error:
        with suppress(StoreError):
            store.note_recheck(failure=str(error))
        raise
    store.note_recheck(failure=None)
    return result


def _recheck(store: Store, settings: Settings, track: Track) -> Rechecked:
    budget = settings.recheck.calls
    owners = due_owners(store, "is_crawled", settings.crawl.social_max_age_days) if settings.crawl.social else []
    due, due_count = _due_photos(store, settings.recheck.after_days, budget)
    owners = owners[: int(max(budget * OWNERS_SHARE_OF_CALLS, budget - due_count)) // CALLS_PER_OWNER]
    photo_ids = list(due)[: budget - CALLS_PER_OWNER * len(owners)]
    if not photo_ids and not owners:
        return Rechecked(still_due=due_count)

    with Flickr(settings.flickr, is_backfill=True) as flickr:
        replies, patience = {}, Patience()
        try:
            for photo_id in track(iter(mixed(photo_ids)), len(photo_ids), "checking photos"):
                with patience.attempt():
                    replies[photo_id] = flickr.call("flickr.photos.getInfo", photo_id=photo_id)
        finally:
            # Whatever ended the checking, its answers count.
            refreshed = _refresh(store, [reply for reply in replies.values() if not is_gone(reply)])
            gone = [photo_id for photo_id, reply in replies.items() if is_gone(reply)]
            if gone:
                _refuse_if_implausible(store, gone, replies, due, settings.recheck.max_purge_share)
                purge(store, gone, settings)
        fetched = refresh_owners(store, flickr, owners, track)
    counts = {"owners": fetched, "still_due": due_count - len(replies), "calls": flickr.calls}
    return Rechecked(refreshed=refreshed, purged=len(gone), **counts)


def _refuse_if_implausible(
    store: Store, gone: list[str], checked: Iterable[str], owner_of: dict[str, str], share: float
) -> None:
    """One person may delete an album that fills a night's check, but a fault of Flickr's hits everyone."""
    losing, asked = (len({owner_of[photo_id] for photo_id in photo_ids}) for photo_ids in (gone, checked))
    tests = ((losing, asked), (len(gone), store.catalog.count(PHOTOS)))
    if any(part > max(ALWAYS_PLAUSIBLE_PURGE, share * whole) for part, whole in tests):
        raise RunError(
            f"{len(gone):,} photos seem gone, from {losing:,} of the {asked:,} owners checked. That is too many: none "
            "was purged. If they really are, run `tagatlas recheck` once with TAGATLAS_RECHECK__MAX_PURGE_SHARE=1."
        )


def _due_photos(store: Store, after_days: float, most: int) -> tuple[dict[str, str], int]:
    """The `most` longest unseen, with their owners, and how many are due in all.

    Within one day the order is as good as random. Otherwise one deleted album, seen in one reply, could fill a night's
    check and look like a fault of Flickr's.
    """
    now = datetime.now(UTC)
    is_due = f"{CRAWLED_ONLY} AND observed_at <= '{(now - timedelta(days=after_days)).isoformat()}'"

    def first(photos: pa.Table) -> pa.Table:
        seen, day = photos["observed_at"], pc.floor_temporal(photos["observed_at"], unit="day")
        # Today's keep their time, or a second check on one day would take the same photos.
        day = pc.if_else(pc.equal(day.cast(pa.date32()), now.date()), seen, day)
        turns = pa.table({"day": day, "mixed": pc.utf8_reverse(photos["photo_id"])})
        return photos.take(pc.sort_indices(turns, [("day", "ascending"), ("mixed", "ascending")])[:most])

    count = store.catalog.count_among(PHOTOS, where=is_due)
    photos = first(store.catalog.gather(PHOTOS, ["photo_id", "owner_id", "observed_at"], first, is_due))
    return dict(zip(photos["photo_id"].to_pylist(), photos["owner_id"].to_pylist(), strict=True)), count


def _refresh(store: Store, replies: list[Reply]) -> int:
    if not replies:
        return 0
    batch = store.raw.batch(datetime.now(UTC), RECHECK_SUBJECT)
    with minding_takedowns(store) as forgotten:
        batch.put("photos", scrubbed(replies, forgotten))
        return catalog_recheck(store, batch, forgotten)
