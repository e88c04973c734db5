"""The public tables, and where each comes from."""

from collections.abc import Iterator

import pyarrow as pa

from pipeline.errors import InputError
from pipeline.exports.filters import PHOTO_COLUMNS, Filters, of_photos
from pipeline.stages.run_graph import incidence_parts
from pipeline.store.catalog import FAULT_ORDER
from pipeline.store.delta import retry_lost_race
from pipeline.store.records import Manifest
from pipeline.store.runs import Run
from pipeline.store.schemas import OWNERS, PHOTOS
from pipeline.store.store import Store
from pipeline.store.streaming import sorted_parts

TABLES = (
    "photos",
    "owners",
    "tags",
    "places",
    "vocabulary",
    "clusters",
    "images",
    "incidence",
    "quarantine",
    "takedowns",
)
SUGGESTIONS = ("tags", "places")
BY_PHOTO = ("photos", *SUGGESTIONS, "images")


def table_parts(store: Store, name: str, run_id: str | None, filters: Filters) -> Iterator[pa.Table]:
    """Without `run_id`, `photos` and `quarantine` are the catalog as it is now. So are the two that no run has."""
    if name not in TABLES:
        raise InputError(f"There is no table {name!r}. The tables are {', '.join(TABLES)}.")
    if filters.chooses_suggestions and name not in SUGGESTIONS:
        raise InputError("--min-probability and --top are for the tables tags and places.")
    if filters.chooses_photos and name not in BY_PHOTO:
        raise InputError(f"--owner, --from and --to are for the tables {', '.join(BY_PHOTO)}.")
    if name in BY_PHOTO and (name != "photos" or run_id):
        # One run throughout, even if another is published meanwhile.
        manifest = store.manifest(run_id)
        run_id = manifest.run_id
        if filters.min_probability is not None and not has_probabilities(manifest, name):
            raise InputError(f"{why_no_probabilities(manifest, name)} Leave out --min-probability.")
        if filters.chooses_photos:
            return map(filters.suggestions, _chosen_parts(store.run(run_id), name, filters))
    return map(filters.suggestions, _all_parts(store, name, run_id, filters))


def chosen_photo_ids(run: Run, filters: Filters) -> Iterator[tuple[range, pa.ChunkedArray]]:
    """For each part of the run's photos, the rows that it was written for and the ids that the filters choose."""
    filters.refuse_unknown_owners(run.parts("photos", ["owner_id"]))
    return ((rows, filters.photos(load(PHOTO_COLUMNS))["photo_id"]) for rows, load in run.loaders("photos"))


def has_probabilities(manifest: Manifest, name: str) -> bool:
    return manifest.stages["rank"].counts.get(f"{name}_without_probability") == 0


def why_no_probabilities(manifest: Manifest, name: str) -> str:
    return (
        f"The {name} of run {manifest.run_id} have no probabilities. Only `fused` gives them, on a catalog "
        "that is large enough to learn from."
    )


def _chosen_parts(run: Run, name: str, filters: Filters) -> Iterator[pa.Table]:
    """A table's parts are named for their photos, so only those beside a chosen photo are read."""
    chosen, loaders = chosen_photo_ids(run, filters), run.loaders(name)
    yield next(run.parts(name))[:0]  # Its columns, even if no photo is chosen.
    for photos, ids in chosen:
        beside = (load(None) for rows, load in loaders if rows.start < photos.stop and photos.start < rows.stop)
        yield from of_photos(beside, set(ids.to_pylist())) if ids else ()


@retry_lost_race
def _all_parts(store: Store, name: str, run_id: str | None, filters: Filters) -> Iterator[pa.Table]:
    catalog = store.catalog
    if name == "quarantine":
        until = None if run_id is None else store.manifest(run_id).started_at
        return sorted_parts(store.catalog.faults(catalog.imports(until=until)), *FAULT_ORDER)
    if name == "takedowns":
        return iter([store.takedowns.table.read().sort_by([("requested_at", "ascending"), ("id", "ascending")])])
    if name == "owners":
        return sorted_parts(catalog.parts(OWNERS, [*OWNERS.schema.names, "observed_at"]), "owner_id")
    if name == "photos" and run_id is None:
        filters.refuse_unknown_owners(catalog.parts(PHOTOS, ["owner_id"]))
        parts = catalog.parts(PHOTOS, [*PHOTOS.schema.names, "owner_name", "source"])
        return sorted_parts(map(filters.photos, parts), "photo_id")
    run = store.run(store.manifest(run_id).run_id)
    return incidence_parts(run) if name == "incidence" else run.parts(name)
