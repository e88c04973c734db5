"""What each place is: its id, name, centre, size and characteristic tags."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.numbering import number_distinct
from pipeline.places.naming import may_name_a_place, place_ids, place_names
from pipeline.places.sphere import distinct_positions, haversine, positions_of, unit_vectors
from pipeline.places.towns import locate

PLACES = pa.schema(
    {
        "place_id": pa.string(),
        "name": pa.string(),
        "latitude": pa.float64(),
        "longitude": pa.float64(),
        "radius_m": pa.float64(),
        "photos": pa.int64(),
        "owners": pa.int64(),
        "tags": pa.list_(pa.string()),
    }
)
TAGS_PER_PLACE = 5
# One person's tag is as likely to name their dog as the place.
LEAST_WITNESSES = 2
# Added to a tag's uses everywhere, so that a tag used twice in all does not pass for a landmark.
PRIOR_USES = 10
# A tenth of a millimetre. Rounding puts the centre of one repeated position back on that position.
CENTRE_DECIMALS = 9


def describe_places(photos: pa.Table, labels: np.ndarray, witnesses: np.ndarray) -> pa.Table:
    """A table of `PLACES`, with row i for label i, whatever the order of the photos.

    `photos` has owner_id, latitude, longitude, uploaded_at and cleaned tags. `labels` is from `cluster_places`. Photos
    with the same number in `witnesses` are one piece of evidence. `radius_m` is from the centre to the farthest photo.
    """
    is_placed = labels >= 0
    if not is_placed.any():
        return PLACES.empty_table()
    photos = photos.select(["owner_id", "latitude", "longitude", "uploaded_at", "tags"]).filter(is_placed)
    labels, witnesses = labels[is_placed].astype(np.int64), np.unique(witnesses[is_placed], return_inverse=True)[1]

    latitudes, longitudes, positions = distinct_positions(photos["latitude"].to_numpy(), photos["longitude"].to_numpy())
    places = np.empty(len(latitudes), np.int64)
    places[positions] = labels
    weighted = unit_vectors(latitudes, longitudes) * np.bincount(positions)[:, None]
    sums = np.column_stack([np.bincount(places, axis) for axis in weighted.T])
    centres = np.round(positions_of(sums), CENTRE_DECIMALS) + 0.0
    radii_m = np.zeros(len(sums))
    np.maximum.at(radii_m, places, haversine(latitudes, longitudes, *centres[:, places]))

    anchors = _anchors(places, positions, witnesses, photos["uploaded_at"])
    ids = place_ids(latitudes[anchors], longitudes[anchors])
    tags = _characteristic_tags(photos["tags"], labels, witnesses)
    owners = _count_distinct(labels, number_distinct(photos["owner_id"])[1])
    names = place_names(ids, tags, locate(*centres), owners)
    return pa.table([ids, names, *centres, radii_m, np.bincount(labels), owners, tags], schema=PLACES)


def _anchors(places: np.ndarray, positions: np.ndarray, witnesses: np.ndarray, uploaded: pa.ChunkedArray) -> np.ndarray:
    """The position that gives each place its id: the one with most witnesses, and among equals the first uploaded.

    So new photos change an id only if they bring another position more witnesses.
    """
    latest = np.iinfo(np.int64).max
    first_uploads = np.full(len(places), latest)
    np.minimum.at(first_uploads, positions, uploaded.cast(pa.int64()).fill_null(latest).to_numpy())
    by_age = np.argsort(first_uploads, kind="stable")
    return by_age[_best_in_place(places[by_age], _count_distinct(positions, witnesses)[by_age], 1)]


def _characteristic_tags(tags: pa.ChunkedArray, labels: np.ndarray, witnesses: np.ndarray) -> list[list[str]]:
    """Each place's best tags, by here · (here / (everywhere + prior))²: a tag's use, weighed by how local it is.

    `here` counts the witnesses that use the tag in the place, and `everywhere` sums that over all places.
    """
    chosen: list[list[str]] = [[] for _ in range(labels.max() + 1)]
    words, word_of_use = number_distinct(pc.list_flatten(tags))
    if not len(words):
        return chosen
    lengths = pc.list_value_length(tags).to_numpy()
    pairs, pair_of_use = np.unique(np.repeat(labels, lengths) * len(words) + word_of_use, return_inverse=True)
    here = _count_distinct(pair_of_use, np.repeat(witnesses, lengths))
    places, word = np.divmod(pairs, len(words))
    scores = here * (here / (np.bincount(word, here)[word] + PRIOR_USES)) ** 2
    agreed = np.flatnonzero(here >= LEAST_WITNESSES)
    candidates, candidate = np.unique(word[agreed], return_inverse=True)
    agreed = agreed[np.fromiter(map(may_name_a_place, words.take(candidates).to_pylist()), bool)[candidate]]
    best = agreed[_best_in_place(places[agreed], scores[agreed], TAGS_PER_PLACE)]
    for place, tag in zip(places[best], words.take(word[best]).to_pylist(), strict=True):
        chosen[place].append(tag)
    return chosen


def _count_distinct(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """How many different values each group has. Both are numbered from 0."""
    span = int(values.max()) + 1
    keys = np.sort(groups * span + values)
    return np.bincount(keys[np.diff(keys, prepend=-1) > 0] // span)


def _best_in_place(places: np.ndarray, scores: np.ndarray, most: int) -> np.ndarray:
    """The indices of each place's `most` highest scores, by place and then best first. The earlier wins a tie."""
    order = np.lexsort((-scores, places))
    ranks = np.arange(len(order)) - np.searchsorted(places[order], places[order])
    return order[ranks < most]
