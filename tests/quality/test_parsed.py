from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config import FileSettings
from pipeline.errors import InputError
from pipeline.quality.parsed import Origin, Parsed


def read(column, cells, others=None, **settings):
    ids = ["1"] * len(cells)
    table = pa.table({"photo_id": ids, "owner_id": ids, column: cells, **(others or {})})
    parsed = Parsed.from_table(table, FileSettings(**settings), Origin(is_localised=True))
    return parsed.columns[column].values.to_pylist()


@pytest.mark.parametrize(
    ("cells", "ids"),
    [
        (["007", " NA ", "null", "12e34", "1.0"], ["007", "NA", "null", "12e34", "1.0"]),
        (["4.97051E+10", "4,97051E+10", "5e+10", "4.9E10", "9007199254740993.0"], [None] * 5),
        (["12.0", None, "Total"], ["12", None, "Total"]),
        (["49,705,107,542", "1,234", "7"], ["49705107542", "1234", "7"]),
        (["1.234.567", "1.2"], ["1.234.567", "1.2"]),
        ([2**63 - 1], ["9223372036854775807"]),
        ([49705107542.0, 2.0**53, 1.5, float("nan")], ["49705107542", None, None, None]),
        (pa.array([7, 49705107542.0], pa.float32()), ["7", None]),
        (pa.array(["a", "a"]).dictionary_encode(), ["a", "a"]),
    ],
)
def test_ids(cells, ids):
    assert read("photo_id", cells) == ids


@pytest.mark.parametrize("cell", ["-12.5", "-12,5", "−12.5", "(12.5)", "12.5-", "12.5° S", "-１２．５", " -1.25e1 "])
def test_latitudes(cell):
    assert read("latitude", [cell, "3 N", "3 W", "inf", "1e999"]) == [-12.5, 3, None, None, None]


@pytest.mark.parametrize(
    "cell",
    ["12°30'36\"S", "12° 30′ 36″ S", "12 deg 30' 36.00\" S", "S 12º 30,6'", "-12:30:36", "12 30 36 s", "-12°30'36''"],
)
def test_degrees_minutes_and_seconds(cell):
    wrong = ["12°30'W", "-12°30'S", "12°61'N", "12 O", "12.5 30.5"]
    assert read("latitude", [cell, "-0°30'", *wrong]) == [pytest.approx(-12.51), -0.5, *[None] * len(wrong)]


@pytest.mark.parametrize("marker", ["NULL", "NA", "nan", "None"])
def test_a_word_is_no_value_only_where_the_table_shows_that_it_means_none(marker):
    assert read("title", [marker, "\\N"], {"views": ["1", ""]}) == [marker, None]
    assert read("title", [marker, "x"], {"views": ["1", marker]}) == [None, "x"]
    assert read("tags", [marker, ""]) == [[marker], []]
    assert read("tags", [marker, "{a,b}"]) == [[], ["a", "b"]]


def test_views():
    cells = ["1,234", "1.234.567", "1 234", "1'234", "12,34,567", "1,234.00", "12.0", "1.5", "many", "1e30"]
    assert read("views", cells) == [1234, 1234567, 1234, 1234, 1234567, 1234, 12, None, None, None]


def test_the_coordinates_show_which_mark_groups_thousands():
    assert read("views", ["3.000"], {"lat": ["1,5"]}) == [3000]
    assert read("views", ["3.000"], {"lat": ["1.5"]}) == [3]
    with pytest.raises(InputError, match=r"row 1: '3\.000'"):
        read("views", ["3.000"])


@pytest.mark.parametrize(
    "cell",
    [
        "2021-03-25T15:06:00Z",
        "2021-03-25 15:06",
        "2021-03-25T17:36:00+02:30",
        "2021-03-25 10:06:00 -0500",
        "2021:03:25 15:06:00",
        "20210325T150600Z",
        "20210325150600",
        "1616684760",
        "1616684760000",
        "44280.6291666667",
        "3/25/21 3:06\u202fPM",
        "25.03.2021, 15:06",
        "Thu, 25 Mar 2021 15:06:00 GMT",
        "Thu Mar 25 15:06:00 +0000 2021",
        "March 25th, 2021 at 3:06 p.m.",
        1616684760,
        1616684760000.0,
        datetime(2021, 3, 26, 0, 6, tzinfo=ZoneInfo("Asia/Tokyo")),
    ],
)
def test_upload_times_become_utc(cell):
    assert read("uploaded_at", [cell]) == [datetime(2021, 3, 25, 15, 6, tzinfo=UTC)]


@pytest.mark.parametrize(
    "cell", ["2021-03-25T00:00+09:00", "3/25/2021 12:00 AM PST", datetime(2021, 3, 25, tzinfo=ZoneInfo("Asia/Tokyo"))]
)
def test_a_time_taken_keeps_its_clock(cell):
    assert read("taken_at", [cell]) == read("taken_at", [date(2021, 3, 25)]) == [datetime(2021, 3, 25)]


def test_impossible_times_are_unread():
    cells = ["2021-02-30", "0000-00-00 00:00:00", "2021-01-01 25:00", "0", "1.61668E+09", "2021-01-01 10:00 CST", "x"]
    assert read("uploaded_at", cells) == [None] * len(cells)
    assert read("taken_at", pa.array([2**62], pa.timestamp("ms"))) == [None]
    with pytest.raises(InputError, match="column 'taken_at'"):
        read("taken_at", pa.array([0], pa.timestamp("ms", tz="No/Where")))


def test_day_and_month_are_settled_by_the_file_or_the_setting():
    assert read("taken_at", ["01/02/2024", "13/02/2024"])[0] == datetime(2024, 2, 1)
    assert read("taken_at", ["01/02/2024"], {"uploaded_at": ["02/13/2024"]}) == [datetime(2024, 1, 2)]
    assert read("taken_at", ["01/02/2024", "02/13/2024"], date_order="day-first") == [datetime(2024, 2, 1), None]
    for cells in (["01/02/2024", "13/13/2024"], ["01/02/2024", "13/02/2024", "02/13/2024"]):
        with pytest.raises(InputError, match="date_order"):
            read("taken_at", cells)


def test_a_short_year_is_not_assumed_to_be_last():
    with pytest.raises(InputError, match="day-first or year-first"):
        read("taken_at", ["21-03-25"])
    assert read("taken_at", ["21-03-25"], date_order="year-first") == [datetime(2021, 3, 25)]
    assert read("taken_at", ["21-03-25", "99-12-31"])[0] == datetime(2021, 3, 25)
    assert read("taken_at", ["21-03-25", "31-12-99"])[0] == datetime(2025, 3, 21)


@given(st.lists(st.datetimes(datetime(1800, 1, 1), datetime(2100, 1, 1)), min_size=1, max_size=5))
def test_printed_times_read_back(times):
    assert read("taken_at", [*map(datetime.isoformat, times), "junk"])[:-1] == times
    printed = [time.strftime("%m/%d/%Y %I:%M:%S.%f %p") for time in times]
    assert read("taken_at", printed, date_order="month-first") == times


@pytest.mark.parametrize(
    ("cells", "tags"),
    [
        (["a b", None, '"old pier" c'], [["a", "b"], [], ["old pier", "c"]]),
        (["a, old pier,", "new york"], [["a", "old pier"], ["new york"]]),
        (["a;b, c", "d;e"], [["a", "b, c"], ["d", "e"]]),
        (["a b c d", "e f g h", "geo:at=1,2 i"], [list("abcd"), list("efgh"), ["geo:at=1,2", "i"]]),
        (['["a,b", "\\u00e9"]', "[]", "['c' 'd e']"], [["a,b", "é"], [], ["c", "d e"]]),
        (["[u'it\\'s', \"b\"]", '["cut", "sho'], [["it's", "b"], None]),
        (["[a, old pier]", "[]"], [["a", "old pier"], []]),
        (['{a,"old pier"}', "{}"], [["a", "old pier"], []]),
        (['[2019, null, "a"]', "('b',)", '["c", ["d"]]'], [["2019", "a"], ["b"], None]),
        (['{"a, b",NULL,"NULL","c\\"d}"}', "{e}"], [["a, b", "NULL", 'c"d}'], ["e"]]),
        (["black+%26+white,a%2Cb", "caf%C3%A9"], [["black & white", "a,b"], ["café"]]),
        (["c++,100%", "eiffel+tower"], [["c++", "100%"], ["eiffel+tower"]]),
        ([["a", None, " "], None], [["a"], []]),
    ],
)
def test_tags(cells, tags):
    assert read("tags", cells) == tags


def test_a_slice_of_a_table_is_read_from_its_own_start():
    assert read("tags", pa.array([["a", "b"], ["c", ""], ["d"]])[1:]) == [["c"], ["d"]]


def test_the_tag_separator_setting_wins():
    assert read("tags", ["old pier/a,b"], tag_separator="/") == [["old pier", "a,b"]]


def test_a_mark_inside_a_quoted_tag_is_no_separator():
    assert read("tags", ['sea "portland, oregon"', "sea sun"]) == [["sea", "portland, oregon"], ["sea", "sun"]]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"id": [1], "user_id": ["z"], "group_id": ["g"], "title": ["Admins"]}, "photos or memberships"),
        ({"photo_id": [1, 1, 2, 2, 3, 3], "owner_id": [1] * 6, "tags": ["sea", "sun"] * 3}, "a row for each tag"),
    ],
)
def test_a_layout_that_would_overwrite_good_values_is_refused(columns, message):
    with pytest.raises(InputError, match=message):
        Parsed.from_table(pa.table(columns))
