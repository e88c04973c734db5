"""Downloads the images that the store lacks."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

from pipeline.config import FlickrSettings
from pipeline.flickr.images import Downloader
from pipeline.stages.crawling.patience import Patience
from pipeline.stages.running.progress import Track
from pipeline.stages.upkeep.sweeping import minding_takedowns
from pipeline.store.schemas import IMAGES, PHOTOS
from pipeline.store.store import Store
from pipeline.store.takedowns import Erased

# The image hosts throttle by address.
DOWNLOADS_AT_ONCE = 4


def download_images(store: Store, where: str, settings: FlickrSettings, track: Track) -> int:
    """For the photos that match. Returns how many were saved: a photo may have no image to be had."""
    with minding_takedowns(store) as forgotten, Downloader(settings) as downloader:
        photos = store.catalog.select(PHOTOS, ["photo_id", "image_url"], f"{where} AND image_url IS NOT NULL")

        def save(photo_id: str, url: str) -> bool:
            content = None if store.images.has(photo_id) else downloader.fetch(url)
            if content:
                store.images.write(photo_id, content)
            return bool(content)

        pool, patience, saved = ThreadPoolExecutor(DOWNLOADS_AT_ONCE), Patience(), 0
        try:
            jobs = [
                pool.submit(save, row["photo_id"], row["image_url"])
                for row in forgotten.removed_from(photos).to_pylist()
            ]
            for job in track(iter(jobs), len(jobs), "downloading images"):
                with patience.attempt():
                    saved += job.result()
        finally:
            pool.shutdown(cancel_futures=True)
            record_downloads(store, photos["photo_id"].to_pylist(), forgotten)
    patience.raise_first()
    return saved


def record_downloads(store: Store, photo_ids: Sequence[str], forgotten: Erased) -> None:
    """Tell the catalog of those that the store has. A file of the user's keeps its place."""
    known = set(store.catalog.rows_of(IMAGES, ["photo_id"], photo_ids)["photo_id"].to_pylist())
    contents = ((photo_id, store.images.read(photo_id)) for photo_id in photo_ids if photo_id not in known)
    rows = [{"photo_id": photo_id, "digest": sha256(content).hexdigest()} for photo_id, content in contents if content]
    store.catalog.observe_images(rows, "flickr", forgotten)
