"""Select: the photos, owners and groups that a run is about."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config import SelectionSettings
from pipeline.errors import RunError
from pipeline.stages.running.context import Context, StageCounts
from pipeline.store.catalog import WITHDRAWN
from pipeline.store.schemas import DATASETS, IMAGES, OWNERS, PHOTOS, Dataset
from pipeline.store.store import Store
from pipeline.store.takedowns import Erased
from pipeline.witnesses import rows_by_owner


def compute(context: Context) -> StageCounts:
    # A takedown may still be on its way through the catalog.
    forgotten = context.caller.ask(_forgotten)

    def read(dataset: Dataset, columns: Sequence[str] = (), where: str | None = None) -> pa.Table:
        version = context.catalog_versions[dataset.name]
        parts = context.caller.stream(_parts, dataset, columns or dataset.schema.names, where, version)
        return forgotten.removed_from(pa.concat_tables(parts))

    catalog = {name: read(dataset) for name, dataset in DATASETS.items() if dataset is not PHOTOS}
    catalog = {"photos": read(PHOTOS, [*PHOTOS.schema.names, "source"]), **catalog}
    selected = select(catalog, read(OWNERS), context.settings.selection)
    if not selected["photos"]:
        raise RunError(
            f"The selection leaves none of the {len(catalog['photos']):,} photos. "
            "Lower selection.min_views or selection.min_uploads."
        )
    counts: StageCounts = {}
    for name, rows in selected.items():
        order = [(column, "ascending") for column in DATASETS[name].key]
        # Later stages know a photo by its row, and an owner's photos share most of their work.
        context.write(name, rows.take(rows_by_owner(rows)) if name == "photos" else rows.sort_by(order))
        counts |= {f"catalog_{name}": len(catalog[name]), name: len(rows)}
    withdrawn = read(PHOTOS, ["photo_id"], WITHDRAWN)
    for name, rows in {"withdrawn_positions": withdrawn, "image_files": read(IMAGES).drop_columns("stamp")}.items():
        rows = _among(rows, selected["photos"]["photo_id"], "photo_id").sort_by("photo_id")
        context.write(name, rows)
        counts[name] = len(rows)
    counts["owners"] = len(pc.unique(selected["photos"]["owner_id"]))
    counts["groups"] = len(pc.unique(selected["memberships"]["group_id"]))
    return counts


def _forgotten(store: Store) -> Erased:
    return store.takedowns.forgotten()


def _parts(
    store: Store, dataset: Dataset, columns: Sequence[str], where: str | None, version: int
) -> Iterator[pa.Table]:
    return store.catalog.parts(dataset, columns, where, version)


def select(catalog: dict[str, pa.Table], profiles: pa.Table, settings: SelectionSettings) -> dict[str, pa.Table]:
    photos = select_photos(catalog["photos"], profiles, settings)
    owners = pc.unique(photos["owner_id"])
    memberships = _among(catalog["memberships"], owners, "owner_id")
    return {
        "photos": photos,
        "contacts": _among(catalog["contacts"], owners, "owner_id", "contact_id"),
        "memberships": _among(memberships, _frequent(memberships["group_id"], settings.min_group_owners), "group_id"),
        "similarities": _among(catalog["similarities"], photos["photo_id"], "photo_id", "neighbour_id"),
    }


def select_photos(photos: pa.Table, profiles: pa.Table, settings: SelectionSettings) -> pa.Table:
    """An owner's uploads are Flickr's count, or their photos here before the cut by views if those are more."""
    on_flickr = profiles.filter(pc.field("uploads") >= settings.min_uploads)["owner_id"].combine_chunks()
    owners = pa.concat_arrays([on_flickr, _frequent(photos["owner_id"], settings.min_uploads)])
    is_seen = pc.greater_equal(photos["views"].fill_null(0), settings.min_views)
    is_selected = pc.and_(pc.is_in(photos["owner_id"], owners), is_seen)
    # Arrow would copy them even so.
    return photos if pc.all(is_selected).as_py() else photos.filter(is_selected)


def _frequent(values: pa.ChunkedArray, least: int) -> pa.Array:
    tally = values.value_counts()
    return tally.field("values").filter(pc.greater_equal(tally.field("counts"), least))


def _among(table: pa.Table, allowed: pa.Array, *columns: str) -> pa.Table:
    # Arrow would hash all that is allowed, even for an empty table.
    for column in columns if table else ():
        table = table.filter(pc.is_in(table[column], allowed))
    return table
