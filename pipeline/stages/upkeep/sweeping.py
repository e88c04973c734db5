"""Keeps what was taken down out of raw replies, images, vectors and the catalog, while others write to them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa

from pipeline.flickr.queries import Query
from pipeline.flickr.scrubbing import scrub
from pipeline.store.records import Reply
from pipeline.store.schemas import IMAGES, PHOTOS
from pipeline.store.store import Store
from pipeline.store.takedowns import Erased


@contextmanager
def minding_takedowns(store: Store) -> Iterator[Erased]:
    """Yields what a writer must leave out. If a takedown comes meanwhile, its sweep may miss the writes: redo it."""
    before = store.takedowns.requests()
    try:
        yield Erased.of(request for request in before if request.is_permanent)
    finally:
        if new := store.takedowns.requests() - before:
            sweep(store, Erased.of(new))


def scrubbed(replies: Sequence[Reply], erased: Erased) -> list[Reply]:
    if not erased:
        return list(replies)
    return [kept for reply in replies if (kept := scrub(reply, erased.photo_ids, erased.owner_ids))]


def sweep(store: Store, erased: Erased) -> int:
    """Returns how many photos left the catalog. It goes last, so that a purge that is cut short is found again."""
    held = store.catalog.gather(PHOTOS, ["photo_id", "owner_id"], erased.found_in)["photo_id"].to_pylist()
    if owned := frozenset(held) - erased.photo_ids:
        # Images and suggestions know a photo but not its owner.
        store.takedowns.record(Erased(owned), is_permanent=True)
    images = store.catalog.gather(IMAGES, ["photo_id", "digest"], erased.with_photos(held).found_in)
    if digests := frozenset(images["digest"].to_pylist()):
        # Vectors know only an image's content, which another photo may have too.
        store.takedowns.record(Erased(image_digests=digests), is_permanent=False)
    # A sweep writes too, and could put back what another has just removed.
    with minding_takedowns(store) as forgotten:
        if erased.owner_ids:
            erased = erased.with_photos(forgotten.photo_ids)
            if not drop_forgotten_searches(store):
                # An earlier sweep may have been cut short between the two steps.
                store.days.table.erase_history()
        for batch in store.raw.batches() if erased.photo_ids or erased.owner_ids else ():
            batch.rewrite(erased.photo_ids | erased.owner_ids, lambda replies: scrubbed(replies, erased))
        for photo_id in erased.photo_ids:
            store.images.delete(photo_id)
        store.features.erase(digests | erased.image_digests)
        store.catalog.erase(erased)
    return len(held)


def drop_forgotten_searches(store: Store) -> bool:
    """With their history. Returns whether there were any."""
    owners = store.takedowns.forgotten().owner_ids
    days = store.days.all().values() if owners else ()
    if theirs := {day.query_id for day in days if Query(**day.query).owner_id in owners}:
        store.days.table.delete(pa.table({"query_id": pa.array(theirs, pa.string())}), ["query_id"])
        store.days.table.erase_history()
    return bool(theirs)
