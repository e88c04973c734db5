"""Small files of each format, and reading them in the working folder."""

import io
import json
import zipfile
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.config import FileSettings
from pipeline.importers.files import read_file


def read(name, content, **settings):
    path = Path(name)
    if isinstance(content, pa.Table):
        pq.write_table(content, path)
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_file(path, FileSettings(**settings))


def column(parsed, name):
    return parsed.columns[name].values.to_pylist()


def faults(result):
    return [(fault["row"], fault["dropped"], fault["reason"]) for fault in result.faults.to_pylist()]


def zipped(members):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def workbook(*sheets):
    book = openpyxl.Workbook(write_only=True)
    for number, rows in enumerate(sheets, 1):
        sheet = book.create_sheet(str(number))
        for row in rows:
            sheet.append(row)
    book.save(out := io.BytesIO())
    return out.getvalue()


def yfcc_line(photo_id, width=23, title="Pier", tags="sea", longitude="-1.25", latitude="50.5"):
    cells = [photo_id, "12@N00", "Ann+Lee", "2011-04-11 10:20:13.0", 1302531613, "Canon", title, "", tags, "a%3Ab%3Dc"]
    cells += [longitude, latitude, 16, f"http://www.flickr.com/photos/12@N00/{photo_id}/", "http://example.org/1.jpg"]
    cells += ["Attribution License", "http://creativecommons.org/licenses/by/2.0/", 5263, 6, "fd", "83", "jpg", 0]
    return "\t".join(map(str, cells if width == 23 else [0, photo_id, "4e2f", *cells[1:]])) + "\n"


def export_photo(photo_id, **fields):
    photo = {"id": str(photo_id), "name": "Pier", "photopage": f"https://www.flickr.com/photos/ann/{photo_id}/"}
    return json.dumps(photo | {"geo": [], "tags": [], "privacy": "public"} | fields, indent=2)
