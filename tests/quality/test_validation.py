import os
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest

from pipeline.quality.parsed import Parsed
from pipeline.quality.rules import MAX_ID_LENGTH, MAX_TAG_LENGTH, MAX_TAGS, MAX_TEXT_LENGTH
from pipeline.quality.validation import validate
from pipeline.store.schemas import FAULTS, PHOTOS

NOW = datetime(2025, 6, 1, tzinfo=UTC)
GOOD = {
    "owner_id": "a",
    "title": "NA",
    "tags": "sea",
    "latitude": "0",
    "longitude": "180",
    "uploaded_at": "2020-01-01",
    "taken_at": "1858-01-01",
    "views": "0",
    "license": "4",
    "updated_at": "2021-01-01",
}
# The rule, the cells that break it, and the fact that is lost; without one, the row is.
BAD = [
    ("photo_id_present", {"photo_id": " "}, None),
    ("photo_id_exact", {"photo_id": "4.97051E+10", "views": "-1"}, None),
    ("photo_id_length", {"photo_id": "9" * (MAX_ID_LENGTH + 1)}, None),
    ("photo_id_printable", {"photo_id": "1\0"}, None),
    ("owner_id_present", {"owner_id": None}, None),
    ("title_length", {"title": "x" * (MAX_TEXT_LENGTH + 1)}, "title"),
    ("tags_readable", {"tags": '["cut'}, "tags"),
    ("tags_count", {"tags": "a " * (MAX_TAGS + 1)}, "tags"),
    ("tags_length", {"tags": "a" * (MAX_TAG_LENGTH + 1)}, "tags"),
    ("latitude_readable", {"latitude": "north"}, "position"),
    ("latitude_in_range", {"latitude": "91", "longitude": "999"}, "position"),
    ("longitude_in_range", {"longitude": "-180.1"}, "position"),
    ("position_complete", {"latitude": None}, "position"),
    ("position_not_zero", {"longitude": "0.0"}, "position"),
    ("position_not_minus_one", {"latitude": "-1.0", "longitude": "-1"}, "position"),
    ("uploaded_at_not_too_old", {"uploaded_at": "1970-01-01"}, "uploaded_at"),
    ("uploaded_at_not_future", {"uploaded_at": "2025-06-03"}, "uploaded_at"),
    ("taken_at_readable", {"taken_at": "2021-02-30"}, "taken_at"),
    ("taken_at_not_too_old", {"taken_at": "0001-01-01"}, "taken_at"),
    ("views_readable", {"views": "many"}, "views"),
    ("views_not_negative", {"views": "-1"}, "views"),
    ("updated_at_not_future", {"updated_at": "2025-06-03"}, "updated_at"),
]


def judge(table):
    return validate(Parsed.from_table(pa.table(table)), NOW)


@pytest.fixture(scope="module")
def mixed():
    rows = [{"photo_id": name, **GOOD, **cells} for name, cells, _ in [*BAD, ("good", {}, None)]]
    return judge(pa.Table.from_pylist(rows))


@pytest.mark.parametrize(("row", "name", "fact"), [(row, name, fact) for row, (name, _, fact) in enumerate(BAD, 1)])
def test_each_fault_costs_what_it_should(mixed, row, name, fact):
    assert [check.failed for check in mixed.checks if check.name == name] == [1]
    dropped = [fault["dropped"] for fault in mixed.faults.to_pylist() if fault["row"] == row]
    assert dropped == ["value" if fact else "row"]
    photos = {photo["photo_id"]: photo for photo in mixed.observations.to_pylist()}
    if fact is None:
        assert name not in photos
    elif fact == "updated_at":
        assert photos[name]["observed_at"] == NOW
    else:
        lost = dict.fromkeys([*PHOTOS.facts[fact], f"{fact}_observed_at"])
        assert photos[name] == photos["good"] | {"photo_id": name} | lost


def test_counts_checks_and_faults_agree(mixed):
    assert mixed.counts.model_dump() == {"read": 23, "kept": 18, "duplicate": 0, "quarantined": 5, "dropped_values": 17}
    assert sum(check.failed for check in mixed.checks) == len(mixed.faults) == len(BAD)
    assert (mixed.faults.schema, mixed.observations.schema) == (FAULTS, PHOTOS.observation_schema)


def test_an_empty_cell_clears_but_an_empty_column_says_nothing():
    columns = {
        "id": [1, 2],
        "owner": [1, 1],
        "tags": ["a", ""],
        "title": ["", None],
        "lat": [1, None],
        "lon": [1, None],
    }
    photo = judge(columns).observations.to_pylist()[1]
    assert {fact for fact in PHOTOS.facts if photo[f"{fact}_observed_at"]} == {"owner_id", "tags", "position"}
    assert (photo["tags"], photo["latitude"]) == ([], None)
    for tags in (["[]"], [[]], [None]):
        assert not Parsed.from_table(pa.table({"id": [1], "owner": [1], "tags": tags})).columns["tags"].is_stated.any()


def test_repeats_merge_as_replaying_them_in_time_order_would():
    random = np.random.default_rng(0)
    rows = [
        {"id": random.integers(60), "owner": row, "views": random.integers(-5, 5), "updated_at": time}
        for row, time in enumerate(random.choice([None, "2020-01-01", "2021-01-01"], 200))
    ]
    expected = {}
    for row in sorted(rows, key=lambda row: row["updated_at"] or "now"):
        views = row["views"] if row["views"] >= 0 else expected.get(str(row["id"]), (None, None))[1]
        expected[str(row["id"])] = (str(row["owner"]), views)
    result = judge(pa.Table.from_pylist(rows))
    assert {row["photo_id"]: (row["owner_id"], row["views"]) for row in result.observations.to_pylist()} == expected
    assert (result.counts.kept, result.counts.duplicate) == (len(expected), 200 - len(expected))


def test_pairs():
    contacts = judge({"owner_id": ["a", "a", "a", "ab", "a"], "contact_id": ["bc", "bc", "a", "c", None]})
    assert (contacts.counts.kept, contacts.counts.duplicate, contacts.faults["row"].to_pylist()) == (2, 1, [3, 5])
    weights = [0.5, 0, float("nan"), None]
    similar = judge({"photo_id": [1] * 4, "neighbour_id": [2, 3, 4, 5], "similarity": weights})
    assert (similar.observations["similarity"].to_pylist(), similar.counts.quarantined) == ([0.5], 3)


def test_every_row_may_be_bad():
    result = judge({"photo_id": [None, None], "owner_id": [None, "a"]})
    assert (len(result.observations), result.counts.quarantined) == (0, 2)


def test_the_library_loads_late_says_nothing_and_leaves_nothing(tmp_path):
    script = (
        "import sys, pyarrow as pa, pipeline.importers.files, pipeline.quality.validation as v\n"
        "assert 'great_expectations' not in sys.modules\n"
        "assert v.validate(v.Parsed.from_table(pa.table({'id': [1, None], 'owner': [1, 1]}))).counts.kept == 1"
    )
    environment = os.environ | {"HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr, list(tmp_path.iterdir())) == (0, "", "", [])
