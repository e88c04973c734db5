"""Real files as people saved them, against a plain reading of each with the standard library."""

import csv
import json
from datetime import UTC, datetime
from urllib.parse import unquote_plus

import pytest

from pipeline.config import FileSettings
from pipeline.importers.files import read_file
from pipeline.quality.validation import validate

pytestmark = pytest.mark.real_data


def search_row(row):
    posted = row["dateupload"]
    photo = {
        "photo_id": row["id"],
        "owner_id": row.get("owner", row["ownername"]),
        "owner_name": row["ownername"] or None,
        "title": row["title"] if row["title"].strip() else None,
        "tags": row["tags"].split(),
        "latitude": float(row["latitude"]),
        "longitude": float(row["longitude"]),
        "uploaded_at": datetime.fromtimestamp(int(posted), UTC) if posted.isdigit() else utc(posted),
        "views": int(row["views"]) if "views" in row else None,
    }
    is_taken_known = "datetaken" in row and row["datetaken"] < "2091"  # Six of the Commons claim that year.
    return photo | {"taken_at": datetime.fromisoformat(row["datetaken"]) if is_taken_known else None}


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(map(search_row, csv.DictReader(file)))


def lines(path):
    return [search_row(json.loads(line)) for line in path.read_bytes().splitlines()]


def yfcc(path):
    for line in path.read_text().splitlines():
        cells = line.split("\t")
        cells = cells if len(cells) == 23 else [cells[1], *cells[3:]]
        is_placed = cells[10] and cells[10:12] != ["-1.0", "-1.0"]
        yield {
            "photo_id": cells[0],
            "owner_id": cells[1],
            "owner_name": unquote_plus(cells[2]),
            "taken_at": datetime.fromisoformat(cells[3]),
            "uploaded_at": datetime.fromtimestamp(int(cells[4]), UTC),
            "title": unquote_plus(cells[6]) or None,
            "tags": [unquote_plus(tag) for tag in cells[8].split(",") if tag],
            "longitude": float(cells[10]) if is_placed else None,
            "latitude": float(cells[11]) if is_placed else None,
        }


def account_export(folder):
    for path in sorted(folder.iterdir()):
        photo = json.loads(path.read_bytes())
        times = {"taken_at": datetime.fromisoformat(photo["date_taken"]), "uploaded_at": utc(photo["date_imported"])}
        yield {"photo_id": photo["id"], "owner_id": "test-user", "title": photo["name"], "latitude": None} | times


@pytest.mark.parametrize(
    ("name", "read_plainly", "counts"),
    [
        ("as-saved/kenai-fjords-crawl.csv", table, (2178, 2177, 0)),
        ("as-saved/commons-no-owner-id.csv", table, (2015, 2015, 6)),
        ("as-saved/washington-search-lines.json", lines, (750, 498, 0)),
        ("as-saved/yfcc-23-columns.txt", yfcc, (100, 100, 9)),
        ("as-saved/yfcc-25-columns.tsv", yfcc, (1000, 1000, 0)),
        ("as-saved/account-export", account_export, (2, 2, 0)),
    ],
)
def test_every_value(real_data, name, read_plainly, counts):
    path = real_data / "data" / name
    expected = list({photo["photo_id"]: photo for photo in read_plainly(path)}.values())
    result = validate(read_file(path, FileSettings()))
    assert result.observations.select(list(expected[0])).to_pylist() == expected
    assert (result.counts.read, result.counts.kept, len(result.faults)) == counts


@pytest.mark.parametrize(
    ("method", "count"), [("photos.search", 2), ("photos.getInfo", 1), ("interestingness.getList", 94)]
)
def test_saved_replies(real_data, method, count):
    path = real_data / f"data/replies/flickr.{method}.json"
    body = json.loads(path.read_bytes())
    photos = body["photos"]["photo"] if "photos" in body else [body["photo"]]
    ids = validate(read_file(path, FileSettings())).observations["photo_id"].to_pylist()
    assert (ids, len(ids)) == ([photo["id"] for photo in photos], count)
