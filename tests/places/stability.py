"""How many places keep their id when a catalog changes."""

import numpy as np
import pyarrow as pa

from pipeline.config import PlaceSettings
from pipeline.parallel import Workers
from pipeline.places.clustering import cluster_places
from pipeline.places.description import describe_places
from pipeline.witnesses import witnesses


def placed(photos):
    """The clusters, and the photos with their `place_id`."""
    labels = cluster_places(photos["latitude"].to_numpy(), photos["longitude"].to_numpy(), PlaceSettings(), Workers())
    clusters = describe_places(photos, labels, witnesses(photos))
    return clusters, photos.append_column("place_id", clusters["place_id"].take(pa.array(labels, mask=labels < 0)))


def share_kept(before, after):
    """Of the places that still have photos, the share whose id is that of the place where most of those now are."""
    before, after = (table.select(["photo_id", "place_id"]).to_pandas().dropna() for table in (before, after))
    moves = before.merge(after, on="photo_id").value_counts(["place_id_x", "place_id_y"]).reset_index()
    successors = moves.drop_duplicates("place_id_x")
    return float((successors.place_id_x == successors.place_id_y).mean())


def shares_kept(photos):
    """When the latest 1% of photos is added, and when a random 1% is removed."""
    photos = photos.sort_by("uploaded_at")
    is_left = np.random.default_rng(0).random(len(photos)) >= 0.01
    whole, earlier, fewer = (
        placed(each)[1] for each in (photos, photos[: len(photos) * 99 // 100], photos.filter(is_left))
    )
    return {"added": share_kept(earlier, whole), "removed": share_kept(whole, fewer)}
