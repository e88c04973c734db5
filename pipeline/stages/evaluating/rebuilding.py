"""A run's stages, computed in memory from photos that an evaluation has chosen or altered."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.material import Material
from pipeline.methods import fitter, pixel_needs
from pipeline.ranking import Ranker, Ranking
from pipeline.stages import features, incidence, neighbours, places, tags
from pipeline.stages.materials import StoredImages
from pipeline.stages.rank import items_of, suggestion_table
from pipeline.stages.running.context import MemoryContext
from pipeline.stages.select import select
from pipeline.store.schemas import OWNERS

Tables = dict[str, pa.Table]


def with_photos(selected: MemoryContext, photos: pa.Table) -> MemoryContext:
    """As after `select`, had these been the photos. Ties to photos and owners that are gone go too."""
    settings = selected.settings.selection.model_copy(update={"min_views": 0, "min_uploads": 0})
    tables = select(selected.tables | {"photos": photos}, OWNERS.schema.empty_table(), settings)
    files = selected.read("image_files")
    tables["image_files"] = files.filter(pc.is_in(files["photo_id"], photos["photo_id"]))
    return replace(selected, tables=tables)


def rebuilt(selected: MemoryContext, methods: Sequence[str]) -> Iterator[tuple[MemoryContext, Material]]:
    """What each method would learn from in a run of its own. They differ only in the vectors that they need."""
    shared = replace(selected, tables=dict(selected.tables))
    tags.compute(shared)
    places.compute(shared)
    needs = None
    for method in methods:
        context = replace(shared, settings=shared.settings.overridden(run={"method": method}))
        if needs != (needs := pixel_needs(context.settings)):
            features.compute(context)
        if "edges" not in context.tables:
            neighbours.compute(context)
            incidence.compute(context)
        yield context, Material(context.read, StoredImages(context.caller.files, context.read))


def suggest(context: MemoryContext, material: Material, photo_ids: pa.ChunkedArray) -> Tables:
    """Fit the context's method, and give its `tags` and `places` for these photos."""
    workers, method = context.workers, context.settings.run.method
    ranker = fitter(method)(material, context.settings, workers)
    photos = np.unique(pc.index_in(photo_ids, material.graph.names("photo")).to_numpy()).astype(np.int64)
    parts = [photos[rows] for rows in workers.split(len(photos), ranker.most_per_part)]
    ranked = [as_tables(each, material) for each in workers.map(_rank, parts, ranker, label=f"ranking by {method}")]
    return {name: pa.concat_tables([part[name] for part in ranked]) for name in ("tags", "places")}


def as_tables(ranking: Ranking, material: Material) -> Tables:
    photo_ids = material.graph.names("photo")
    return {
        name: suggestion_table(ranking, name, photo_ids.take(getattr(ranking, name).photo_nums), items)
        for name, items in items_of(material).items()
    }


def _rank(photos: np.ndarray, ranker: Ranker) -> Ranking:
    return ranker.rank(photos)
