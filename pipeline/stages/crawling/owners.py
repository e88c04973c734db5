"""Owners' upload counts, contacts and groups, fetched when unknown or old."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.flickr.client import Flickr
from pipeline.flickr.social import fetch_owner
from pipeline.stages.crawling.cataloging import OWNERS_SUBJECT, catalog_owners
from pipeline.stages.crawling.patience import Patience, mixed
from pipeline.stages.running.progress import Track
from pipeline.stages.upkeep.sweeping import minding_takedowns, scrubbed
from pipeline.store.records import NEVER, Reply
from pipeline.store.schemas import OWNERS, PHOTOS
from pipeline.store.store import Store

# A crawl that is killed fetches at most this many again.
OWNERS_A_COMMIT = 100


def due_owners(store: Store, where: str, max_age_days: float) -> list[str]:
    """Owners of the photos that match, with anything unknown or too old. Those tried longest ago come first."""
    times = [f"{fact}_observed_at" for fact in OWNERS.facts]
    fresh_after = datetime.now(UTC) - timedelta(days=max_age_days)

    def judged(owners: pa.Table) -> pa.Table:
        is_fresh = reduce(pc.and_, (pc.greater(owners[time], fresh_after) for time in times))
        return owners.drop_columns(times).append_column("is_fresh", is_fresh)

    each_once = store.catalog.gather(PHOTOS, ["owner_id"], lambda part: pa.table({"id": part[0].unique()}), where)
    known, wanted = store.catalog.gather(OWNERS, ["owner_id", "observed_at", *times], judged), each_once[0].unique()
    known = known.take(pc.index_in(wanted, known["owner_id"]))
    owners = pa.table({"tried_at": known["observed_at"].fill_null(NEVER), "id": wanted})
    due = owners.filter(pc.invert(known["is_fresh"].fill_null(False)))
    return due.sort_by([("tried_at", "ascending"), ("id", "ascending")])["id"].to_pylist()


def refresh_owners(store: Store, flickr: Flickr, owner_ids: Sequence[str], track: Track) -> int:
    """Returns how many came. The others stay unknown, and are tried again by the next crawl or re-check."""
    batch, patience = store.raw.batch(datetime.now(UTC), OWNERS_SUBJECT), Patience()
    replies: list[Reply] = []

    def commit(number: int) -> None:
        if replies:
            with minding_takedowns(store) as forgotten:
                batch.put(f"{number:09}", scrubbed(replies, forgotten))
                catalog_owners(store, replies, forgotten)
            replies.clear()

    try:
        for number, owner_id in enumerate(track(iter(mixed(owner_ids)), len(owner_ids), "fetching owners"), 1):
            with patience.attempt():
                replies += fetch_owner(flickr, owner_id)
            if number % OWNERS_A_COMMIT == 0:
                commit(number)
    finally:
        commit(len(owner_ids) + 1)
    return len(owner_ids) - len(patience.failures)
