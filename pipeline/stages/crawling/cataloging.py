"""From replies to the catalog. Crawling and rebuilding share this, so they give the same tables."""

import hashlib
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.flickr.photos import photo_records, to_parsed
from pipeline.flickr.queries import Query
from pipeline.flickr.social import Owner, read_owners
from pipeline.quality.validation import validate
from pipeline.store.raw import Batch
from pipeline.store.records import Import, Reply
from pipeline.store.schemas import CONTACTS, MEMBERSHIPS, OWNERS, Dataset
from pipeline.store.store import Store
from pipeline.store.takedowns import Erased

SOURCE = "flickr"
OWNERS_SUBJECT, RECHECK_SUBJECT = "owners", "recheck"


def search_subject(query_id: str, day: date) -> str:
    return f"search.{query_id}.{day}"


def search_source(query_id: str, day: date) -> str:
    return f"{SOURCE}/{query_id}/{day}"


def catalog_search(store: Store, batch: Batch, query: Query, day: date, forgotten: Erased) -> int:
    """Returns the number of photos. A later visit replaces the day's counts and quarantine."""
    records = (record for reply in batch.replies() for record in photo_records(reply) if query.admits(record, day))
    return _catalog_photos(store, records, search_source(query.id, day), forgotten)


def catalog_recheck(store: Store, batch: Batch, forgotten: Erased) -> int:
    records = (record for reply in batch.replies() for record in photo_records(reply))
    return _catalog_photos(store, records, f"{SOURCE}/{batch.path.removeprefix('raw/')}", forgotten)


def catalog_owners(store: Store, replies: Sequence[Reply], forgotten: Erased) -> None:
    """The owners' own rows go last, since they say that the rest is in."""
    owners = read_owners(replies)
    times = ["owner_id", "contacts_observed_at", "groups_observed_at"]
    stored = store.catalog.rows_of(OWNERS, times, [owner.owner_id for owner in owners])
    for dataset, lists in ((CONTACTS, "contacts"), (MEMBERSHIPS, "groups")):
        # An older list would bring back what a newer one dropped.
        listed_at = dict(zip(stored["owner_id"].to_pylist(), stored[f"{lists}_observed_at"].to_pylist(), strict=True))
        known = [
            (owner, getattr(owner, lists) or [])
            for owner in owners
            if _knows(owner, lists) and owner.fetched_at >= (listed_at.get(owner.owner_id) or owner.fetched_at)
        ]
        pairs = [
            {"owner_id": owner.owner_id, dataset.key[1]: other, "observed_at": owner.fetched_at}
            for owner, others in known
            for other in set(others) - {owner.owner_id}
        ]
        _observe(store, dataset, pairs, forgotten)
        listed = [{"owner_id": owner.owner_id, "observed_at": owner.fetched_at} for owner, _ in known]
        store.catalog.drop_unconfirmed(dataset, pa.Table.from_pylist(listed))
    _observe(store, OWNERS, [_owner_row(owner) for owner in owners], forgotten)


def _catalog_photos(store: Store, records: Iterable[dict[str, Any]], source: str, forgotten: Erased) -> int:
    # Pages overlap by chance. One sorted row a photo makes counts and row numbers the same on every crawl.
    latest = {
        (record.get("photo_id") or "", "" if record.get("photo_id") else repr(record | {"updated_at": None})): record
        for record in sorted(records, key=lambda record: record["updated_at"])
    }
    rows = [latest[key] for key in sorted(latest)]
    if not rows:
        return 0
    now = datetime.now(UTC)
    validated = validate(to_parsed(rows, source), now)
    ids, urls = (pa.array([row.get(name) for row in rows], pa.string()) for name in ("photo_id", "image_url"))
    photos = validated.observations
    photos = photos.append_column("image_url", urls.take(pc.index_in(photos["photo_id"], ids)))
    record = Import(
        import_id=hashlib.sha256(source.encode()).hexdigest(),
        source=source,
        is_crawled=True,
        dataset=validated.dataset.name,
        observed_at=now,
        counts=validated.counts,
        checks=validated.checks,
    )
    store.catalog.add(record, photos, validated.faults, forgotten)
    return validated.counts.kept


def _knows(owner: Owner, fact: str) -> bool:
    return owner.is_gone or getattr(owner, fact) is not None


def _owner_row(owner: Owner) -> dict[str, Any]:
    """What could not be fetched has no time, so it stays as it was: unknown, or the last that was known."""
    sizes = {
        name: None if ids is None else len(set(ids))
        for name, ids in (("contacts", owner.contacts), ("groups", owner.groups))
    }
    times = {f"{fact}_observed_at": owner.fetched_at for fact in OWNERS.facts if _knows(owner, fact)}
    values = {"owner_id": owner.owner_id, "is_gone": owner.is_gone, "uploads": owner.uploads, **sizes}
    return values | times | {"observed_at": owner.fetched_at}


def _observe(store: Store, dataset: Dataset, rows: list[dict[str, Any]], forgotten: Erased) -> None:
    observations = forgotten.removed_from(pa.Table.from_pylist(rows, dataset.observation_schema))
    store.catalog.observe(dataset, observations, SOURCE, is_crawled=True)
