"""Suggest: score new photos by what a run has learnt. Nothing is fitted, and nothing is stored."""

import logging
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config import FileSettings, Settings
from pipeline.errors import InputError, RunError
from pipeline.fusion.corpus import Corpus
from pipeline.fusion.facts import Names
from pipeline.fusion.keeping import Schooling, unpack_lore
from pipeline.fusion.lore import Lore
from pipeline.fusion.model import Model
from pipeline.fusion.newcomers import rank_new
from pipeline.importers.files import contents_of
from pipeline.material import Material
from pipeline.numbering import positions_in
from pipeline.quality.at_once import find_failures_at_once
from pipeline.quality.validation import validate
from pipeline.stages.ingest_folder import read_folder
from pipeline.stages.materials import StoredImages
from pipeline.stages.rank import items_named, suggestion_table
from pipeline.stages.run_graph import reader_with_graph
from pipeline.stages.running.planning import code_version
from pipeline.store.records import Manifest
from pipeline.store.runs import Run
from pipeline.store.schemas import PHOTOS
from pipeline.store.store import Store
from pipeline.store.streaming import among

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Suggested:
    run_id: str
    photos: pa.Table
    """Those that were scored, as they were read."""
    tags: pa.Table
    places: pa.Table


def suggest(store: Store, path: Path, run_id: str | None, settings: FileSettings) -> Suggested:
    manifest = store.manifest(run_id)
    run, new = store.run(manifest.run_id), _read(path, settings)
    model, names = _model(store, run, manifest)
    known = _photos_of(run, new["owner_id"].unique())
    if "places" not in model.judges and new["latitude"].null_count:
        log.warning("Warning: run %s had too few positions to learn from, so it suggests no places.", run.run_id)
    dated = new
    if model.lore.available.upload_dates:
        times = new["uploaded_at"].fill_null(datetime.now(UTC))
        dated = new.set_column(new.column_names.index("uploaded_at"), "uploaded_at", times)
    # A photo that the run has is scored as the file has it now.
    photos = pa.concat_tables([known.filter(~pc.field("photo_id").isin(new["photo_id"])), dated])
    photos = photos.sort_by([("owner_id", "ascending"), ("photo_id", "ascending")])
    ranking = rank_new(model, names, photos, np.flatnonzero(pc.is_in(photos["photo_id"], new["photo_id"])))
    tags, places = (
        suggestion_table(ranking, name, photos["photo_id"].take(getattr(ranking, name).photo_nums), items)
        for name, items in items_named(names.words.tags, names.places, run.read("clusters")).items()
    )
    withdrawn = pa.concat_tables(among(part, "photo_id", new["photo_id"]) for part in run.parts("withdrawn_positions"))
    places = places.filter(positions_in(places["photo_id"], withdrawn["photo_id"]) < 0)
    return Suggested(manifest.run_id, new, tags, places)


def _photos_of(run: Run, owners: pa.Array) -> pa.Table:
    """A run's photos are sorted by owner, so the parts that hold theirs are found by bisection."""
    loaders = [load for _, load in run.loaders("photos")]

    @cache
    def last_owner(at: int) -> str:
        # A takedown may have emptied the part.
        ids = loaders[at](["owner_id"])["owner_id"]
        return ids[-1].as_py() if ids else last_owner(at - 1) if at else ""

    wanted, but_last = set[int](), range(len(loaders) - 1)
    for owner in owners.to_pylist():
        first, last = (bisect(but_last, owner, key=last_owner) for bisect in (bisect_left, bisect_right))
        wanted.update(range(first, last + 1))
    return pa.concat_tables(among(loaders[at](PHOTOS.schema.names), "owner_id", owners) for at in sorted(wanted))


def _read(path: Path, settings: FileSettings) -> pa.Table:
    with contents_of(path) as contents:
        tables = [part.read(settings) for part in contents.parts]
    if not tables and contents.images and path.is_dir():
        tables = [read_folder(path, settings)]
    if len(tables) != 1 or tables[0].dataset is not PHOTOS:
        raise InputError(f"{path} is not one table or folder of photos. Name one.")
    validated = validate(tables[0], find=find_failures_at_once)
    if faults := validated.faults:
        first = faults[:1].to_pylist()[0]
        where = f"row {first['row']}" + (f" ({first['photo_id']})" if first["photo_id"] else "")
        log.warning(
            "Warning: bad rows or values left out: %s. The first is %s: %s", len(faults), where, first["reason"]
        )
    if not validated.observations:
        raise InputError(f"{path} has no photo that can be scored. Each needs a photo_id and an owner_id.")
    return validated.observations.select(PHOTOS.schema.names).cast(PHOTOS.schema)


def _model(store: Store, run: Run, manifest: Manifest) -> tuple[Model, Names]:
    if manifest.code_version != code_version():
        raise RunError(f"Run {run.run_id} was made by another version of tagatlas. Make a new one: `tagatlas run`.")
    schooling = Schooling.unpacked(kept, run.read("held_out")) if (kept := run.read("judges")) else None
    if not schooling or "tags" not in schooling.judges:
        raise RunError(
            f"Run {run.run_id} has no model for new photos. Only `fused` leaves one, on a catalog that is large "
            "enough to learn from. Add the photos with `tagatlas run PATH` instead."
        )
    settings = Settings(**manifest.settings)
    if all(packed := list(run.parts("lore"))):
        lore, names = unpack_lore(pa.concat_tables(packed), schooling.available)
    else:  # A takedown has erased it.
        corpus = Corpus.of(
            Material(reader_with_graph(run), StoredImages(store.files, run.read)), settings.fused.without
        )
        lore, names = Lore(schooling.available, corpus, is_for_keeps=False), corpus.facts.names
    return Model(lore, schooling.judges, settings), names
