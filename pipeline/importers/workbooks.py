"""Excel and OpenDocument spreadsheets. Each visible sheet is a table."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from pipeline.errors import InputError
from pipeline.importers.grids import Header, possible_headers, read_grid
from pipeline.importers.sources import Source, zip_sources
from pipeline.importers.wanted import Wanted
from pipeline.quality.parsed import Origin

EXACT_BELOW = 10**15  # A spreadsheet keeps 15 digits.


def sheet_names(source: Source) -> list[str]:
    with _opened(source) as book:
        shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        return [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == shown]


def read_sheet(name: str, source: Source, sheet_name: str, wanted: Wanted) -> tuple[pa.Table, Origin]:
    with _opened(source) as book:
        sheet = book.get_sheet_by_name(sheet_name, load_merged_cells=False)

    def rows() -> Iterator[list[str]]:
        return ([_as_text(cell) for cell in row] for row in (sheet.iter_rows() if sheet.start else ()))

    header = max(possible_headers(rows(), wanted), key=lambda each: each.merit(wanted), default=Header([], 0))
    records = ((cells, ",".join(cells)) for cells in islice(rows(), header.row_number, None))
    return read_grid(name, header, records, wanted)


def _as_text(cell: Any) -> str:
    if not isinstance(cell, float):
        return str(cell)
    if abs(cell) >= EXACT_BELOW:
        return f"{cell:.14e}"  # As an id, this is known to be rounded.
    return str(int(cell)) if cell.is_integer() else repr(cell)


@contextmanager
def _opened(source: Source) -> Iterator[CalamineWorkbook]:
    with ExitStack() as stack:
        stream = stack.enter_context(source.open())
        if stream.read(2) == b"PK":
            zip_sources(source, stack)  # For the limit on its unpacked size.
        stream.seek(0)
        try:
            yield CalamineWorkbook.from_filelike(stream)
        except PasswordError as error:
            raise InputError(f"{source.name} needs a password. Save it without one.") from error
        except CalamineError as error:
            if "limit exceeded" in str(error):
                raise InputError(f"{source.name} spans over 100 million cells. Delete the far ones.") from error
            raise InputError(f"{source.name} is damaged or no spreadsheet. Save or copy it again.") from error
