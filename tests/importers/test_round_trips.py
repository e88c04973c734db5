"""Whatever photos a format's own writer is given, the importer gives back."""

import csv
import io
import json
from datetime import datetime, timedelta
from urllib.parse import quote_plus

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.benchmarks.fuzzing import findings
from tests.importers.reading import column, export_photo, read, workbook, yfcc_line, zipped

WORDS = st.text("ab é,;|\"'%+[]{}\\東𝄞", max_size=6).map(lambda text: f"x{text}y")
PHOTOS = st.lists(
    st.fixed_dictionaries(
        {
            "photo_id": st.text("0123456789", min_size=1, max_size=20),
            "title": WORDS,
            "tags": st.lists(WORDS, max_size=3),
            "latitude": st.integers(-90_000_000, 90_000_000).map(lambda millionths: millionths / 1e6),
            "longitude": st.integers(-180_000_000, 180_000_000).map(lambda millionths: millionths / 1e6),
            "taken_at": st.integers(10**8, 10**9).map(lambda second: datetime(1970, 1, 1) + timedelta(seconds=second)),
        }
    ),
    min_size=1,
    max_size=4,
)


def grid(photos, print_tags):
    return [
        ["owner", *photos[0]],
        *(["ann", *(print_tags(photo[key]) if key == "tags" else photo[key] for key in photos[0])] for photo in photos),
    ]


def as_csv(photos, print_tags=repr, delimiter=","):
    csv.writer(out := io.StringIO(), delimiter=delimiter).writerows(grid(photos, print_tags))
    return out.getvalue()


def postgres_array(tags):
    return "{" + ",".join('"' + tag.replace("\\", "\\\\").replace('"', '\\"') + '"' for tag in tags) + "}"


def as_yfcc(photos):
    def line(photo_id, title, tags, latitude, longitude, taken_at):
        cells = yfcc_line(photo_id, 25, quote_plus(title), ",".join(map(quote_plus, tags)), longitude, latitude)
        return cells.replace("2011-04-11 10:20:13", str(taken_at))

    return "".join(line(**photo) for photo in photos)


def as_export(photos):
    def file(photo_id, title, tags, taken_at, **position):
        geo = [{axis: str(round(degrees * 1e6)) for axis, degrees in position.items()}]
        return export_photo(
            photo_id, name=title, tags=[{"tag": tag} for tag in tags], date_taken=str(taken_at), geo=geo
        )

    return zipped({f"photo_{number}.json": file(**photo) for number, photo in enumerate(photos)})


WRITERS = {
    "python.csv": as_csv,
    "postgres.tsv": lambda photos: as_csv(photos, postgres_array, "\t"),
    "a.jsonl": lambda photos: "\n".join(json.dumps(photo | {"owner": 1}, default=str) for photo in photos),
    "a.json": lambda photos: json.dumps([photo | {"owner": 1} for photo in photos], default=str, indent=1),
    "a.parquet": lambda photos: pa.Table.from_pylist([photo | {"owner": 1} for photo in photos]),
    "a.xlsx": lambda photos: workbook(grid(photos, json.dumps)),
    "yfcc.txt": as_yfcc,
    "export.zip": as_export,
}


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=25)
@given(photos=PHOTOS)
def test_photos_read_back(name, photos):
    parsed = read(name, WRITERS[name](photos))
    assert {key: column(parsed, key) for key in photos[0]} == {key: [each[key] for each in photos] for key in photos[0]}


def test_damaged_files_are_read_or_refused(tmp_path):
    assert findings(tmp_path, cases=200, seed=0) == {}
