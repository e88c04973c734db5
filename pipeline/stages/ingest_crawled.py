"""Imports of photos that a crawl has, or once had."""

import logging

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.store.catalog import CRAWLED_ONLY, WITHDRAWN
from pipeline.store.keys import Keys, hashes_of
from pipeline.store.schemas import PHOTOS
from pipeline.store.spool import Shelf
from pipeline.store.store import Store
from pipeline.store.takedowns import Erased

log = logging.getLogger(__name__)


def as_crawled(store: Store, photos: Shelf[pa.Table], source: str) -> tuple[Shelf[pa.Table], list[str]]:
    """Rows from an export of a crawl are still Flickr's: they keep their turn in the re-check, and undo none of it.

    Also returns those that a re-check has purged.
    """
    stored = store.catalog.gather(PHOTOS, ["photo_id", "observed_at"], _hashed).sort_by("photo_id")
    known, withdrawn = Keys(stored["photo_id"].to_numpy()), store.catalog.photo_keys(PHOTOS, WITHDRAWN)

    def changed(chunk: pa.Table) -> pa.Table:
        if "crawl_source" not in chunk.column_names:
            return chunk
        ids, is_crawled = hashes_of(chunk["photo_id"]), chunk["crawl_source"].is_valid()
        rows = known.positions(ids)
        seen_at = stored["observed_at"].take(pa.array(rows, mask=rows < 0))
        is_withdrawn = pc.and_(is_crawled, withdrawn.positions(ids) >= 0)
        changes = {
            "source": chunk["crawl_source"].fill_null(source),
            "is_crawled": is_crawled,
            "is_imported": pc.invert(is_crawled),
            "observed_at": pc.if_else(is_crawled, pc.coalesce(seen_at, chunk["observed_at"]), chunk["observed_at"]),
            "position_observed_at": pc.if_else(is_withdrawn, None, chunk["position_observed_at"]),
        }
        return pa.table(dict(zip(chunk.column_names, chunk.columns, strict=True)) | changes)

    erased, purged = pa.array(Erased.of(store.takedowns.requests()).photo_ids, pa.string()), []
    for chunk in (chunk for chunk in photos if "crawl_source" in chunk.column_names):
        ids = chunk["photo_id"].filter(pc.and_(chunk["crawl_source"].is_valid(), pc.is_in(chunk["photo_id"], erased)))
        purged += ids.filter(~known.holds(ids)).to_pylist()
    return photos.map(changed), purged


def warn_of_adoption(store: Store, photos: Shelf[pa.Table]) -> None:
    crawled, count = store.catalog.photo_keys(PHOTOS, CRAWLED_ONLY), 0
    for chunk in photos if len(crawled.hashes) else ():
        own = (
            chunk["photo_id"].filter(chunk["is_imported"]) if "is_imported" in chunk.column_names else chunk["photo_id"]
        )
        count += int(np.count_nonzero(crawled.holds(own)))
    if count:
        log.warning("Warning: %s crawled photos now count as imported: no re-check purges them.", f"{count:,}")


def _hashed(photos: pa.Table) -> pa.Table:
    return photos.set_column(0, "photo_id", pa.array(hashes_of(photos["photo_id"])))
