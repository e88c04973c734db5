"""Excel and OpenDocument spreadsheets. Each visible sheet is a table."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from tempfile import TemporaryFile

from pipeline.errors import InputError
from pipeline.importers import sheet_process
from pipeline.importers.grids import MAX_TITLE_ROWS, Grid, Header, possible_headers
from pipeline.importers.sources import Source, zip_sources
from pipeline.importers.wanted import Wanted
from pipeline.quality.parsed import Chunk

REFUSALS = {
    sheet_process.NEEDS_PASSWORD: "needs a password. Save it without one.",
    sheet_process.TOO_WIDE: "spans over 100 million cells. Delete the far ones.",
    sheet_process.DAMAGED: "is damaged or no spreadsheet. Save or copy it again.",
}
STOPPED = "is damaged, or needs too much memory, time or temporary space for its size. Save it as CSV."


def sheet_names(source: Source) -> list[str]:
    with _printed(source, None) as lines:
        return next(lines)


def read_sheet(name: str, source: Source, sheet_name: str, wanted: Wanted) -> Iterator[Chunk]:
    with _printed(source, sheet_name) as rows:
        top = list(islice(rows, MAX_TITLE_ROWS + 1))
        header = max(possible_headers(top, wanted), key=lambda each: each.merit(wanted), default=Header([], 0))
        grid = Grid(name, header, wanted)
        yield from grid.add_records((cells, ",".join(cells)) for cells in chain(top[header.row_number :], rows))
        yield from grid.ended_chunks(is_last=True)


@contextmanager
def _printed(source: Source, sheet_name: str | None) -> Iterator[Iterator[list[str]]]:
    with ExitStack() as stack:
        content, output = stack.enter_context(source.open()).read(), stack.enter_context(TemporaryFile())
        if content.startswith(b"PK"):
            zip_sources(source, stack)  # For the limit on its unpacked size.
        command = [sys.executable, "-P", sheet_process.__file__, json.dumps(sheet_name)]
        if status := subprocess.run(command, input=content, stdout=output, stderr=subprocess.DEVNULL).returncode:
            raise InputError(f"{source.name} {REFUSALS.get(status, STOPPED)}")
        output.seek(0)
        yield map(json.loads, output)
