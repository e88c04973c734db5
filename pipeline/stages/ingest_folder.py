"""Import of a plain folder of photos, by what their files and sidecars say."""

import logging
import os
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config import FileSettings
from pipeline.errors import InputError
from pipeline.importers.images import file_row
from pipeline.importers.photo_folder import FOLDER_ID, assign_ids
from pipeline.quality.cells.text import matches
from pipeline.quality.parsed import Damage, Origin, Parsed
from pipeline.quality.validation import Validated, validate
from pipeline.stages.ingest import Imported
from pipeline.stages.ingest_images import store_images
from pipeline.stages.running.progress import Track
from pipeline.stages.upkeep.sweeping import minding_takedowns
from pipeline.store.records import Check, Import
from pipeline.store.schemas import FAULTS, IMAGES, PHOTOS
from pipeline.store.store import Store
from pipeline.store.takedowns import Erased
from pipeline.xmp.facts import Facts
from pipeline.xmp.reading import read_shot
from pipeline.xmp.shots import Shot, find_shots, printable

STATED = ("title", "tags", "taken_at", "latitude", "longitude")
ROWS = pa.schema(PHOTOS.schema.field(name) for name in ("photo_id", "owner_id", *STATED))

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Photo:
    file: dict[str, str]
    facts: Facts
    problem: Damage | None
    is_refused: bool


def ingest_folder(store: Store, folder: Path, settings: FileSettings, track: Track) -> Imported:
    """Only photos that say something else than last time are observed, so an unchanged file undoes no later edit."""
    folder, now = folder.resolve(), datetime.now(UTC)
    if printable(folder) != str(folder):
        raise InputError(f"The path {printable(folder)} is not UTF-8. Rename the folder.")
    if not (shots := list(find_shots(folder))):
        raise InputError(f"{folder} holds no photos. Name a folder of JPEG, HEIC, RAW or other image files.")
    known = {row["photo_id"]: row for row in store.catalog.gather(IMAGES, IMAGES.schema.names, _of_folders).to_pylist()}
    at_path = {row["path"]: row for row in known.values()}
    read = [_read(shot, at_path.get(str(shot.files[0]))) for shot in track(iter(shots), len(shots), "reading photos")]
    photos = dict(zip(assign_ids(shots, [photo.file["digest"] for photo in read], known), read, strict=True))
    validated = _with_unread_parts(validate(_parsed(photos, known, settings, folder), now), list(photos.items()))

    # A stamp also tells what the photo said.
    rows = {key: {"photo_id": key, **photos[key].file} for key in validated.observations["photo_id"].to_pylist()}
    for key, row in rows.items():
        row["stamp"] += f" {_digest_of_facts(photos[key], settings.owner)}"
    changed = [key for key, row in rows.items() if key not in known or _said(row) != _said(known[key])]
    observations = validated.observations.filter(pc.field("photo_id").isin(pa.array(changed, pa.string())))
    gone = {key for key, row in known.items() if key not in photos and Path(row["path"]).is_relative_to(folder)}

    import_id = sha256(b"folder:" + os.fsencode(folder)).hexdigest()
    earlier = next((record for record in store.catalog.imports() if record.import_id == import_id), None)
    store.create()
    with minding_takedowns(store) as forgotten:
        # A forgotten photo must not come back under the id of another folder.
        erased = Erased.of(store.takedowns.requests()).image_digests
        forgotten = forgotten.with_photos(key for key in rows if key not in known and rows[key]["digest"] in erased)
        allowed = forgotten.removed_from(validated.observations)["photo_id"].to_pylist()
        files = [rows[key] for key in allowed if rows[key] != known.get(key)]
        if earlier and not (files or gone) and earlier.counts == validated.counts:
            return Imported(**dict(earlier), is_new=False)
        record = Import(
            import_id=import_id,
            source=str(folder),
            dataset=PHOTOS.name,
            observed_at=now,
            counts=validated.counts,
            checks=validated.checks,
        )
        record = store.catalog.add(record, observations, validated.faults, forgotten)
        store_images(store, folder, known, files, gone, forgotten)
    if gone:
        log.warning("Warning: %s photos have left %s. They stay in the catalog, with no image.", len(gone), folder)
    return Imported(**dict(record), is_new=True)


def read_folder(folder: Path, settings: FileSettings) -> Parsed:
    """Without a store. A photo's id is its path in the folder."""
    photos = {printable(shot.files[0].relative_to(folder)): _read(shot, None) for shot in find_shots(folder)}
    return _parsed(photos, (), settings, folder)


def _of_folders(images: pa.Table) -> pa.Table:
    return images.filter(pc.and_(images["path"].is_valid(), matches(images["photo_id"], FOLDER_ID.pattern)))


def _read(shot: Shot, before: dict[str, str] | None) -> Photo:
    path, reading = shot.files[0], read_shot(shot)
    problems = [Damage(cause, printable(path)) for path, cause in reading.problems.items()]
    if is_misnamed := printable(path) != str(path):
        problems = [Damage("The file's path is not UTF-8. Rename it.", printable(path))]
    problem = next(iter(problems), None)
    return Photo(file_row(path, before), reading.facts, problem, is_misnamed or not reading.images)


def _parsed(photos: dict[str, Photo], known: Container[str], settings: FileSettings, folder: Path) -> Parsed:
    rows = [
        (key, settings.owner, facts.title, facts.tags, facts.taken_at, *(facts.position or (None, None)))
        for key, facts in ((key, photo.facts) for key, photo in photos.items())
    ]
    # What a damaged file said before is worth more than what can be read of it now.
    is_unsure = np.array([bool(photo.problem) and key in known for key, photo in photos.items()])
    damage = {index: photo.problem for index, photo in enumerate(photos.values()) if photo.is_refused and photo.problem}
    origin = Origin(name=str(folder), row_word="photo", damage=damage, absent=dict.fromkeys(STATED, is_unsure))
    table = pa.table(list(zip(*rows, strict=True)), schema=ROWS)
    return Parsed.from_table(table, FileSettings(), origin)


def _with_unread_parts(validated: Validated[pa.Table], photos: Sequence[tuple[str, Photo]]) -> Validated[pa.Table]:
    """A damaged sidecar or block of metadata costs its values, and not the photo."""
    faults = [
        {"row": row, "photo_id": key, "reason": photo.problem.reason, "dropped": "value", "value": photo.problem.text}
        for row, (key, photo) in enumerate(photos, 1)
        if photo.problem and not photo.is_refused
    ]
    counts, sentence = validated.counts, "A photo's metadata and sidecars can be read."
    check = Check(name="metadata_readable", expectation=sentence, checked=counts.kept, failed=len(faults))
    return replace(
        validated,
        faults=pa.concat_tables([validated.faults, pa.Table.from_pylist(faults, FAULTS)]).sort_by("row"),
        checks=[*validated.checks, check],
        counts=counts.model_copy(update={"dropped_values": counts.dropped_values + len(faults)}),
    )


def _digest_of_facts(photo: Photo, owner: str) -> str:
    said = (owner, photo.facts.tags, photo.facts.title, photo.facts.taken_at, photo.facts.position, bool(photo.problem))
    return sha256(repr(said).encode()).hexdigest()[:16]


def _said(row: dict[str, str]) -> str:
    return row["stamp"].partition(" ")[2]
