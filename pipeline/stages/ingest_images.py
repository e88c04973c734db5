"""Import of images: note where each photo's file is, and what it holds. The files stay where they are."""

from pathlib import Path

from pipeline.importers.images import file_row, image_files, match_images
from pipeline.importers.photo_folder import FOLDER_ID
from pipeline.stages.running.progress import Track
from pipeline.stages.upkeep.sweeping import minding_takedowns
from pipeline.store.records import Record
from pipeline.store.schemas import IMAGES, PHOTOS
from pipeline.store.store import Store
from pipeline.store.takedowns import Erased

UNUSED_NAMED = 5


class ImportedImages(Record):
    folder: str
    matched: int
    changed: int
    """Those of them that were new, moved or altered."""
    gone: int
    """Photos whose file was in this folder, and no longer is. They now have no image."""
    unused_files: int
    some_unused: list[str]
    """Named for no photo, or passed over for another file of the same photo."""
    photos_without: int
    """Photos of the catalog that have no image now, from any folder or crawl."""


def ingest_images(store: Store, folder: Path, track: Track) -> ImportedImages:
    photo_ids = set(store.catalog.select(PHOTOS, ["photo_id"], "true")["photo_id"].to_pylist())
    known = {row["photo_id"]: row for row in store.catalog.read(IMAGES).to_pylist()}
    files = image_files(folder := folder.resolve())
    matched = match_images(folder, files, photo_ids)
    unnamed = (key for key in known if key not in matched and not FOLDER_ID.fullmatch(key))
    gone = {key for key in unnamed if Path(known[key]["path"] or "").is_relative_to(folder)}
    unused = sorted(set(files) - set(matched.values()))
    with minding_takedowns(store) as forgotten:
        paths = track(iter(matched.items()), len(matched), "reading images")
        found = ({"photo_id": key, **file_row(path, known.get(key))} for key, path in paths)
        rows = [row for row in found if row != known.get(row["photo_id"])]
        store_images(store, folder, known, rows, gone, forgotten)
    return ImportedImages(
        folder=str(folder),
        matched=len(matched),
        changed=len(rows),
        gone=len(gone),
        unused_files=len(unused),
        some_unused=[str(path.relative_to(folder)) for path in unused[:UNUSED_NAMED]],
        photos_without=len(photo_ids.difference(known.keys() - gone, matched)),
    )


def store_images(
    store: Store,
    folder: Path,
    known: dict[str, dict[str, str]],
    rows: list[dict[str, str]],
    gone: set[str],
    forgotten: Erased,
) -> None:
    """`known` are the catalog's images by photo, `rows` the new or changed ones, and `gone` photos that lose theirs."""
    after = {key: row for key, row in known.items() if key not in gone} | {row["photo_id"]: row for row in rows}
    # No takedown could find the vectors of an image that no photo has any more.
    store.features.erase({row["digest"] for row in known.values()} - {row["digest"] for row in after.values()})
    store.catalog.observe_images(rows, str(folder), forgotten)
    store.catalog.drop_images(gone)
