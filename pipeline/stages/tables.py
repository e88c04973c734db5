"""The public tables, and where each comes from."""

from collections.abc import Iterator

import pyarrow as pa

from pipeline.errors import InputError
from pipeline.exports.filters import PHOTO_COLUMNS, Filters, of_photos
from pipeline.hypergraph.graph import Hypergraph
from pipeline.store.records import Manifest
from pipeline.store.schemas import OWNERS, PHOTOS
from pipeline.store.store import Store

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
    parts = map(filters.suggestions, _all_parts(store, name, run_id))
    if not filters.chooses_photos:
        return parts
    photos = store.run(run_id).read("photos", PHOTO_COLUMNS) if run_id else store.catalog.read(PHOTOS)
    return of_photos(parts, filters.photo_ids(photos))


def has_probabilities(manifest: Manifest, name: str) -> bool:
    return manifest.stages["rank"].counts.get(f"{name}_without_probability") == 0


def why_no_probabilities(manifest: Manifest, name: str) -> str:
    return (
        f"The {name} of run {manifest.run_id} have no probabilities. Only `fused` gives them, on a catalog "
        "that is large enough to learn from."
    )


def _all_parts(store: Store, name: str, run_id: str | None) -> Iterator[pa.Table]:
    if name == "quarantine":
        until = None if run_id is None else store.manifest(run_id).started_at
        return iter([store.catalog.quarantine(store.catalog.imports(until=until))])
    if name == "takedowns":
        return iter([store.takedowns.table.read().sort_by([("requested_at", "ascending"), ("id", "ascending")])])
    if name == "owners":
        return iter([store.catalog.read(OWNERS, extra=["observed_at"]).sort_by("owner_id")])
    if name == "photos" and run_id is None:
        return iter([store.catalog.read(PHOTOS, extra=["owner_name", "source"]).sort_by("photo_id")])
    run = store.run(store.manifest(run_id).run_id)
    if name == "incidence":
        return iter([Hypergraph.read(run.read).incidence_table()])
    return run.parts(name)
