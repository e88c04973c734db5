import csv
import json
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.api import Collection
from pipeline.config import FileSettings
from pipeline.errors import InputError
from pipeline.exports import tables
from pipeline.exports.tables import write_table
from pipeline.importers.files import read_file
from pipeline.spreadsheets import escape_formulas, unescape_formulas
from pipeline.stages.tables import TABLES
from pipeline.store.schemas import PHOTOS
from tests.samples import photo, write_rows

AWKWARD = ["=1+1", "+1", "-a", "@x", "'=quoted", 'say "hi", twice', "two\nlines", "007", "NA", "金閣寺; a b"]


@pytest.mark.parametrize("out", ["out.csv", "out.parquet", "out.jsonl"])
def test_an_export_imports_again_to_the_same_values(out):
    times = {"uploaded_at": "2020-03-04T05:06:07+02:00", "taken_at": "2020-03-01 23:59:59"}
    rows = [
        photo(f"0{number}", f"-{number}@N00", title=text, tags=[text, "b"], latitude=-1 / 3, longitude=179.9, **times)
        for number, text in enumerate(AWKWARD)
    ]
    first, second = Collection("first"), Collection("second")
    first.import_files(write_rows("photos.jsonl", [*rows, photo("bare", tags=[])]))
    first.export("photos", out)
    second.import_files(out)
    assert first.table("photos")["title"].to_pylist() == [*AWKWARD, None]
    assert second.table("photos").drop_columns("source") == first.table("photos").drop_columns("source")
    assert second.export("photos", out) == len(rows) + 1


def test_no_cell_starts_a_formula():
    collection = Collection("store")
    collection.import_files(write_rows("=a.jsonl", [photo(text, title=text, views=text) for text in AWKWARD[:4]]))
    for table in ("photos", "quarantine"):
        collection.export(table, "out.csv")
        with Path("out.csv").open(newline="") as file:
            cells = [cell for row in csv.reader(file) for cell in row]
        assert "'=1+1" in cells
        assert not any(cell.startswith(tuple("=+-@")) for cell in cells)


@given(st.lists(st.text("'=+-@\t\ra ")))
def test_escaping_can_be_undone(texts):
    assert unescape_formulas(escape_formulas(pa.array(texts, pa.string()))).to_pylist() == texts


def test_an_unknown_extension_writes_nothing(published, tmp_path):
    with pytest.raises(InputError, match=r"one of \.csv, "):
        published.export("tags", "out.xlsx")
    assert list(tmp_path.iterdir()) == []


def test_an_imported_file_is_not_overwritten_by_another_table():
    Path("photos.csv").write_text("photo_id,owner_id\n1,ann\n")
    collection = Collection("store")
    collection.import_files("photos.csv")
    with pytest.raises(InputError, match="you imported"):
        collection.export("quarantine", "./photos.csv")
    assert Path("photos.csv").read_text() == "photo_id,owner_id\n1,ann\n"


@pytest.mark.parametrize(
    "content",
    [
        "photo_id,owner_id,my_notes\n1,ann,keep this\n",
        "photo_id,owner_id\n1,ann\n2,\n",
        "photo_id,owner_id,views\n1,ann,many\n",
        "photo_id,owner_id,is_public\n1,ann,1\n2,ann,0\n",
        "owner_id,contact_id\nann,bo\n",
    ],
)
def test_the_photos_do_not_overwrite_a_file_that_held_more(content):
    Path("mine.csv").write_text(content)
    collection = Collection("store")
    collection.import_files("mine.csv")
    with pytest.raises(InputError, match="you imported"):
        collection.export("photos", "mine.csv")
    assert Path("mine.csv").read_text() == content


TEXT = st.text(
    st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from("'\"=-,;[]\\\n\r\u2028 "), max_size=6
)
FILLED = TEXT.filter(lambda text: pc.utf8_is_space(text + " ").as_py() is False)
TIMES = st.datetimes(datetime(1971, 1, 2), datetime(2025, 1, 1))
ROWS = st.fixed_dictionaries(
    {
        "photo_id": st.from_regex(r"[-=0'a][0-9a]{0,20}", fullmatch=True),
        "owner_id": st.sampled_from(["@ann", "007", "12@N00", "NA"]),
        "title": st.none() | FILLED,
        "tags": st.lists(FILLED, max_size=3),
        "latitude": st.floats(-90, 90),
        "longitude": st.floats(-180, 180),
        "uploaded_at": st.none() | TIMES.map(lambda time: time.replace(tzinfo=UTC)),
        "taken_at": st.none() | TIMES,
        "views": st.none() | st.integers(0, 10**12),
        "license": st.sampled_from([None, "4", "CC BY 2.0"]),
    }
)


@settings(max_examples=25)
@given(st.lists(ROWS, min_size=1, max_size=4))
def test_any_values_survive_csv_and_json(rows):
    table = pa.Table.from_pylist([rows[0], *rows], PHOTOS.schema)[1:]
    for out in map(Path, ("any.csv", "any.jsonl")):
        write_table(iter([table]), out)
        columns = read_file(out, FileSettings()).columns
        assert {name: columns[name].values.to_pylist() for name in table.column_names} == table.to_pydict()
    lines = Path("any.jsonl").read_text(encoding="utf-8").splitlines()
    assert [json.loads(line)["tags"] for line in lines] == [row["tags"] for row in rows]


@pytest.mark.parametrize("name", TABLES)
def test_duckdb_reads_every_table_in_every_format(name, published, monkeypatch):
    monkeypatch.setattr(tables, "BATCH_ROWS", 1000)
    expected = published.table(name)
    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as database:
        database.register("expected", expected)
        types = {column: kind for column, kind, *_ in database.sql("describe expected").fetchall()}
        readers = {
            "out.parquet": "from 'out.parquet'",
            "out.jsonl": f"from read_json('out.jsonl', columns={types}, format='newline_delimited')",
            "out.csv": f"from read_csv('out.csv', columns={types}, header=true)",
        }
        for out, query in readers.items():
            assert published.export(name, out) == len(expected)
            found = database.sql(query).to_arrow_table().cast(expected.schema)
            if (name, out) == ("quarantine", "out.csv"):
                found = found.set_column(found.column_names.index("value"), "value", unescape_formulas(found["value"]))
            assert found == expected


@pytest.mark.parametrize("name", ["photos", "places", "clusters"])
def test_geopandas_reads_the_map_formats(name, published, monkeypatch):
    import geopandas

    monkeypatch.setattr(tables, "BATCH_ROWS", 100)
    expected = published.table(name).to_pandas()
    for out, read in {"out.geojson": geopandas.read_file, "out.geoparquet": geopandas.read_parquet}.items():
        published.export(name, out)
        found = read(out)
        assert found.crs.equals("EPSG:4326", ignore_axis_order=True)
        assert found.geometry.x.equals(expected.longitude)
        assert found.geometry.y.equals(expected.latitude)
        assert found.geometry.isna().equals(expected.latitude.isna())
        assert found.iloc[:, 0].to_list() == expected.iloc[:, 0].to_list()
    with pytest.raises(InputError, match="no positions"):
        published.export("tags", "tags.geojson")


def test_no_rows_and_no_number_are_still_valid_json():
    table = pa.table({"latitude": [1.0], "longitude": [2.0], "score": [float("nan")]})
    for parts, scores in (([table[:0]], []), ([table[:0], table, table[:0]], [None])):
        write_table(iter(parts), out := Path("out.geojson"))
        assert [each["properties"]["score"] for each in json.loads(out.read_text())["features"]] == scores


@pytest.mark.parametrize("ending", tables.FORMATS)
def test_memory_does_not_grow_with_the_table_and_a_failure_keeps_the_old_file(ending, monkeypatch):
    monkeypatch.setattr(tables, "BATCH_ROWS", 1000)
    held = []

    def parts():
        for _ in range(40):
            held.append(pa.total_allocated_bytes())
            yield pa.table({"tag": ["a"] * 500, "latitude": [1.5] * 500, "longitude": [2.5] * 500})
        raise InputError("A part is damaged.")

    (out := Path(f"out{ending}")).write_text("old")
    with pytest.raises(InputError, match="damaged"):
        write_table(parts(), out)
    assert max(held[20:]) <= max(held[:20])
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


def test_filters_choose_by_owner_day_and_rank(published):
    photos, tags = published.table("photos").to_pandas(), published.table("tags").to_pandas()
    owners, days = photos.owner_id.value_counts().index[:3].to_list(), photos.uploaded_at.dt.date
    first, last = sorted(set(days[photos.owner_id.isin(owners)]))[1:3]
    chosen = photos.photo_id[photos.owner_id.isin(owners) & days.between(first, last)]
    expected = tags[tags.photo_id.isin(chosen) & (tags["rank"] <= 2)].reset_index(drop=True)
    assert 0 < len(expected) < 2 * photos.owner_id.isin(owners).sum()
    found = published.table("tags", owners=owners, first_day=first, last_day=str(last), top=2)
    assert found.to_pandas().equals(expected)
    for name, filters, cause in (
        ("tags", {"owners": "nobody"}, "No photo has the owner"),
        ("clusters", {"owners": owners}, "are for the tables"),
        ("photos", {"top": 1}, "are for the tables"),
        ("tags", {"first_day": "2024-02-02", "last_day": "2024-02-01"}, "after"),
    ):
        with pytest.raises(InputError, match=cause):
            published.table(name, **filters)


def test_a_photos_day_is_its_upload_or_else_when_it_was_taken():
    rows = [
        photo("both", uploaded_at="2020-03-01T23:59:59Z", taken_at="2019-01-01 10:00:00"),
        photo("taken", taken_at="2020-03-01 00:00:00"),
        photo("later", uploaded_at="2020-03-02T00:00:00Z", taken_at="2020-03-01 10:00:00"),
        photo("undated"),
    ]
    collection = Collection("store")
    collection.import_files(write_rows("photos.jsonl", rows))
    day = {"first_day": "2020-03-01", "last_day": "2020-03-01"}
    assert collection.table("photos", **day)["photo_id"].to_pylist() == ["both", "taken"]
    assert collection.table("photos", **day, by_taken=True)["photo_id"].to_pylist() == ["later", "taken"]
    with pytest.raises(InputError, match="you imported"):
        collection.export("photos", "photos.jsonl", **day)
