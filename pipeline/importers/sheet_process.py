"""A script that prints a workbook's sheet names, or the rows of the sheet that it is given, as lines of JSON.

The workbook is its standard input. It is a process of its own, with little memory and time, since a small file can
ask for gigabytes, and a damaged one can make the library loop or abort.
"""

import io
import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

EXACT_BELOW = 10**15  # A spreadsheet keeps 15 digits.
NEEDS_PASSWORD, TOO_WIDE, DAMAGED = 3, 4, 5


def _limit(size: int) -> None:
    import resource

    memory, seconds = 10**9 + 100 * size, 10 + 5 * size // 10**6
    for kind, most in ((resource.RLIMIT_DATA, memory), (resource.RLIMIT_CPU, seconds), (resource.RLIMIT_CORE, 0)):
        with suppress(ValueError):  # A lower limit is in force already.
            resource.setrlimit(kind, (most, most))


def _lines(book: CalamineWorkbook, sheet_name: str | None) -> Iterator[list[str]]:
    if sheet_name is None:
        shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        yield [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == shown]
    elif (sheet := book.get_sheet_by_name(sheet_name, load_merged_cells=False)).start:
        # By default an error would come as an empty cell, and so clear the stored value.
        yield from (list(map(_as_text, row)) for row in sheet.iter_rows(preserve_errors=True))


def _as_text(cell: Any) -> str:
    if not isinstance(cell, float):
        return str(cell)
    if abs(cell) >= EXACT_BELOW:
        return f"{cell:.14e}"  # As an id, this is known to be rounded.
    return str(int(cell)) if cell.is_integer() else repr(cell)


def main(sheet_name: str | None) -> int:
    content = sys.stdin.buffer.read()
    if sys.platform != "win32":
        _limit(len(content))
    try:
        for cells in _lines(CalamineWorkbook.from_filelike(io.BytesIO(content)), sheet_name):
            print(json.dumps(cells))
    except PasswordError:
        return NEEDS_PASSWORD
    except CalamineError as error:
        return TOO_WIDE if "limit exceeded" in str(error) else DAMAGED
    return 0


if __name__ == "__main__":
    sys.exit(main(json.loads(sys.argv[1])))
