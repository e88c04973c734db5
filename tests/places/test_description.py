import numpy as np
import pyarrow as pa
import pytest

from pipeline.places.description import PLACES, describe_places
from pipeline.places.naming import may_name_a_place
from pipeline.places.towns import locate
from tests.places.reference import METRES_PER_DEGREE

PHOTOS = pa.schema(
    {"owner_id": pa.string(), "latitude": pa.float64(), "longitude": pa.float64(), "tags": pa.list_(pa.string())}
)
TUNNEL_VIEW, GLACIER_POINT = (37.7156, -119.677), (37.7304, -119.5736)


def describe(rows, witnesses=None, uploads=None):
    """Rows are (label, owner number, position, tags). Owners are the witnesses unless others are given."""
    photos = [dict(zip(PHOTOS.names, (str(owner), *at, tags.split()), strict=True)) for _, owner, at, tags in rows]
    table = pa.concat_tables(pa.Table.from_pylist(chunk, PHOTOS) for chunk in (photos[:1], photos[1:]))
    table = table.append_column("uploaded_at", pa.array(uploads or [None] * len(rows), pa.timestamp("us")))
    labels = np.array([row[0] for row in rows], np.int32)
    places = describe_places(table, labels, np.array(witnesses or [row[1] for row in rows], int))
    assert places.schema == PLACES
    return places.to_pylist()


def valley():
    rows = [(0, owner, TUNNEL_VIEW, "california tunnelview" if owner < 6 else "california") for owner in range(10)]
    rows += [(0, 0, (37.7158, -119.6771), "rex")] * 50
    return rows + [(1, owner, GLACIER_POINT, "california") for owner in range(60)]


def test_names_take_the_distinctive_tag_that_witnesses_agree_on():
    place = describe(valley())[0]
    assert place["name"] == "tunnelview, near Yosemite Valley, US"
    assert (place["tags"], place["photos"], place["owners"]) == (["tunnelview", "california"], 60, 10)


def test_batches_can_stand_in_for_owners():
    rows = [(0, 7, TUNNEL_VIEW, "tunnelview")] * 2
    assert describe(rows)[0]["name"] == "near Yosemite Valley, US"
    assert describe(rows, [3, 10**15])[0]["name"] == "tunnelview, near Yosemite Valley, US"


def test_a_name_does_not_say_the_town_twice():
    rows = [(0, owner, TUNNEL_VIEW, "yosemitevalley" + " tunnelview" * (owner < 2)) for owner in range(5)]
    assert describe(rows)[0]["name"] == "tunnelview, near Yosemite Valley, US"


def test_row_order_changes_nothing():
    assert describe(valley()[::-1]) == describe(valley())


def test_an_id_survives_a_bulk_upload():
    before, after = describe(valley())[0], describe(valley() + [(0, 99, (37.714, -119.675), "")] * 200)[0]
    assert before["place_id"] == after["place_id"] == "37.7156N119.6770W"
    assert before["latitude"] != after["latitude"]


def test_a_later_photo_does_not_take_the_id():
    rows = [(0, 0, TUNNEL_VIEW, ""), (0, 1, (37.714, -119.675), ""), (0, 2, (37.717, -119.675), "")]
    assert describe(rows, uploads=[5, 6, None])[0]["place_id"] == "37.7156N119.6770W"


def test_no_two_places_share_a_name():
    rows = [(0, 0, TUNNEL_VIEW, ""), (1, 0, GLACIER_POINT, ""), (1, 1, GLACIER_POINT, "")]
    names = [place["name"] for place in describe(rows)]
    assert names == ["near Yosemite Valley, US (37.7156N119.6770W)", "near Yosemite Valley, US"]


def test_a_camera_does_not_name_a_place():
    rows = [(0, owner, TUNNEL_VIEW, "nikond300" + " tunnelview" * (owner < 2)) for owner in range(9)]
    (place,) = describe(rows)
    assert (place["name"], place["tags"]) == ("tunnelview, near Yosemite Valley, US", ["tunnelview"])


def test_gear_is_told_from_places_that_sound_like_it():
    gear = ["canon", "canon eos 5d mark ii", "d90", "5dmkiii", "18-55mm", "sony a7", "iphone4", "2014", "hdr", "square"]
    places = ["canon city", "mount olympus", "olympus", "fuji", "route66", "us101", "times square", "apple valley"]
    assert list(filter(may_name_a_place, gear + places)) == places


def test_ids_of_places_a_step_apart_differ():
    assert len({place["place_id"] for place in describe([(n, 0, (1 + n * 1e-6, 1), "") for n in range(3)])}) == 3


def test_centre_and_radius_weigh_every_photo():
    (place,) = describe([(0, 0, (10, 20), "")] * 3 + [(0, 1, (10.004, 20), ""), (-1, 2, (None, None), "lost")])
    assert (place["latitude"], place["longitude"], place["photos"]) == (pytest.approx(10.001), 20, 4)
    assert place["radius_m"] == pytest.approx(0.003 * METRES_PER_DEGREE)


def test_centres_on_the_meridian_and_the_pole():
    rows = [(0, 0, (-16.8, east), "") for east in (179.999, -179.999)]
    meridian, pole = describe(rows + [(1, 0, (89.999, east), "") for east in (0, 120, -120)])
    assert (abs(meridian["longitude"]), pole["latitude"]) == (180, 90)
    assert [meridian["radius_m"], pole["radius_m"]] == pytest.approx([106.4, 111.2], abs=0.1)


def test_few_photos():
    assert describe([]) == describe([(-1, 0, (None, None), "lost")]) == []
    (place,) = describe([(0, 0, TUNNEL_VIEW, "")])
    assert (place["latitude"], place["longitude"], place["radius_m"], place["tags"]) == (*TUNNEL_VIEW, 0, [])


def test_a_far_town_is_not_called_near():
    fort, ocean = locate(np.array([24.6284, -48.87]), np.array([-82.8731, -123.39]))
    assert (fort, ocean) == ("111 km from Key West, US", "at 48.87°S 123.39°W")


@pytest.mark.parametrize(
    ("position", "town"),
    [
        pytest.param((37.8267, -122.4230), "San Francisco, US", id="Alcatraz"),
        pytest.param((41.8902, 12.4922), "Rome, IT", id="Colosseum"),
        pytest.param((48.8584, 2.2945), "Paris, FR", id="Eiffel Tower"),
        pytest.param((40.7061, -73.9969), "New York City, US", id="Brooklyn Bridge"),
        pytest.param((51.5007, -0.1246), "London, GB", id="Big Ben"),
        pytest.param((37.8080, -122.2690), "Oakland, US", id="a city beside a larger one"),
        pytest.param((40.7357, -74.1724), "Newark, US", id="in another state than New York"),
        pytest.param((48.8049, 2.1204), "Versailles, FR", id="beyond Paris"),
    ],
)
def test_a_city_is_named_rather_than_its_district(position, town):
    assert locate(*np.array([position]).T) == [f"near {town}"]
