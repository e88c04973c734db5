"""YFCC100M, saved replies and account exports."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from pipeline.config import FileSettings
from pipeline.importers.files import read_file
from pipeline.quality.validation import validate
from tests.importers.reading import column, export_photo, faults, read, yfcc_line, zipped


def rows(parsed, *names):
    return [tuple(row.values()) for row in validate(parsed).observations.select(names).to_pylist()]


@pytest.mark.parametrize(("name", "width"), [("yfcc100m_dataset-0", 23), ("yfcc.tsv", 25)])
def test_yfcc(name, width):
    first = yfcc_line(1, width, title="50%2525+off", tags="black+%26+white,a%2Cb,c%2B%2B")
    parsed = read(
        name, first + "cut\tshort\n" + yfcc_line(2, width, longitude="-1.0", latitude="-1.0", tags="old+pier")
    )
    assert rows(parsed, "photo_id", "title", "tags", "latitude", "longitude") == [
        ("1", "50%25 off", ["black & white", "a,b", "c++"], 50.5, -1.25),
        ("2", "Pier", ["old pier"], None, None),
    ]
    times = datetime(2011, 4, 11, 10, 20, 13), datetime(2011, 4, 11, 14, 20, 13, tzinfo=UTC)
    assert rows(parsed, "owner_id", "owner_name", "taken_at", "uploaded_at") == [("12@N00", "Ann Lee", *times)] * 2
    assert [fault[:2] for fault in faults(validate(parsed))] == [(2, "row"), (3, "value")]


PHOTOS = [
    {"id": "1", "owner": "a", "tags": "x;y z", "latitude": 1.5, "longitude": "2", "geo_is_public": 1, "ispublic": 1},
    {"id": "2", "owner": "a", "tags": "", "latitude": 0, "longitude": 0, "geo_is_public": 0, "ispublic": 1},
    {"id": "3", "owner": "a", "tags": "", "latitude": 3, "longitude": 4, "geo_is_public": 0, "ispublic": 1},
    {"id": "4", "owner": "a", "tags": "", "latitude": 3, "longitude": 4, "geo_is_public": 0, "ispublic": 0},
]
ELEMENTS = "".join("<photo " + " ".join(f'{key}="{value}"' for key, value in row.items()) + "/>" for row in PHOTOS)


def page(photos):
    return json.dumps({"photos": {"page": 1, "photo": photos}, "stat": "ok"})


REPLIES = {
    "page.json": page(PHOTOS),
    "indented.json": json.dumps(json.loads(page(PHOTOS)), indent=1),
    "wrapped.json": f"jsonFlickrApi({page(PHOTOS)})",
    "pages.jsonl": f"{page(PHOTOS[:1])}\n{page([])}\n{page(PHOTOS[1:])}\n",
    "pages.json": f"[{page(PHOTOS[:1])},\n{page(PHOTOS[1:])}]",
    "pages.zip": zipped({"1.json": page(PHOTOS[:1]), "2.json": page(PHOTOS[1:])}),
    "page.xml": f'<?xml version="1.0"?>\n<rsp stat="ok"><photos>{ELEMENTS}</photos></rsp>',
    "album.xml": '<rsp stat="ok"><photoset id="9" owner="a">' + ELEMENTS.replace('owner="a"', "") + "</photoset></rsp>",
}


@pytest.mark.parametrize("name", REPLIES)
def test_saved_replies(name):
    parsed = read(name, REPLIES[name])
    assert column(parsed, "owner_id") == ["a"] * 4
    assert (column(parsed, "tags")[0], column(parsed, "latitude")) == (["x;y", "z"], [1.5, None, None, None])
    assert (parsed.remarks.is_private.tolist(), parsed.private_positions) == ([False, False, False, True], 1)


def test_a_saved_photo_gives_its_tags_as_typed():
    tags = {"tag": [{"raw": "Old Pier", "_content": "oldpier"}]}
    photo = {"id": "1", "owner": {"nsid": "a", "username": "Ann"}, "title": {"_content": "T"}, "tags": tags}
    for name, saved in (("photo_1.json", {"photo": photo, "stat": "ok"}), ("a.json", photo)):
        parsed = read(name, json.dumps(saved))
        assert [column(parsed, name) for name in ("owner_name", "title", "tags")] == [["Ann"], ["T"], [["Old Pier"]]]


def test_a_crawlers_table_is_held_to_flickrs_flags():
    text = "id,owner,ispublic,datetaken,datetakenunknown\n1,a,1,2020-01-02,1\n2,a,0,2020-01-02,0\n"
    assert rows(read("a.csv", text), "photo_id", "taken_at") == [("1", None)]
    assert rows(read("a.csv", text, private=True), "photo_id", "taken_at") == [("1", None), ("2", datetime(2020, 1, 2))]


GEO = {"latitude": "49696401", "longitude": "-75"}
EXPORT = {
    "photo_1.json": export_photo(1, geo=[GEO], tags=[{"tag": "Old Pier, east", "user": "bo"}]),
    "photo_2.json": export_photo(2, geo={"latitude": "49.5", "longitude": "-75.0", "privacy": "friends"}),
    "photo_3.json": export_photo(3, geo=GEO, privacy="friends & family", count_views="secret"),
    "photo_4.json": export_photo(4, name="secret")[:-5],
    "albums.json": "{}",
    "pier_1_o.jpg": "",
}


def test_an_account_export_leaves_out_what_is_private_and_counts_it():
    parsed = read("export.zip", zipped(EXPORT))
    assert rows(parsed, "photo_id", "owner_id", "tags", "latitude", "longitude") == [
        ("1", "ann", ["Old Pier, east"], 49.696401, -0.000075),
        ("2", "ann", [], None, None),
    ]
    assert (parsed.remarks.is_private.sum(), parsed.private_positions) == (1, 1)
    assert validate(parsed).faults["value"].to_pylist() == ["photo_4.json"]
    asked = read("export.zip", zipped(EXPORT), private=True)
    assert rows(asked, "photo_id", "longitude") == [("1", -0.000075), ("2", -75), ("3", -0.000075)]


def test_every_part_of_an_export_has_the_profiles_owner_and_its_rule_for_positions():
    profile = {"nsid": "12@N00", "screen_name": "Ann", "settings": {"geo_privacy": "only you"}}
    Path("7_ab_part1.zip").write_bytes(zipped({"account_profile.json": json.dumps(profile)}))
    second = read("7_ab_part2.zip", zipped({"photo_1.json": EXPORT["photo_1.json"]}))
    for parsed in (second, read_file(Path.cwd(), FileSettings())):
        assert rows(parsed, "owner_id", "owner_name", "latitude") == [("12@N00", "Ann", None)]


def test_an_export_that_names_no_owner_has_the_settings():
    assert column(read("photo_1.json", export_photo(1, photopage=None), owner="bo"), "owner_id") == ["bo"]


@pytest.mark.parametrize("piece", ["7_part1/photo_1.json", "7_part2/photo_1.json", "7_part2"])
def test_an_unpacked_piece_of_an_export_is_held_to_the_profile(piece):
    for folder in map(Path, ("7_part1", "7_part2")):
        folder.mkdir()
        (folder / "photo_1.json").write_text(EXPORT["photo_1.json"])
    Path("7_part1/account_profile.json").write_text(json.dumps({"nsid": "12@N00", "geo_privacy": "only you"}))
    parsed = read_file(Path(piece), FileSettings())
    assert (column(parsed, "owner_id"), column(parsed, "latitude")) == (["12@N00"], [None])


@pytest.mark.parametrize(
    ("mark", "is_shown"),
    [
        ({"is_private": True}, False),
        ({"is_private": False}, True),
        ({"hidden": "1"}, False),
        ({"visibility": "none"}, False),
        ({"is_public": True, "privacy": None}, True),
    ],
)
def test_a_key_may_say_that_a_position_is_shown_or_that_it_is_hidden(mark, is_shown):
    assert column(read("photo_1.json", export_photo(1, geo=GEO | mark)), "latitude") == [
        49.696401 if is_shown else None
    ]


@pytest.mark.parametrize(
    ("name", "shown", "hidden"),
    [("visibility.ispublic", 1, 0), ("Privacy", "public", "friends & family"), ("is_private", False, True)],
)
def test_other_ways_for_a_table_to_say_private(name, shown, hidden):
    parsed = read("a.csv", f"id,owner,{name},lat,lon,geoperms.ispublic\n1,a,{shown},3,4,0\n2,a,{hidden},3,4,1\n")
    assert (parsed.remarks.is_private.tolist(), column(parsed, "latitude")[0]) == ([False, True], None)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "id,owner,title,ispublic\n1,a,x,0\n2,a,our, secret,0\n"),
        ("a.jsonl", '{"id": 1, "owner": "a", "ispublic": 0}\n{"id": 2, "title": "secret", "ispub'),
    ],
)
def test_a_damaged_row_among_private_ones_is_not_copied_to_the_quarantine(name, text):
    assert validate(read(name, text)).faults["value"].to_pylist() == [""]
    assert "secret" in validate(read(name, text, private=True)).faults["value"][0].as_py()
