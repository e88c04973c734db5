"""Places: clusters of positions, with their names."""

import numpy as np
import pyarrow as pa

from pipeline.places.clustering import cluster_places
from pipeline.places.description import describe_places
from pipeline.stages.running.context import Context, StageCounts
from pipeline.witnesses import WITNESS_COLUMNS, witnesses


def compute(context: Context) -> StageCounts:
    photos = context.read("photos", [*WITNESS_COLUMNS, "latitude", "longitude"])
    witness_nums, photos = witnesses(photos), photos.drop_columns("tags")
    latitudes, longitudes = photos["latitude"].to_numpy(), photos["longitude"].to_numpy()
    labels = cluster_places(latitudes, longitudes, context.settings.places, context.workers)
    cleaned = photos.append_column("tags", context.read("photo_tags", ["tags"])["tags"])
    clusters = describe_places(cleaned, labels, witness_nums)
    place_ids = clusters["place_id"].take(pa.array(labels, mask=labels < 0))
    context.write("clusters", clusters)
    # `photo_num` names the part that holds a photo's suggestions, even after a takedown has removed rows.
    numbered = {"photo_id": photos["photo_id"], "photo_num": np.arange(len(photos))}
    context.write("photo_places", pa.table(numbered | {"place_id": place_ids}))
    return {"places": len(clusters), "placed_photos": len(photos) - place_ids.null_count}
