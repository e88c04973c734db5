"""The files in `books` were written by xlwt, odfpy and pyxlsbwriter. The damaged ones have a few bytes changed."""

from datetime import datetime
from pathlib import Path
from zipfile import ZipFile

import pytest

from pipeline.config import FileSettings
from pipeline.errors import InputError
from pipeline.importers.files import read_file
from pipeline.quality.at_once import find_failures_at_once
from pipeline.quality.validation import validate
from tests.importers.reading import column, faults, read, workbook, zipped

BOOKS = Path(__file__).with_name("books")
PHOTOS = {
    "photo_id": ["007", "49705107542", None],  # The last has 19 digits, and was stored as a number.
    "owner_id": ["NA", "7", "7"],
    "title": ["Pier, é", "x", "x"],
    "tags": [["sea", "old pier"], [], []],
    "latitude": [50.5, 0.00001, 1],
    "longitude": [-1.25, 2, 2],
    "taken_at": [datetime(2021, 3, 25, 10, 0, 7), datetime(2020, 1, 2), datetime(2020, 1, 2)],
    "views": [1520, 3, 3],
}


@pytest.mark.parametrize("name", ["photos.xls", "photos.xlsb", "photos.ods"])
def test_each_kind_of_workbook_gives_the_same_photos(name):
    parsed = read_file(BOOKS / name, FileSettings())
    assert {name: column(parsed, name) for name in PHOTOS} == PHOTOS
    assert (parsed.row_numbers.tolist(), parsed.remarks.is_private.tolist()) == ([4, 6, 7], [False, True, False])


@pytest.mark.parametrize("name", ["damaged.xls", "damaged.xlsb"])
def test_a_workbook_that_breaks_the_library_gets_one_line(name):
    with pytest.raises(InputError, match=f"{name} is damaged"):
        read_file(BOOKS / name, FileSettings())


def test_a_small_file_cannot_take_gigabytes():
    with ZipFile(BOOKS / "photos.ods") as book:
        members = {name: book.read(name) for name in book.namelist()}
    cell = b'<table:table-cell table:number-columns-repeated="90" office:value-type="float" office:value="1"/>'
    rows = b'<table:table-row table:number-rows-repeated="1000000">' + cell + b"</table:table-row></table:table>"
    with pytest.raises(InputError, match="too much memory"):
        read("a.ods", zipped(members | {"content.xml": members["content.xml"].replace(b"</table:table>", rows)}))


ERRORS = [["id", "owner", "title", "tags", "views"], [1, "a", "#NAME?", "#REF!", "#DIV/0!"], [2, "#REF!", "T", "x", 1]]


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv"])
def test_a_broken_formula_neither_clears_nor_replaces_a_value(name):
    content = workbook(ERRORS) if name == "a.xlsx" else "\n".join(",".join(map(str, row)) for row in ERRORS)
    result = validate(read(name, content), find=find_failures_at_once)
    assert [fault[:2] for fault in faults(result)] == [(2, "value")] * 3 + [(3, "row")]
    assert [result.observations[f"{fact}_observed_at"].to_pylist() for fact in ("title", "tags")] == [[None]] * 2
