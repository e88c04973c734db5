"""CSV and TSV files, as people and spreadsheets save them."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import pyarrow as pa

from pipeline.errors import InputError
from pipeline.importers.grids import Header, Record, possible_headers, read_grid
from pipeline.importers.lines import MAX_LINE_LENGTH, open_text, read_lines
from pipeline.importers.sources import Source
from pipeline.importers.wanted import Wanted
from pipeline.quality.parsed import Origin

DELIMITERS = ",;\t|"
LINES_SAMPLED = 300
MAX_LINES_A_ROW = 100_000
MAX_LINES_REREAD = 1_000_000


class Dialect(NamedTuple):
    delimiter: str
    is_padded: bool
    """Whether a space follows each delimiter."""


def read_delimited(source: Source, wanted: Wanted) -> tuple[pa.Table, Origin]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    with open_text(source, wanted.settings.encoding) as text:
        lines = read_lines(text, source.name)
        sample = list(islice(lines, LINES_SAMPLED))
        if sample[0].lower().startswith("sep="):  # A hint that spreadsheets do not show as a row.
            del sample[0]
        header, dialect, start = _find_header(sample, wanted)
        header = replace(header, usual_width=usual_width(sample[start:], dialect.delimiter))
        records = _records(source.name, chain(sample[start:], lines), header, dialect)
        return read_grid(source.name, header, records, wanted)


def _find_header(lines: list[str], wanted: Wanted) -> tuple[Header, Dialect, int]:
    """The best header under any delimiter, and the index of the line after it."""
    candidates = [(Header([], 0), Dialect(",", False), 0)]
    for delimiter in DELIMITERS:
        reader, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 0
        with suppress(csv.Error):
            for header in possible_headers(reader, wanted):
                is_padded = not header.is_yfcc and f"{delimiter} " in lines[reader.line_num - 1]
                start = start if header.is_yfcc else reader.line_num
                candidates.append((header, Dialect(delimiter, is_padded), start))
    return max(candidates, key=lambda candidate: candidate[0].merit(wanted))


def usual_width(lines: list[str], delimiter: str) -> int:
    widths = Counter(len(next(csv.reader([line], delimiter=delimiter))) for line in lines if line.strip())
    return next((width for width, count in widths.items() if 2 * count > widths.total()), 0)


def _records(name: str, lines: Iterator[str], header: Header, dialect: Dialect) -> Iterator[Record]:
    """Each row's cells and first line. A line with an unclosed quote has no cells, and reading resumes after it."""
    given_back: deque[str] = deque()
    row: list[str] = []
    lines_reread = 0

    def remaining() -> Iterator[str]:
        for line in chain((given_back.popleft() for _ in range(len(given_back))), lines):
            row.append(line)
            yield line
            if len(row) > MAX_LINES_A_ROW:
                return

    while True:
        reader = csv.reader(remaining(), delimiter=dialect.delimiter, skipinitialspace=dialect.is_padded, strict=True)
        with suppress(csv.Error):
            for cells in reader:
                if len(row) > 1 and _has_swallowed_rows(cells, header, dialect):
                    break
                yield cells, row[0]
                row.clear()
        if not row:
            return
        lines_reread += len(row) - 1
        if lines_reread > MAX_LINES_REREAD:
            raise InputError(f"{name} has too many quotes that are not closed. Save it again as CSV.")
        yield _with_literal_quotes(row[0], dialect.delimiter), row[0]
        given_back.extendleft(reversed(row[1:]))
        row.clear()


def _has_swallowed_rows(cells: list[str], header: Header, dialect: Dialect) -> bool:
    """Whether a stray quote in a later row closed this one: a cell then holds the end of a row and the start of one."""
    # In prose a space follows the comma, so such commas do not show the start of a row.
    delimiter = re.compile(re.escape(dialect.delimiter) + ("" if dialect.is_padded else "(?! )"))
    for position, cell in enumerate(cells):
        first, *later = re.split(r"\r\n?|\n", cell)
        ends_a_row = later and first.count(dialect.delimiter) >= header.named_width - 1 - position
        if ends_a_row and (not header.fits(cells) or any(len(delimiter.findall(line)) >= position for line in later)):
            return True
    return False


def _with_literal_quotes(line: str, delimiter: str) -> list[str] | None:
    """The cells of a line written with no quoting at all, such as `7,ann,"Old Faithful" erupts`."""
    cells = line.rstrip("\r\n").split(delimiter)
    is_quoted = any(cell.count('"') % 2 or cell.strip()[:1] == cell.strip()[-1:] == '"' for cell in cells)
    return None if is_quoted else cells
