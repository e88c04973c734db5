"""Ids from one night to the next, and after a takedown."""

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.places.succession import Lineage, Succession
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


def without(clusters, photos, *owners):
    lineage, remaining = Lineage.of([clusters], "marks"), photos.filter(~pc.field("owner_id").isin(owners))
    pile = remaining.append_column("place_num", [lineage.numbers_in(remaining)])
    pile = pile.append_column("witness", [witnesses(remaining)])
    numbers, half = pc.field("place_num"), len(clusters) // 2
    return remaining, Succession.of(
        lineage, [pile.filter((numbers >= 0) & (numbers < half)), pile.filter(numbers >= half)]
    )


def without_ann():
    clusters, photos = placed(catalog(("ann", HOME), ("ann", HUT), ("bo", PARK), ("bo", (None, None))))
    return clusters, *without(clusters, photos, "ann")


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
    assert renewed.drop_columns("marks").to_pylist() == [
        {"place_id": "37.7170N119.6760W", "name": "near Yosemite Valley, US", "latitude": PARK[0], "radius_m": 900}
    ]
    assert succession.applied_to(renewed) == renewed


def test_what_a_takedown_wrote_before_it_was_cut_short_is_renewed_by_the_next():
    clusters, photos = placed(catalog(("ann", HOME), ("bo", PARK), ("cy", (37.718, -119.675))))
    suggestions = clusters.select(["place_id", "latitude"])
    halfway = without(clusters, photos, "ann")[1].applied_to(suggestions)
    assert halfway["place_id"].to_pylist() == ["37.7170N119.6760W"]
    for part in (halfway, suggestions):
        renewed = without(clusters, photos, "ann", "bo")[1].applied_to(part).drop_columns("marks")
        assert renewed.to_pylist() == [{"place_id": "37.7180N119.6750W", "latitude": 37.718}]


def test_no_place_remains():
    clusters, remaining, _ = without_ann()
    succession = without(clusters, remaining.slice(1), "ann")[1]
    assert len(succession.after) == len(succession.applied_to(clusters.select(["place_id", "name"]))) == 0


def test_places_that_are_described_in_piles_are_described_as_one():
    clusters, photos = placed(generate(6000))
    assert without(clusters, photos, "nobody")[1].after == clusters
