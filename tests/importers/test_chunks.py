"""A file read in chunks gives what it gives whole, wherever the row lies that decides how a column is read."""

import csv
import json
from datetime import UTC, datetime
from pathlib import Path
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipeline.config import FileSettings
from pipeline.errors import InputError
from pipeline.importers import batches, delimited, lines, parquet
from pipeline.importers.files import only_part
from pipeline.quality.at_once import find_failures_at_once
from pipeline.quality.validation import validate, validate_chunks
from pipeline.store import spool

NOW, ROWS = datetime(2026, 1, 1, tzinfo=UTC), 6
# The cells of most rows, those of the one that decides, and what the others then give: a value, or a refusal.
DECISIONS = {
    "date order": ({"taken": "01/02/2020"}, {"taken": "13/02/2020"}, {"taken_at": datetime(2020, 2, 1)}),
    "order by another column": (
        {"taken": "01.02.2020"},
        {"posted": "02.13.2020"},
        {"taken_at": datetime(2020, 1, 2)},
    ),
    "no date order": ({"taken": "01.02.2020"}, {"posted": "01/02/2020"}, "row {row}: '01/02/2020' could be"),
    "only ISO 8601": ({"taken": "2020-01-02T03"}, {"taken": "2 Jan 2020"}, {"taken_at": None}),
    "decimal mark": ({"views": "3.000"}, {"lat": "1,5", "lon": "2,5"}, {"views": 3000}),
    "thousands": ({"views": "3.000"}, {"views": "7"}, {"views": 3000}),
    "no thousands": ({"views": ""}, {"views": "3.000"}, "row {row}: '3.000' could have"),
    "marker": ({"title": "NA", "views": "1"}, {"views": "NA", "title": "x"}, {"title": None}),
    "marker in tags": ({"tags": "none"}, {"tags": ""}, {"tags": ["none"]}),
    "separator": ({"tags": "old pier"}, {"tags": "a;b"}, {"tags": ["old pier"]}),
    "brackets": ({"tags": "[a]"}, {"tags": "b"}, {"tags": ["[a]"]}),
    "encoded": ({"tags": "a+b", "title": "c+d"}, {"tags": "%26"}, {"tags": ["a b"], "title": "c d"}),
    "not encoded": ({"tags": "%26"}, {"tags": "é!"}, {"tags": ["%26"]}),
    "title not encoded": ({"tags": "%26", "title": "c+d"}, {"title": "e f"}, {"tags": ["&"], "title": "c+d"}),
    "float endings": ({"owner": "12.0"}, {"owner": "13"}, {"owner_id": "12.0"}),
    "grouped ids": ({"owner": "1,234"}, {"owner": "1,234,567"}, {"owner_id": "1234"}),
    "ids not grouped": ({"owner": "1,234,567"}, {"owner": "1234"}, {"owner_id": "1,234,567"}),
    "not empty": ({"title": ""}, {"title": "x"}, {"title_observed_at": NOW}),
    "not swapped": ({"lat": "100", "lon": "5"}, {"lat": "5", "lon": "100"}, {"latitude": None}),
    "swapped": ({"lat": "100", "lon": "5"}, {"lat": "5"}, "swapped"),
}
CELLS = {
    "id": ["1", "2", "3", "4", "5", "6", "7", ""],
    "author": ["ann", "bo", "cy", ""],
    "title": ["a", "b", "", "NA", "#REF!"],
    "tags": ["a", "b", "", "c;d", "e f"],
    "lat": ["1.5", "2.5", "0", "", "NA"],
    "lon": ["3.5", "0", "200"],
    "updated_at": ["2020-01-01", "2021-01-01", "2021-01-01", "", "never"],
    "ispublic": ["1"] * 12 + ["0"],
    "source": ["", "", "flickr/2020-01-01", "flickr/2020-01-02"],
}


@pytest.fixture(autouse=True)
def tiny_chunks(monkeypatch):
    for module, name, size in [
        (spool, "MOST_BYTES_HELD", 0),
        (spool, "ROWS_A_CHUNK", 3),
        (batches, "ROWS_A_BATCH", 1),
        (parquet, "ROWS_A_READ", 1),
        (lines, "BLOCK_LENGTH", 1),
        (delimited, "LINES_SAMPLED", 2),
    ]:
        monkeypatch.setattr(module, name, size)


def write(name, rows):
    names = list(dict.fromkeys(key for row in rows for key in row))
    if name.endswith(".parquet"):
        pq.write_table(pa.table({key: [row.get(key) for row in rows] for key in names}), name)
    elif name.endswith(".jsonl"):
        Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    else:
        with Path(name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([names, *([row.get(key) for key in names] for row in rows)])
    return Path(name)


def in_chunks(part, shelves):
    chunks = part.read_in_chunks(FileSettings(), shelves)
    assert len(chunks) > 1
    validated = validate_chunks(chunks, NOW, shelves, find_failures_at_once)
    return validated, list(validated.observations), pa.concat_tables(validated.faults), list(chunks)


def whole(part, _):
    validated = validate(parsed := part.read(FileSettings()), NOW, find_failures_at_once)
    return validated, [validated.observations], validated.faults, [parsed]


def outcome(read, path):
    with only_part(path) as part, spool.Spool() as shelves:
        try:
            validated, tables, faults, chunks = read(part, shelves)
        except InputError as error:
            return str(error)
        rows = [{"crawl_source": None} | row for table in tables for row in table.to_pylist()]
        return {
            "rows": sorted(rows, key=lambda row: row["photo_id"]),
            "faults": faults.to_pylist(),
            "summary": (validated.checks, validated.counts, {parsed.ignored_columns for parsed in chunks}),
        }


@pytest.mark.parametrize("decision", DECISIONS)
@pytest.mark.parametrize("place", [0, ROWS - 1])
def test_the_deciding_row_may_be_first_or_last(decision, place):
    usual, deciding, expected = DECISIONS[decision]
    rows = [{"id": number, "owner": "ann"} | usual | (deciding if number == place else {}) for number in range(ROWS)]
    found = outcome(in_chunks, write("a.csv", rows))
    if isinstance(expected, str):
        assert expected.format(row=place + 2) in found
    else:
        others = [row for row in found["rows"] if row["photo_id"] != str(place)]
        assert [{key: row[key] for key in expected} for row in others] == [expected] * (ROWS - 1)


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
@pytest.mark.parametrize("seed", range(3))
def test_repeats_faults_and_counts_are_those_of_the_whole_file(name, seed):
    random = Random(seed)
    rows = [{key: random.choice(cells) for key, cells in CELLS.items() if random.random() < 0.9} for _ in range(18)]
    expected = outcome(whole, path := write(name, rows))
    assert expected["summary"][1].duplicate
    assert expected["faults"]
    assert outcome(in_chunks, path) == expected


def test_a_photos_rows_for_each_tag_may_lie_far_apart():
    rows = [{"id": number, "owner": "ann", "tags": tag} for tag in "ab" for number in range(3)]
    assert "a row for each tag" in outcome(in_chunks, write("a.csv", rows))


def test_a_late_private_row_hides_the_text_of_an_early_damaged_one():
    Path("a.csv").write_text("id,owner,private\n1,secret\n2,a,0\n3,a,0\n4,a,1\n")
    assert [(fault["row"], fault["value"]) for fault in outcome(in_chunks, Path("a.csv"))["faults"]] == [(2, "")]


def test_json_keys_and_types_may_change_late():
    rows = [{"id": number, "owner": "ann", "tags": ["a b"]} for number in range(3)]
    found = outcome(in_chunks, write("a.jsonl", [*rows, {"id": 3, "owner": "ann", "keywords": "c d", "views": 1}]))
    assert [(row["tags"], row["views"]) for row in found["rows"]] == [(["a b"], None)] * 3 + [(["c", "d"], 1)]


def test_the_pieces_of_a_parquet_table_get_one_type():
    Path("t").mkdir()
    write("t/a.parquet", [{"id": number, "owner": "ann", "views": None} for number in range(3)])
    write("t/b.parquet", [{"id": 3.0, "owner": "ann", "views": 7}])
    assert outcome(in_chunks, Path("t")) == outcome(whole, Path("t"))
    assert [row["views"] for row in outcome(in_chunks, Path("t"))["rows"]] == [None, None, None, 7]
