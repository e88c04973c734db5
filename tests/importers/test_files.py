import bz2
import csv
import gzip
import json
import lzma
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config import FileSettings
from pipeline.errors import InputError, SettingsError
from pipeline.importers.batches import ROWS_A_BATCH
from pipeline.importers.files import read_file
from pipeline.importers.lines import MAX_LINE_LENGTH
from pipeline.quality.validation import validate
from pipeline.spreadsheets import escape_formulas
from pipeline.store.schemas import PHOTOS
from tests.importers.reading import column, faults, read, workbook, zipped

PHOTO = {
    "photo_id": "007",
    "owner_id": "NA",
    "title": "Pier, east",
    "tags": ["sea", "old pier"],
    "latitude": 50.5,
    "longitude": -1.25,
    "uploaded_at": datetime(2021, 3, 25, 10, tzinfo=UTC),
    "taken_at": datetime(1858, 1, 2),
    "views": 1520,
    "license": None,
}
HEADER = "photo_id,owner_id,title,tags,latitude,longitude,uploaded_at,taken_at,views"
ROW = '007,NA,"Pier, east","sea,old pier",50.5,-1.25,2021-03-25T10:00:00Z,1858-01-02,1520'
AS_CELLS = {"tags": "sea; old pier", "uploaded_at": datetime(2021, 3, 25, 10), "taken_at": "1858-01-02"}
SAVED = {
    "plain.csv": f"{HEADER}\n{ROW}\n",
    "windows.CSV": f"\ufeff{HEADER}\r\n{ROW}\r\n",
    "mac.csv": f"{HEADER}\r{ROW}",
    "titled.csv": f"Our photos\n\n{HEADER}\n,,,\n{ROW}\n\n",
    "trailing.csv": f"{HEADER}\n{ROW},\n",
    "trailing-header.csv": f"{HEADER},\n{ROW}\n",
    "german.csv": "sep=;\nID;Owner;TITLE;Tags;Lat;Lng;Date Upload;dateTaken;Views\n"
    "007;NA;Pier, east;sea, old pier;50,5;-1,25;25.03.2021 10:00;02.01.1858;1.520\n",
    "tabs.tsv": HEADER.replace(",", "\t") + "\n007\tNA\tPier, east\t['sea', 'old pier']\t50.5\t-1.25\t1616666400\t"
    "Jan 2, 1858\t1,520\n",
    "lines.json": json.dumps(PHOTO, default=str),
    "table.parquet": pa.Table.from_pylist([PHOTO]),
    "list.json": json.dumps([PHOTO], default=str, indent=2),
    "wrapped.json": json.dumps({"count": 1, "data": [PHOTO]}, default=str),
    "postgres.txt": f"{HEADER},license\n".replace(",", "|")
    + '007|NA|Pier, east|{sea,"old pier"}|50°30′N|1 deg 15\' 0" W|2021-03-25 11:00:00+01|1858-01-02|1520|\\N',
    "book.xlsx": workbook(
        [["Our photos"], [], [None, *PHOTO], [], [None, *(PHOTO | AS_CELLS).values()]],
    ),
    "a.csv.gz": gzip.compress(f"{HEADER}\n".encode()) + gzip.compress(ROW.encode()),
    "a.csv.BZ2": bz2.compress(f"{HEADER}\n".encode()) + bz2.compress(ROW.encode()),
    "a.csv.xz": lzma.compress(f"{HEADER}\n{ROW}".encode()),
    "a.jsonl.zst": pa.compress(json.dumps(PHOTO, default=str).encode(), "zstd", asbytes=True),
    "a.zip": zipped({"../../a.csv": "x", "/tmp/photos.csv": f"{HEADER}\n{ROW}", "__MACOSX/b.csv": "x"}),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_photo(name):
    parsed = read(name, SAVED[name])
    assert {name: column(parsed, name) for name in PHOTO} == {name: [value] for name, value in PHOTO.items()}
    assert not parsed.damage


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "\ufeff\n \n", "is empty"),
        ("a.xyz", "x", "extension"),
        ("a.parquet", "PAR1 and no more", "cut short"),
        ("a.csv", "photo_id,owner_id\n1,é".encode("cp1252"), "files.encoding"),
        ("a.csv", "photo_id,owner_id\n1,a".encode("utf-16"), "files.encoding"),
        ("a.jsonl", '{"id": 1}'.encode("utf-16-le"), "files.encoding"),
        ("a.csv", "Report\nphoto_id;who\n1;a", "It has 'photo_id', 'who'"),
        ("a.jsonl", '{"photo_id": 1, "wh\\no": 2}', "It has 'photo_id', 'wh"),
        ("a.csv", "photo_id,owner_id,Photo ID\n", "more than one photo_id"),
        ("a.csv", "owner_id,contact_id,group_id\n", "contacts or memberships"),
        ("a.csv", "id,owner,taken_at\n1,a,2020-01-01\n\n2,a,01/02/2024", "row 4: '01/02/2024'.*files.date_order"),
        ("a.json", '[\n{"id": 1, "owner": 2},\n{"id": 3, "owner"', "not valid JSON at line 3"),
        ("a.json", '{"stat": "fail", "code": 100}', "the reply is an error"),
        ("a.xml", '<rsp stat="ok"><contacts><contact nsid="1"/></contacts></rsp>', "not about photos"),
        ("a.xml", '<!DOCTYPE rsp [<!ENTITY a "b">]><rsp stat="ok">&a;</rsp>', "no whole reply"),
        pytest.param("a.csv.gz", gzip.compress(b"id,owner\n1,a\n")[:-9], "cut short", id="cut gzip"),
        pytest.param("a.csv.bz2", bz2.compress(b"id,owner\n1,a\n")[:-9], "cut short", id="cut bzip2"),
        ("a.csv.xz", "id,owner\n1,a\n", "misnamed"),
        ("a.zip", "PK and no more", "cut short"),
        ("a.xlsx", "id,owner\n1,a\n", "no spreadsheet"),
        ("a.csv", "id,owner,lat,lon\n1,a,-122,47\n2,a,-110,44\n3,a,139,35\n4,a,2,48", "swapped"),
        ("a.json", "id,owner\n1,2", "not valid JSON"),
        ("a.parquet", pa.table({"id": ["1"], "owner": [{"name": "a"}]}), "column 'owner'"),
        pytest.param("a.csv", "id,owner\n1," + "a" * MAX_LINE_LENGTH, "line 2: over the limit", id="long line"),
        pytest.param("a.csv", "id,owner,title\n" + 'a",b,"c\n' * 5000, "too many quotes", id="endless quotes"),
    ],
)
def test_an_unreadable_file_gets_one_line(name, content, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}") as refusal:
        read(name, content)
    assert "\n" not in str(refusal.value)


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_file(tmp_path / "gone.csv", FileSettings())


def test_the_columns_setting_names_what_is_unusual_and_hides_what_misleads():
    columns = {"fotograf": "owner_id", "Title": ""}
    for name, text in (
        ("a.csv", "id,owner,Fotograf,Title\n1,x,ann,Dr"),
        ("a.json", '{"id":1,"owner":"x","Fotograf":"ann"}'),
    ):
        parsed = read(name, text, columns=columns)
        assert (column(parsed, "owner_id"), column(parsed, "title")) == (["ann"], [None])
    with pytest.raises(SettingsError, match="no field 'ownr'"):
        read("a.csv", "id,owner", columns={"owner": "ownr"})


def test_a_name_stands_for_the_owner_only_in_a_file_without_ids():
    named = '{"id": 2, "ownername": "Bo"}'
    assert column(read("a.jsonl", named), "owner_id") == ["Bo"]
    parsed = read("a.jsonl", '{"id": 1, "owner": "1@N0", "ownername": "Ann"}\n' + named)
    assert (column(parsed, "owner_id"), column(parsed, "owner_name")) == (["1@N0", None], ["Ann", "Bo"])


def test_a_sheet_keeps_its_row_numbers_and_knows_a_rounded_id():
    result = validate(read("a.xlsx", workbook([[], ["id", "owner"], [49705107542, 7], [], [1234567890123456789, 7]])))
    assert result.observations.select(["photo_id", "owner_id"]).to_pylist() == [
        {"photo_id": "49705107542", "owner_id": "7"}
    ]
    assert [fault[:2] for fault in faults(result)] == [(5, "row")]


def test_the_pieces_of_a_parquet_table_are_one_with_their_folders_as_text(tmp_path):
    table = pa.table({"photo_id": [1, 2, 3], "owner_id": ["007", "1@N0", None]})
    pq.write_to_dataset(table, tmp_path / "t", partition_cols=["owner_id"])
    parsed = read_file(tmp_path / "t", FileSettings())
    assert dict(zip(column(parsed, "photo_id"), column(parsed, "owner_id"), strict=True)) == {
        "1": "007",
        "2": "1@N0",
        "3": None,
    }


def test_the_encoding_setting_is_used():
    content = "id,owner,title\n1,a,café".encode("cp1252")
    assert column(read("a.csv", content, encoding="cp1252"), "title") == ["café"]
    with pytest.raises(InputError, match=r"files\.encoding"):
        read("a.csv", content, encoding="no-such")


@pytest.mark.parametrize(
    ("header", "dataset", "ignored"),
    [
        ("id,photo_id,owner,title,group_id,secret", "photos", ("id", "group_id", "secret")),
        ("owner_id,contact_id", "contacts", ()),
        ("Owner,Group ID", "memberships", ()),
        ("photo_id,neighbor_id,weight", "similarities", ()),
    ],
)
def test_a_header_alone_is_an_empty_import_of_its_dataset(header, dataset, ignored):
    parsed = read("a.csv", header)
    result = validate(parsed)
    assert (parsed.dataset.name, parsed.ignored_columns, result.counts.read) == (dataset, ignored, 0)
    assert result.observations.schema == parsed.dataset.observation_schema


def test_csv_rows_are_numbered_as_a_spreadsheet_shows_them():
    text = (
        'Title\nid,owner,title\n1,a,"two\nlines, or, so"\n\n2,a\n3,a,shifted,\nid,owner,title\n,a,x\n4,a,last\n5,a,\n'
    )
    result = validate(read("a.csv", text))
    assert faults(result) == [
        (5, "row", "the row has 2 cells where the header has 3"),
        (6, "row", "the row has 4 cells where the header has 3"),
        (7, "row", "the row repeats the header"),
        (8, "row", "photo_id is missing"),
    ]
    assert result.faults["photo_id"][0].as_py() == "2"
    assert result.observations["title"].to_pylist() == ["two\nlines, or, so", "last", None]


@pytest.mark.parametrize("later", ["3,a,plain,7", '3,a,"quoted, well",7', '3,a,a print of 12",7', '3,a,x,7"'])
def test_an_unclosed_quote_costs_only_its_row(later):
    result = validate(read("a.csv", f'id,owner,title,license\n1,a,"open,5\n2,a,fine,6\n{later}\n4,a,end,8\n'))
    assert faults(result) == [(2, "row", "a quote is not closed")]
    assert result.observations["photo_id"].to_pylist() == ["2", "3", "4"]


def test_quotes_in_an_unquoted_cell_stay():
    assert column(read("a.tsv", 'id\towner\ttitle\n1\ta\t"Old" geyser\n'), "title") == ['"Old" geyser']


def test_a_damaged_row_does_not_make_an_empty_column_clear_values():
    result = validate(read("a.csv", "title,id,owner\n,1,a\nstray\n"))
    assert result.observations["title_observed_at"].to_pylist() == [None]


def test_json_lines_fail_one_at_a_time():
    lines = [
        '{"id": 12345678901234567890123, "owner": "a", "title": "x\\u0000\\ud800", "tags": ["b\\udc00", 7]}',
        "",
        '{"id": 2, "owner": ',
        "[1, 2]",
        '{"id": 3, "owner": "a", "more": ' + "[" * 50_000 + "]" * 50_000 + "}",
        '{"id": {"x": 1}, "owner": "a"}',
        '{"photo_id": 5.0, "Owner": "a", "title": {"x": 1}, "tags": "c d"}',
        '{"id": "6", "owner": "a", "title": null}',
        '{"id": "7\\ud800", "owner": "a"}',
    ]
    result = validate(read("a.jsonl", "\n".join(lines)))
    assert [fault[:2] for fault in faults(result)] == [*((n, "row") for n in (3, 4, 5, 6)), (7, "value"), (9, "row")]
    assert result.observations.select(["photo_id", "title", "tags"]).to_pydict() | {
        f"has_{fact}": result.observations[f"{fact}_observed_at"].is_valid().to_pylist() for fact in ("title", "tags")
    } == {
        "photo_id": ["12345678901234567890123", "5", "6"],
        "title": ["x\0\ufffd", None, None],
        "has_title": [True, False, True],
        "tags": [["b\ufffd", "7"], ["c", "d"], None],
        "has_tags": [True, True, False],
    }


def test_a_key_may_first_appear_in_a_late_line():
    rows = [{"id": number, "owner": "a"} for number in range(ROWS_A_BATCH + 1)]
    rows[-1]["tags"] = ["old pier"]
    tags = read("a.jsonl", "\n".join(map(json.dumps, rows))).columns["tags"]
    assert (tags.is_stated.sum(), tags.values[-1].as_py()) == (1, ["old pier"])


TEXT = st.text(st.sampled_from("ab é,;\"'=+-@\\[]{\t\n\r\0𝄞"), max_size=12).filter(str.strip)


@given(st.lists(st.tuples(TEXT, st.lists(TEXT, max_size=3)), min_size=1, max_size=5))
def test_an_export_imports_to_the_same_values(tmp_path_factory, photos):
    path = tmp_path_factory.mktemp("export") / "photos.csv"
    titles, tags = map(list, zip(*photos, strict=True))
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, PHOTOS.schema.names)
        writer.writeheader()
        for title, cell in zip(escape_formulas(pa.array(titles)).to_pylist(), tags, strict=True):
            writer.writerow({"photo_id": "'-1", "owner_id": "a", "title": title, "tags": json.dumps(cell)})
    parsed = read_file(path, FileSettings())
    assert (column(parsed, "title"), column(parsed, "tags")) == (titles, tags)
    assert set(column(parsed, "photo_id")) == {"-1"}


@pytest.mark.parametrize("cell", ["202401310930", "20240131T0930", '"1,706,693,400"'])
def test_a_time_in_digits(cell):
    times = column(read("a.csv", f"id,owner,uploaded\n1,a,{cell}"), "uploaded_at")
    assert times == [datetime(2024, 1, 31, 9, 30, tzinfo=UTC)]
