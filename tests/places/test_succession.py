"""Ids from one night to the next, and after a takedown."""

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.places.succession import Succession
from pipeline.witnesses import witnesses
from tests.benchmarks.catalogs import generate
from tests.places.stability import placed, shares_kept

HOME, PARK, HUT = (37.7156, -119.677), (37.717, -119.676), (38.5, -119.0)


def catalog(*rows):
    photos = generate(len(rows)).drop_columns(["owner_id", "latitude", "longitude", "tags"])
    owners, positions = zip(*rows, strict=True)
    north, east = zip(*positions, strict=True)
    columns = {"owner_id": owners, "latitude": north, "longitude": east, "tags": [["ann"]] * len(rows)}
    return pa.table(dict(zip(photos.column_names, photos.columns, strict=True)) | columns)


def without_ann():
    clusters, photos = placed(catalog(("ann", HOME), ("ann", HUT), ("bo", PARK), ("bo", (None, None))))
    remaining = photos.filter(pc.field("owner_id") != "ann")
    return clusters, remaining, Succession.of(clusters, remaining, witnesses(remaining))


def test_nearly_all_ids_outlast_a_change_of_one_percent():
    assert min(shares_kept(generate(6000)).values()) > 0.98


def test_the_places_are_as_if_the_photos_had_never_been_there():
    clusters, remaining, succession = without_ann()
    assert clusters["place_id"].to_pylist() == ["37.7156N119.6770W", "38.5000N119.0000W"]
    assert clusters["name"][0].as_py().startswith("ann, ")
    assert succession.after == placed(remaining.drop_columns("place_id"))[0]
    assert succession.applied_to(remaining.select(["place_id"]))["place_id"].to_pylist() == ["37.7170N119.6760W", None]


def test_suggestions_follow_their_place_and_keep_what_is_their_own():
    clusters, _, succession = without_ann()
    suggestions = clusters.select(["place_id", "name", "latitude"]).append_column("radius_m", [[900.0, 900.0]])
    renewed = succession.applied_to(suggestions)
    assert renewed.to_pylist() == [
        {"place_id": "37.7170N119.6760W", "name": "near Yosemite Valley, US", "latitude": PARK[0], "radius_m": 900}
    ]
    assert succession.applied_to(renewed) == renewed


def test_an_id_from_a_takedown_that_was_cut_short_does_not_outlive_its_photo():
    clusters, photos = placed(catalog(("ann", HOME), ("bo", PARK), ("cy", (37.718, -119.675))))

    def without(*owners):
        remaining = photos.filter(~pc.field("owner_id").isin(owners))
        return Succession.of(clusters, remaining, witnesses(remaining))

    last = without("ann", "bo")
    halfway = without("ann").applied_to_suggestions(clusters.select(["place_id"]))
    assert halfway["place_id"].to_pylist() == ["37.7170N119.6760W"]
    suggestions = pa.concat_tables([halfway, clusters.select(["place_id"])])
    assert last.applied_to_suggestions(suggestions)["place_id"].to_pylist() == ["37.7180N119.6750W"]


def test_no_place_remains():
    clusters, remaining, _ = without_ann()
    unplaced = remaining.slice(1)
    succession = Succession.of(clusters, unplaced, witnesses(unplaced))
    assert len(succession.after) == len(succession.applied_to(clusters.select(["place_id", "name"]))) == 0
