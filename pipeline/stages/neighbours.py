"""Neighbours: pairs of photos that look alike, for the hypergraph's similarity edges."""

import numpy as np
import pyarrow as pa

from pipeline.config import SimilaritySettings
from pipeline.parallel import Workers
from pipeline.stages.materials import StoredImages
from pipeline.stages.running.context import Context, StageCounts
from pipeline.store.schemas import SIMILARITIES


def compute(context: Context) -> StageCounts:
    images, settings = StoredImages(context.caller.files, context.read), context.settings.similarity
    pairs = SIMILARITIES.schema.empty_table()
    if len(images.photo_ids) > 1 and settings.source != "off":
        rows, neighbours, similarities = _pairs(images, settings, context.workers)
        ids = images.photo_ids
        pairs = pa.table([ids.take(rows), ids.take(neighbours), similarities.astype(float)], schema=pairs.schema)
    context.write("visual_similarities", pairs)
    return {"pairs": len(pairs)}


def _pairs(images: StoredImages, settings: SimilaritySettings, workers: Workers) -> tuple[np.ndarray, ...]:
    # Not at the top: most catalogs have no images.
    from pipeline.neighbours.pairs import similar_pairs
    from pipeline.vision.matching import matched_pairs

    if settings.source == "backbone":
        return similar_pairs(images.vectors("whole"), settings.neighbours, workers)
    gist, descriptors = (images.vectors("whole", role) for role in ("gist", "sift"))
    return matched_pairs(gist, descriptors, settings.candidates, settings.neighbours, workers)
