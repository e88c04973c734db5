"""What each place is: its id, name, centre, size and characteristic tags."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from pipeline.numbering import (
    item_offsets,
    number_as_met,
    number_distinct,
    number_pairs,
    positions_in,
    rank_within,
    sorted_distinct,
)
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


class Sketch(NamedTuple):
    """What some places' own photos say of them. Ids, names and tags also depend on the other places."""

    outlines: pa.Table
    """A row for each place, with the position that gives it its id."""
    uses: pa.Table
    """How many witnesses use a `tag` `here`, in a `place`. By place and tag, and only what could name the place."""
    totals: pa.Table
    """The sum of each `tag`'s witnesses over these places."""


def describe_places(photos: pa.Table, labels: np.ndarray, witnesses: np.ndarray) -> pa.Table:
    """A table of `PLACES`, with row i for label i, whatever the order of the photos.

    `photos` has owner_id, latitude, longitude, uploaded_at and cleaned tags. `labels` is from `cluster_places`. Photos
    with the same number in `witnesses` are one piece of evidence. `radius_m` is from the centre to the farthest photo.
    """
    return described([sketch_places(photos, labels, witnesses)] if (labels >= 0).any() else [])


def sketch_places(photos: pa.Table, labels: np.ndarray, witnesses: np.ndarray) -> Sketch:
    """Takes what `describe_places` does, for one place or more."""
    placed = np.flatnonzero(labels >= 0)
    labels, witnesses = labels[placed].astype(np.int64), witnesses[placed]
    uses, totals = _tag_uses(photos["tags"], placed, labels, witnesses)
    owners = _count_distinct(labels, number_as_met(photos["owner_id"])[1][placed])
    outlines = _outlines(photos.select(["latitude", "longitude", "uploaded_at"]).take(placed), labels, witnesses)
    return Sketch(pa.table(outlines | {"photos": np.bincount(labels), "owners": owners}), uses, totals)


def described(sketches: Sequence[Sketch]) -> pa.Table:
    """A table of `PLACES`: those of all sketches, end to end."""
    if not sketches:
        return PLACES.empty_table()
    outlines = pa.concat_tables(sketch.outlines for sketch in sketches)
    column = {name: outlines[name].to_numpy() for name in outlines.column_names}
    ids, tags = place_ids(column["anchor_latitude"], column["anchor_longitude"]), _characteristic_tags(sketches)
    names = place_names(ids, tags, locate(column["latitude"], column["longitude"]), column["owners"])
    return pa.table(column | {"place_id": ids, "name": names, "tags": tags}, schema=PLACES)


def _outlines(photos: pa.Table, labels: np.ndarray, witnesses: np.ndarray) -> dict[str, np.ndarray]:
    latitudes, longitudes, positions = distinct_positions(photos["latitude"].to_numpy(), photos["longitude"].to_numpy())
    places = np.empty(len(latitudes), np.int64)
    places[positions] = labels
    weighted = unit_vectors(latitudes, longitudes) * np.bincount(positions)[:, None]
    sums = np.column_stack([np.bincount(places, axis) for axis in weighted.T])
    centres = np.round(positions_of(sums), CENTRE_DECIMALS) + 0.0
    radii_m = np.zeros(len(sums))
    np.maximum.at(radii_m, places, haversine(latitudes, longitudes, *centres[:, places]))

    anchors = _anchors(places, positions, witnesses, photos["uploaded_at"])
    anchored = {"anchor_latitude": latitudes[anchors], "anchor_longitude": longitudes[anchors]}
    return anchored | {"latitude": centres[0], "longitude": centres[1], "radius_m": radii_m}


def _anchors(places: np.ndarray, positions: np.ndarray, witnesses: np.ndarray, uploaded: pa.ChunkedArray) -> np.ndarray:
    """The position that gives each place its id: the one with most witnesses, and among equals the first uploaded.

    So new photos change an id only if they bring another position more witnesses.
    """
    latest = np.iinfo(np.int64).max
    first_uploads = np.full(len(places), latest)
    np.minimum.at(first_uploads, positions, uploaded.cast(pa.int64()).fill_null(latest).to_numpy())
    best = np.arange(len(places))
    for costs in (-_count_distinct(positions, witnesses), first_uploads, best):
        least = np.full(places.max() + 1, latest)
        np.minimum.at(least, places[best], costs[best])
        best = best[costs[best] == least[places[best]]]
    return best[np.argsort(places[best])]


def _characteristic_tags(sketches: Sequence[Sketch]) -> list[list[str]]:
    """Each place's best tags, by here · (here / (everywhere + prior))²: a tag's use, weighed by how local it is.

    `here` counts the witnesses that use the tag in the place, and `everywhere` sums that over all places.
    """
    totals = pa.concat_tables(sketch.totals for sketch in sketches)
    words, word_nums = number_as_met(totals["tag"])
    everywhere = np.bincount(word_nums, totals["uses"].to_numpy())
    uses = pa.concat_tables(sketch.uses for sketch in sketches)
    firsts = np.cumsum([0, *(len(sketch.outlines) for sketch in sketches)])
    places = uses["place"].to_numpy() + np.repeat(firsts[:-1], [len(sketch.uses) for sketch in sketches])
    here = uses["here"].to_numpy()
    ranks = rank_within(places, -here * (here / (everywhere[positions_in(uses["tag"], words)] + PRIOR_USES)) ** 2)
    chosen: list[list[str]] = [[] for _ in range(firsts[-1])]
    for rank in range(TAGS_PER_PLACE):
        for place, tag in zip(
            places[ranks == rank].tolist(), uses["tag"].filter(ranks == rank).to_pylist(), strict=True
        ):
            chosen[place].append(tag)
    return chosen


def _tag_uses(
    tags: pa.ChunkedArray, placed: np.ndarray, labels: np.ndarray, witnesses: np.ndarray
) -> tuple[pa.Table, pa.Table]:
    """A sketch's `uses` and `totals`. `labels` and `witnesses` are those of the rows `placed`."""
    words, word_of_use = number_distinct(pc.list_flatten(tags), np.int32)
    tagged = sparse.csr_array(
        (np.ones(len(word_of_use), bool), word_of_use, item_offsets(tags)), (len(tags), len(words))
    )
    # A visit is one witness's photos of one place.
    visits = number_pairs(labels, witnesses)
    place_of_visit = np.empty(visits.max() + 1, np.int32)
    place_of_visit[visits] = labels
    said = (_grouping(visits, placed, len(tags)) @ tagged).astype(np.int32)
    counts = _grouping(place_of_visit, np.arange(len(place_of_visit)), len(place_of_visit)) @ said
    totals = pa.table({"tag": words, "uses": counts.sum(axis=0)})

    counts.data[counts.data < LEAST_WITNESSES] = 0
    counts.eliminate_zeros()
    counts.sort_indices()  # Of equal scores, the first in the alphabet wins.
    (places, word), here = counts.tocoo().coords, counts.data
    candidates, is_name = sorted_distinct(word), np.zeros(len(words), bool)
    is_name[candidates] = [may_name_a_place(tag) for tag in words.take(candidates).to_pylist()]
    return pa.table({"place": places, "tag": words.take(word), "here": here}).filter(is_name[word]), totals


def _grouping(groups: np.ndarray, members: np.ndarray, width: int) -> sparse.csr_array:
    """(groups, width): true where a group has a member. Wider indices would widen those of every product."""
    coordinates = groups.astype(np.int32), members.astype(np.int32)
    return sparse.csr_array((np.ones(len(groups), bool), coordinates), (groups.max() + 1, width))


def _count_distinct(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """How many different values each group has. Both are numbered from 0."""
    span = int(values.max()) + 1
    return np.bincount(sorted_distinct(groups * span + values) // span)
