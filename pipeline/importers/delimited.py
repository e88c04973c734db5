"""CSV and TSV files, as people and spreadsheets save them."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import pyarrow as pa
import pyarrow.csv as arrow_csv

from pipeline.errors import InputError
from pipeline.importers.grids import Grid, Header, Record, possible_headers
from pipeline.importers.lines import MAX_LINE_LENGTH, lines_of, open_text, read_blocks
from pipeline.importers.sources import Source
from pipeline.importers.wanted import Wanted
from pipeline.quality.cells.text import matches
from pipeline.quality.parsed import Chunk

DELIMITERS = ",;\t|"
LINES_SAMPLED = 300
MAX_LINES_A_ROW = 100_000
MAX_LINES_REREAD = 1_000_000


class Dialect(NamedTuple):
    delimiter: str
    is_padded: bool
    """Whether a space follows each delimiter."""


def read_delimited(source: Source, wanted: Wanted) -> Iterator[Chunk]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    with open_text(source, wanted.settings.encoding) as text:
        blocks = read_blocks(text, source.name)
        sample: list[str] = []
        for block in blocks:
            sample += lines_of(block)
            if len(sample) >= LINES_SAMPLED:
                break
        if sample and sample[0].lower().startswith("sep="):  # A hint that spreadsheets do not show as a row.
            del sample[0]
        header, dialect, start = _find_header(sample[:LINES_SAMPLED], wanted)
        header = replace(header, usual_width=_usual_width(sample[start:LINES_SAMPLED], dialect.delimiter))
        grid, cutter = Grid(source.name, header, wanted), Cutter(source.name, header, dialect, blocks)
        for block in chain(["".join(sample[start:])], blocks):
            columns = _plain_columns(block, header, dialect, grid.places)
            if not (columns and grid.add_if_sound(columns)):
                yield from grid.add_records(cutter.records(block))
            yield from grid.ended_chunks()
        yield from grid.ended_chunks(is_last=True)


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


def _usual_width(lines: list[str], delimiter: str) -> int:
    widths = Counter(len(next(csv.reader([line], delimiter=delimiter))) for line in lines if line.strip())
    return next((width for width, count in widths.items() if 2 * count > widths.total()), 0)


def _plain_columns(block: str, header: Header, dialect: Dialect, places: Mapping[str, int]) -> dict[str, pa.Array]:
    """Empty unless each line is one row of the header's width with sound quotes. Arrow cuts those far sooner."""
    content, end = block.encode(), rf"{re.escape(dialect.delimiter)}\r\n"
    cell = rf'(?:"(?:[^"\r\n]|"")*"|[^"{end}][^{end}]*)?'
    if dialect.is_padded or ('"' in block and not matches(pa.array([content]), f"{cell}(?:[{end}]{cell})*").true_count):
        return {}
    names, used = [str(at) for at in range(len(header.names))], [str(at) for at in places.values()]
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(content),
            arrow_csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=names),
            arrow_csv.ParseOptions(delimiter=dialect.delimiter, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(used, pa.string()), include_columns=used),
        )
    except pa.ArrowInvalid:
        return {}
    return dict(zip(places, table.combine_chunks().to_batches()[0].columns, strict=True))


@dataclass
class Cutter:
    """Cuts any block into rows. A line with an unclosed quote has no cells, and reading resumes after it."""

    name: str
    header: Header
    dialect: Dialect
    later_blocks: Iterator[str]
    """Drawn on when a block ends within a row."""
    lines_reread: int = 0

    def records(self, block: str) -> Iterator[Record]:
        """Each row's cells and first line."""
        lines, (delimiter, is_padded) = deque(lines_of(block)), self.dialect
        row: list[str] = []

        def remaining() -> Iterator[str]:
            while len(row) <= MAX_LINES_A_ROW:
                if row and not lines:
                    lines.extend(lines_of(next(self.later_blocks, "")))
                if not lines:
                    return
                row.append(lines.popleft())
                yield row[-1]

        while True:
            with suppress(csv.Error):
                for cells in csv.reader(remaining(), delimiter=delimiter, skipinitialspace=is_padded, strict=True):
                    if len(row) > 1 and _has_swallowed_rows(cells, self.header, self.dialect):
                        break
                    yield cells, row[0]
                    row.clear()
            if not row:
                return
            self.lines_reread += len(row) - 1
            if self.lines_reread > MAX_LINES_REREAD:
                raise InputError(f"{self.name} has too many quotes that are not closed. Save it again as CSV.")
            yield _with_literal_quotes(row[0], delimiter), row[0]
            lines.extendleft(reversed(row[1:]))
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
