"""Takedowns: erase photos and owners from everything in the store."""

import re
from collections.abc import Sequence

from pipeline.config import Settings
from pipeline.errors import InputError
from pipeline.stages.report import clear_sites, write_report
from pipeline.stages.upkeep.run_scrubbing import scrub_runs
from pipeline.stages.upkeep.sweeping import sweep
from pipeline.store.records import Record
from pipeline.store.schemas import PHOTOS
from pipeline.store.store import Store
from pipeline.store.takedowns import Erased

# A link, a list, or a number that a spreadsheet has been at.
NO_ID = re.compile(r"[/,;\s]|^\d+\.\d|^(None|nan)$")


class Erasure(Record):
    photos: int
    """How many left the catalog."""
    unknown_ids: Sequence[str] = ()
    """Those that no photo has, and that were not forgotten before: typos, perhaps. They are kept out all the same."""
    rewritten_runs: list[str]
    discarded_runs: list[str]


def forget(store: Store, photo_ids: Sequence[str], owner_ids: Sequence[str], settings: Settings) -> Erasure:
    """The record comes first: from then on nothing lets them in, and `prune` finishes a sweep that was cut short."""
    erased = Erased(frozenset(map(str.strip, photo_ids)) - {""}, frozenset(map(str.strip, owner_ids)) - {""})
    if not erased:
        raise InputError("Name what to forget, with --photo ID or --owner ID.")
    held = store.catalog.gather(PHOTOS, ["photo_id", "owner_id"], erased.found_in).to_pydict()
    earlier = store.takedowns.forgotten()
    unknown = erased.photo_ids.difference(held["photo_id"], earlier.photo_ids)
    unknown |= erased.owner_ids.difference(held["owner_id"], earlier.owner_ids)
    if odd := [text for text in sorted(unknown) if NO_ID.search(text)]:
        raise InputError(f"{odd[0]!r} is no id in the catalog, so nothing was forgotten. Give each bare id by itself.")
    store.takedowns.record(erased, is_permanent=True)
    return erase(store, erased, settings).model_copy(update={"unknown_ids": sorted(unknown)})


def purge(store: Store, photo_ids: Sequence[str], settings: Settings) -> None:
    """Erase photos that Flickr no longer shows. They may come back."""
    erased = Erased(frozenset(photo_ids))
    store.takedowns.record(erased, is_permanent=False)
    # While they are in the catalog, the next re-check would finish this one's work.
    scrub_runs(store)
    sweep(store, erased)
    # A run that began meanwhile has read them from the catalog. Recording again makes it start over.
    store.takedowns.record(erased, is_permanent=False)
    _clear_results(store, settings)


def erase(store: Store, erased: Erased, settings: Settings) -> Erasure:
    """They must be on record."""
    photos = sweep(store, erased)
    rewritten, discarded = _clear_results(store, settings)
    return Erasure(photos=photos, rewritten_runs=rewritten, discarded_runs=discarded)


def _clear_results(store: Store, settings: Settings) -> tuple[list[str], list[str]]:
    changed_runs = scrub_runs(store)
    for folder in ("raw", "images", "features", "runs"):
        store.files.delete_drafts(folder)
    if clear_sites(store):
        write_report(store, None, None, settings)
    return changed_runs
