"""Photos into places: hierarchical clustering on haversine distance, cut at a distance or at a count."""

import numpy as np

from pipeline.config import PlaceSettings
from pipeline.parallel import Workers
from pipeline.places.chain import chain_links
from pipeline.places.components import label_linked, label_regions
from pipeline.places.spanning import spanning_links
from pipeline.places.sphere import EARTH_RADIUS_M, distinct_positions, unit_vectors

# Regions are packed into parts by size alone, so that the number of partitions cannot change a result.
POSITIONS_PER_PART = 10_000
# Farther than any two positions are apart.
NO_LIMIT_M = 4 * EARTH_RADIUS_M


def cluster_places(
    latitudes: np.ndarray, longitudes: np.ndarray, settings: PlaceSettings, workers: Workers
) -> np.ndarray:
    """Each photo's place as an int32 label, or -1 where its position is NaN.

    Labels run from 0, in the order of the places' southernmost positions, whatever the order of the rows. A cut at a
    count gives exactly that many places, or one for each distinct position if those are fewer.
    """
    latitudes, longitudes = np.asarray(latitudes, np.float64), np.asarray(longitudes, np.float64)
    labels = np.full(len(latitudes), -1, np.int32)
    is_located = np.isfinite(latitudes) & np.isfinite(longitudes)
    if not is_located.any():
        return labels
    latitudes, longitudes, position_of_photo = distinct_positions(latitudes[is_located], longitudes[is_located])
    photos = np.bincount(position_of_photo)

    members = _independent_parts(latitudes, longitudes, settings)
    parts = [(latitudes[part], longitudes[part], photos[part]) for part in members]
    results = workers.map(_link_positions, parts, settings, label="clustering places")
    links = np.concatenate([members[index][result] for index, result in enumerate(results)])
    labels[is_located] = label_linked(len(photos), links)[position_of_photo]
    return labels


def _independent_parts(latitudes: np.ndarray, longitudes: np.ndarray, settings: PlaceSettings) -> list[np.ndarray]:
    """Sets of position indices that no place crosses.

    No linkage joins two clusters at a distance unless two of their positions are within it. A count has no such rule.
    """
    if settings.count is not None:
        return [np.arange(len(latitudes))]
    regions = label_regions(unit_vectors(latitudes, longitudes), settings.distance_m)
    sizes = np.bincount(regions)
    parts = ((np.cumsum(sizes) - sizes) // POSITIONS_PER_PART)[regions]
    order = np.argsort(parts, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(parts[order])) + 1)


def _link_positions(part: tuple[np.ndarray, np.ndarray, np.ndarray], settings: PlaceSettings) -> np.ndarray:
    """Pairs of indices into the part that, followed, join its positions into places."""
    latitudes, longitudes, photos = part
    limit_m, count = (float(settings.distance_m), 1) if settings.count is None else (NO_LIMIT_M, settings.count)
    if count >= len(photos):
        return np.empty((0, 2), np.int64)
    if settings.linkage == "single":
        return spanning_links(latitudes, longitudes, limit_m, count)
    return chain_links(latitudes, longitudes, photos, settings.linkage == "average", limit_m, count)
