"""Import: read and validate files, then add them to the catalog."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config import FileSettings
from pipeline.errors import InputError
from pipeline.importers.images import FLICKR_NAME
from pipeline.stages.ingest_images import ingest_images
from pipeline.stages.running.progress import Track
from pipeline.stages.upkeep.sweeping import minding_takedowns
from pipeline.store.catalog import CRAWLED_ONLY, WITHDRAWN
from pipeline.store.records import Import
from pipeline.store.schemas import PHOTOS
from pipeline.store.store import Store
from pipeline.store.takedowns import Erased

if TYPE_CHECKING:
    from pipeline.importers.files import Part
    from pipeline.importers.sources import Source

log = logging.getLogger(__name__)


class Imported(Import):
    is_new: bool
    """False if the catalog already had this content, read the same way."""


@dataclass
class Arrivals:
    """Tables that are read and judged, but not yet stored."""

    store: Store
    settings: FileSettings
    known: dict[str, Import]
    seen: list[tuple[str, str, bool]] = field(default_factory=list)
    """Each table's digest and name, and whether it is new."""
    pending: dict[str, tuple[pa.Table, pa.Table]] = field(default_factory=dict)
    """By digest, the observations and the faults."""

    def read(self, part: "Part") -> None:
        from pipeline.quality.validation import validate

        read_with, earlier = self.settings.model_dump_json(), self.known.get(part.digest)
        if is_new := not earlier or earlier.read_with != read_with:
            parsed = part.read(self.settings)
            # Content that was seen before keeps its age, and so undoes no later edit.
            observed_at = self.store.catalog.first_observed(part.digest) or datetime.now(UTC)
            validated = validate(parsed, observed_at)
            observations = validated.observations
            if (sources := parsed.remarks.crawl_source).null_count < len(sources):
                rows = pc.index_in(observations["photo_id"], parsed.columns["photo_id"].values)
                observations = observations.append_column("source", sources.take(rows))
            self.pending[part.digest] = observations, validated.faults
            self.known[part.digest] = Import(
                import_id=part.digest,
                source=part.name,
                dataset=validated.dataset.name,
                observed_at=observed_at,
                read_with=read_with,
                counts=validated.counts,
                checks=validated.checks,
                ignored_columns=list(parsed.ignored_columns),
                private_photos=int(parsed.remarks.is_private.sum()),
                private_positions=parsed.private_positions,
            )
        self.seen.append((part.digest, part.name, is_new))

    def add_to_catalog(self) -> list[Imported]:
        for digest, (observations, faults) in self.pending.items():
            self.store.create()
            record = self.known[digest]
            with minding_takedowns(self.store) as forgotten:
                if "source" in observations.column_names:
                    observations, purged = _as_crawled(self.store, observations, record.source)
                    forgotten = forgotten.with_photos(purged)
                if record.dataset == PHOTOS.name:
                    _warn_of_adoption(self.store, observations)
                self.known[digest] = self.store.catalog.add(record, observations, faults, forgotten)
        return [Imported(**dict(self.known[key]) | {"source": name}, is_new=is_new) for key, name, is_new in self.seen]


def ingest(store: Store, sources: Mapping[str, Path], settings: FileSettings, track: Track) -> list[Imported]:
    """Every table is read before any is stored, so that one unreadable file leaves the store as it was."""
    # Not at the top: they take longer to import than most commands take to run.
    from pipeline.importers.files import contents_of
    from pipeline.quality.columns import NoDatasetError

    arrivals = Arrivals(store, settings, {record.import_id: record for record in store.catalog.imports()})
    only_images: dict[Path, list[Source]] = {}
    for path in track(iter(sources.values()), len(sources), "reading files"):
        with contents_of(path) as contents:
            passed_over = []
            for part in contents.parts:
                try:
                    arrivals.read(part)
                except NoDatasetError as error:
                    passed_over.append(error)
        if len(passed_over) < len(contents.parts):
            for refusal in passed_over:
                log.warning("Warning: passed over: %s", refusal)
            if contents.images:
                _note_unused_images(path, len(contents.images))
        elif contents.images:
            only_images[path] = contents.images
        else:
            nothing = InputError(f"{path} holds no tables and no photos. Name a folder or archive that does.")
            raise next(iter(passed_over), nothing)
    imported = arrivals.add_to_catalog()
    # A refusal must come before any folder is stored.
    steps = [_image_step(store, *item, settings, track, bool(imported)) for item in only_images.items()]
    return imported + [each for step in steps if (each := step())]


def _image_step(
    store: Store, path: Path, images: "list[Source]", settings: FileSettings, track: Track, has_tables: bool
) -> Callable[[], Imported | None]:
    """As new photos, an account export's images would be there twice, and the private ones would be there too."""
    from pipeline.stages.ingest_folder import ingest_folder

    named = [name for image in images if (name := FLICKR_NAME.fullmatch(image.within.stem))]
    named = named if 2 * len(named) > len(images) else []
    if not path.is_dir():
        refusal = f"{path} holds only images. Unpack it, and import the folder."
    elif named and _has_any(store, [each for name in named for each in name.groups() if each]):
        return partial(_match_downloads, store, path, track)
    elif any(name["exported"] for name in named) and not settings.private:
        refusal = (
            f"{path} holds an account export's images, which may be private. Import the export's JSON files first, "
            "or set files.private to take all the images as new photos."
        )
    else:
        return partial(ingest_folder, store, path, settings, track)
    if not has_tables:
        raise InputError(refusal)
    return partial(_note_unused_images, path, len(images))


def _match_downloads(store: Store, folder: Path, track: Track) -> None:
    found = ingest_images(store, folder, track)
    log.warning("%s holds Flickr's files of photos in the catalog: %s matched.", folder, f"{found.matched:,}")


def _has_any(store: Store, photo_ids: list[str]) -> bool:
    stored = store.catalog.select(PHOTOS, ["photo_id"], "true")["photo_id"]
    return bool(pc.any(pc.is_in(stored, pa.array(photo_ids))).as_py())


def _note_unused_images(path: Path, count: int) -> None:
    cure = "give that folder to --images" if path.is_dir() else "unpack it, and give the folder to --images"
    log.warning("The %s images in %s are not imported as photos. To use their pixels, %s.", f"{count:,}", path, cure)


def _as_crawled(store: Store, photos: pa.Table, source: str) -> tuple[pa.Table, list[str]]:
    """Rows from an export of a crawl are still Flickr's: they keep their turn in the re-check, and undo none of it.

    Also returns those that a re-check has purged.
    """
    ids, is_crawled = photos["photo_id"], photos["source"].is_valid()
    stored = store.catalog.select(PHOTOS, ["photo_id", "observed_at"], "true")
    seen_at = stored["observed_at"].take(pc.index_in(ids, stored["photo_id"]))
    withdrawn = store.catalog.select(PHOTOS, ["photo_id"], WITHDRAWN)["photo_id"]
    is_withdrawn = pc.and_(is_crawled, pc.is_in(ids, withdrawn))
    changed = {
        "source": photos["source"].fill_null(source),
        "is_crawled": is_crawled,
        "is_imported": pc.invert(is_crawled),
        "observed_at": pc.if_else(is_crawled, pc.coalesce(seen_at, photos["observed_at"]), photos["observed_at"]),
        "position_observed_at": pc.if_else(is_withdrawn, None, photos["position_observed_at"]),
    }
    erased = Erased.of(store.takedowns.requests()).photo_ids
    purged = [each for each in ids.filter(pc.and_(is_crawled, seen_at.is_null())).to_pylist() if each in erased]
    return pa.table(dict(zip(photos.column_names, photos.columns, strict=True)) | changed), purged


def _warn_of_adoption(store: Store, photos: pa.Table) -> None:
    own = photos.filter(photos["is_imported"]) if "is_imported" in photos.column_names else photos
    crawled = store.catalog.select(PHOTOS, ["photo_id"], CRAWLED_ONLY)["photo_id"]
    if crawled and (count := len(crawled.filter(pc.is_in(crawled, own["photo_id"])))):
        log.warning("Warning: %s crawled photos now count as imported: no re-check purges them.", f"{count:,}")
