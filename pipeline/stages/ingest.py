"""Import: read and validate files, then add them to the catalog."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from pipeline.config import FileSettings
from pipeline.errors import InputError
from pipeline.importers.images import FLICKR_NAME
from pipeline.stages.ingest_crawled import as_crawled, warn_of_adoption
from pipeline.stages.ingest_images import ingest_images
from pipeline.stages.running.progress import Track
from pipeline.stages.upkeep.sweeping import minding_takedowns
from pipeline.store.records import Import
from pipeline.store.schemas import PHOTOS
from pipeline.store.spool import Shelf, Spool
from pipeline.store.store import Store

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
    spool: Spool
    known: dict[str, Import]
    seen: list[tuple[str, str, bool]] = field(default_factory=list)
    """Each table's digest and name, and whether it is new."""
    pending: dict[str, tuple[Shelf[pa.Table], Shelf[pa.Table]]] = field(default_factory=dict)
    """By digest, the observations and the faults."""

    def read(self, part: "Part") -> None:
        from pipeline.quality.validation import validate_chunks

        read_with, earlier = self.settings.model_dump_json(), self.known.get(part.digest)
        if is_new := not earlier or earlier.read_with != read_with:
            with Spool() as for_now:
                chunks = part.read_in_chunks(self.settings, for_now)
                # Content that was seen before keeps its age, and so undoes no later edit.
                observed_at = self.store.catalog.first_observed(part.digest) or datetime.now(UTC)
                validated = validate_chunks(chunks, observed_at, self.spool)
                self.pending[part.digest] = validated.observations, validated.faults
                self.known[part.digest] = Import(
                    import_id=part.digest,
                    source=part.name,
                    dataset=validated.dataset.name,
                    observed_at=observed_at,
                    read_with=read_with,
                    counts=validated.counts,
                    checks=validated.checks,
                    ignored_columns=list(next(iter(chunks)).ignored_columns),
                    private_photos=sum(int(parsed.remarks.is_private.sum()) for parsed in chunks),
                    private_positions=sum(parsed.private_positions for parsed in chunks),
                )
        self.seen.append((part.digest, part.name, is_new))

    def add_to_catalog(self) -> list[Imported]:
        for digest, (observations, faults) in self.pending.items():
            self.store.create()
            record = self.known[digest]
            with minding_takedowns(self.store) as forgotten:
                if any("crawl_source" in chunk.column_names for chunk in observations):
                    observations, purged = as_crawled(self.store, observations, record.source)
                    forgotten = forgotten.with_photos(purged)
                if record.dataset == PHOTOS.name:
                    warn_of_adoption(self.store, observations)
                self.known[digest] = self.store.catalog.add(record, observations, faults, forgotten)
        return [Imported(**dict(self.known[key]) | {"source": name}, is_new=is_new) for key, name, is_new in self.seen]


def ingest(store: Store, sources: Mapping[str, Path], settings: FileSettings, track: Track) -> list[Imported]:
    """Every table is read before any is stored, so that one unreadable file leaves the store as it was."""
    with Spool() as spool:
        arrivals = Arrivals(store, settings, spool, {record.import_id: record for record in store.catalog.imports()})
        only_images = _read_all(arrivals, sources, track)
        imported = arrivals.add_to_catalog()
    # A refusal must come before any folder is stored.
    steps = [_image_step(store, *item, settings, track, bool(imported)) for item in only_images.items()]
    return imported + [each for step in steps if (each := step())]


def _read_all(arrivals: Arrivals, sources: Mapping[str, Path], track: Track) -> "dict[Path, list[Source]]":
    """Returns the sources that hold images and no tables."""
    # Not at the top: they take longer to import than most commands take to run.
    from pipeline.importers.files import contents_of
    from pipeline.quality.columns import NoDatasetError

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
    return only_images


def _image_step(
    store: Store, path: Path, images: "list[Source]", settings: FileSettings, track: Track, has_tables: bool
) -> Callable[[], Imported | None]:
    """As new photos, an account export's images would be there twice, and the private ones would be there too."""
    from pipeline.stages.ingest_folder import ingest_folder

    named = [name for image in images if (name := FLICKR_NAME.fullmatch(image.within.stem))]
    named = named if 2 * len(named) > len(images) else []
    ids = [each for name in named for each in name.groups() if each]
    if not path.is_dir():
        refusal = f"{path} holds only images. Unpack it, and import the folder."
    elif ids and store.catalog.rows_of(PHOTOS, ["photo_id"], ids):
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


def _note_unused_images(path: Path, count: int) -> None:
    cure = "give that folder to --images" if path.is_dir() else "unpack it, and give the folder to --images"
    log.warning("The %s images in %s are not imported as photos. To use their pixels, %s.", f"{count:,}", path, cure)
