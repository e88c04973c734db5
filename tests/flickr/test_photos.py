import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.demo.stand_in.shapes import photo_info, search_row
from pipeline.demo.world import generate_world
from pipeline.flickr.photos import photo_records, to_parsed
from pipeline.quality.validation import validate
from tests.flickr.odd_replies import NOW, odd_entries, reply, search

IDS = {"id": "1", "owner": "ann"}
NOWHERE = {"latitude": None, "longitude": None}


@pytest.mark.parametrize(
    ("fields", "values"),
    [
        ({}, {}),
        ({"views": None, "title": None}, {}),
        ({"title": "a\0b", "views": "12", "license": 4}, {"title": "ab", "views": 12, "license": "4"}),
        ({"tags": "a  b:c=d"}, {"tags": ["a", "b:c=d"]}),
        ({"tags": ""}, {"tags": []}),
        ({"latitude": "-1.5", "longitude": 0, "accuracy": "16"}, {"latitude": -1.5, "longitude": 0}),
        ({"latitude": 8, "longitude": 77, "accuracy": 0}, {"latitude": 8, "longitude": 77}),
        ({"latitude": "0", "longitude": 0, "accuracy": "0"}, NOWHERE),
        ({"latitude": 1, "longitude": 2, "geo_is_public": "0"}, NOWHERE),
        ({"latitude": "north", "longitude": 2}, {"latitude": "north", "longitude": 2}),
        ({"dateupload": "86400"}, {"uploaded_at": datetime(1970, 1, 2, tzinfo=UTC)}),
        ({"datetaken": "2020-03-04 05:06:07", "datetakenunknown": "0"}, {"taken_at": datetime(2020, 3, 4, 5, 6, 7)}),
        ({"datetaken": "2020-03-04 05:06:07", "datetakenunknown": "1"}, {"taken_at": None}),
        ({"datetaken": "0000-00-00 00:00:00"}, {"taken_at": None}),
        ({"datetaken": "0000-01-01 00:00:00"}, {"taken_at": None}),
        ({"datetaken": "2020-02-30 00:00:00"}, {"taken_at": "2020-02-30 00:00:00"}),
    ],
)
def test_search_fields(fields, values):
    assert photo_records(search(IDS | fields)) == [{"photo_id": "1", "owner_id": "ann", "updated_at": NOW} | values]


def test_both_methods_give_the_same_records():
    rows = generate_world(0, owners=20).photos
    extras = {"geo", "tags", "views", "license", "date_upload", "date_taken", "owner_name"}
    searched = photo_records(search(*(search_row(row, extras, "") for row in rows)))
    assert [photo_records(reply("photos.getInfo", {"photo": photo_info(row)}))[0] for row in rows] == searched
    assert [record["latitude"] for record in searched] == [row["latitude"] or None for row in rows]


def test_no_photos():
    assert photo_records(reply("photos.getInfo", {"stat": "fail", "code": 1})) == []
    assert photo_records(reply("photos.search", {"photos": {"total": 0}})) == []
    assert validate(to_parsed([], "A day")).counts.read == 0


def test_absent_keeps_and_none_clears():
    records = photo_records(search(IDS | {"latitude": 0, "longitude": 0, "accuracy": 0, "tags": ""}))
    validated = validate(to_parsed(records, "A day"))
    (row,) = validated.observations.to_pylist()
    assert (row["latitude"], row["position_observed_at"], row["tags_observed_at"]) == (None, NOW, NOW)
    assert row["views_observed_at"] is row["title_observed_at"] is None
    assert len(validated.faults) == 0


def test_unreadable_values_are_recorded_and_never_guessed_at():
    odd = {"datetaken": "01/02/2024", "views": "1,000", "latitude": "x", "longitude": 1, "title": ["a"]}
    sound = {"id": "2", "owner": "bob", "datetaken": "2024-01-02 03:04:05", "views": 7}
    validated = validate(to_parsed(photo_records(search(IDS | odd, sound, {"id": "3", "owner": {}}, 5)), "A day"))
    assert [(fault["row"], fault["column"], fault["value"]) for fault in validated.faults.to_pylist()] == [
        (1, "title", "['a']"),
        (1, "latitude", "x"),
        (1, "taken_at", "01/02/2024"),
        (1, "views", "1,000"),
        (3, "owner_id", "{}"),
        (4, "photo_id", "[5]"),
    ]
    assert validated.observations["views"].to_pylist() == [None, 7]
    assert validated.observations["taken_at"].to_pylist() == [None, datetime(2024, 1, 2, 3, 4, 5)]


@given(st.lists(odd_entries, max_size=5), odd_entries)
def test_odd_bodies_never_raise(rows, other):
    records = photo_records(search(*rows))
    assert len(records) == len(rows)
    records += photo_records(reply("photos.getInfo", {"photo": other}))
    records += photo_records(reply("photos.search", {"photos": other}))
    assert len(to_parsed(records, "A day").row_numbers) == len(records)


def recorded(real_data, method):
    return json.loads((real_data / f"data/replies/flickr.{method}.json").read_bytes())


def expected(photo, owner, title, tags, place, posted, taken):
    return {
        "photo_id": photo["id"],
        "owner_id": owner,
        "title": title,
        "tags": tags,
        "latitude": place["latitude"],
        "longitude": place["longitude"],
        "uploaded_at": datetime.fromtimestamp(int(posted), UTC),
        "taken_at": datetime.strptime(taken, "%Y-%m-%d %H:%M:%S"),
        "views": int(photo["views"]),
        "license": photo["license"],
        "updated_at": NOW,
    }


@pytest.mark.real_data
def test_the_recorded_search(real_data):
    body = recorded(real_data, "photos.search")
    records = photo_records(reply("photos.search", body))
    assert records == [
        expected(row, row["owner"], row["title"], row["tags"].split(), row, row["dateupload"], row["datetaken"])
        | {"image_url": row["url_m"], "owner_name": row["ownername"]}
        for row in body["photos"]["photo"]
    ]
    assert validate(to_parsed(records, "A day")).counts.kept == int(body["photos"]["total"])


@pytest.mark.real_data
def test_the_recorded_photo_and_error(real_data):
    body = recorded(real_data, "photos.getInfo")
    photo, tags = body["photo"], [tag["_content"] for tag in body["photo"]["tags"]["tag"]]
    facts = (photo["owner"]["nsid"], photo["title"]["_content"], tags, photo["location"])
    times = (photo["dates"]["posted"], photo["dates"]["taken"])
    name = {"owner_name": photo["owner"]["username"]}
    assert photo_records(reply("photos.getInfo", body)) == [expected(photo, *facts, *times) | name]
    assert photo_records(reply("photos.getInfo", recorded(real_data, "error"))) == []
