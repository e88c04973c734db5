"""Import of images: note where each photo's file is, and what it holds. The files stay where they are."""

from pathlib import Path

import pyarrow as pa

from pipeline.importers.images import file_row, image_files, match_images, possible_ids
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
    files = image_files(folder := folder.resolve())
    named = store.catalog.rows_of(PHOTOS, ["photo_id"], (name for path in files for name in possible_ids(folder, path)))
    matched = match_images(folder, files, set(named["photo_id"].to_pylist()))

    def concerned(images: pa.Table) -> pa.Table:
        rows = zip(images["photo_id"].to_pylist(), images["path"].fill_null("").to_pylist(), strict=True)
        return images.filter(pa.array((key in matched or path.startswith(start) for key, path in rows), pa.bool_()))

    start = str(folder)
    known = {row["photo_id"]: row for row in store.catalog.gather(IMAGES, IMAGES.schema.names, concerned).to_pylist()}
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
        photos_without=store.catalog.count_among(PHOTOS, store.catalog.imageless()),
    )


def store_images(
    store: Store,
    folder: Path,
    known: dict[str, dict[str, str]],
    rows: list[dict[str, str]],
    gone: set[str],
    forgotten: Erased,
) -> None:
    """`rows` are the new or changed images, `gone` photos that lose theirs, and `known` has what either had before."""
    replaced = gone | {row["photo_id"] for row in rows}
    # No takedown could find the vectors of an image that no photo has any more.
    if lost := {known[key]["digest"] for key in replaced & known.keys()} - {row["digest"] for row in rows}:
        holders = store.catalog.rows_of(IMAGES, ["digest", "photo_id"], lost).to_pylist()
        store.features.erase(lost - {row["digest"] for row in holders if row["photo_id"] not in replaced})
    store.catalog.observe_images(rows, str(folder), forgotten)
    store.catalog.drop_images(gone)
