"""Rows of text cells under a header: what CSV files and spreadsheets share."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.importers.batches import Tally, batched
from pipeline.importers.wanted import Wanted
from pipeline.importers.yfcc import yfcc_names
from pipeline.quality.cells.text import text_array
from pipeline.quality.parsed import Damage, Origin
from pipeline.spreadsheets import unescape_formulas

MAX_TITLE_ROWS = 50
CHARACTERS_KEPT = 1_000

Record = tuple[list[str] | None, str]
"""A row's cells, or None if a quote is not closed, and the text that the quarantine shows for it."""


@dataclass(frozen=True)
class Header:
    names: list[str]
    row_number: int
    """Of the last row that holds no data."""
    is_complete: bool = False
    is_yfcc: bool = False
    usual_width: int = 0
    """How many cells most rows have. An extra delimiter in all of them is a habit; in one, cells have shifted."""

    @cached_property
    def named_width(self) -> int:
        return max(position for position, name in enumerate(self.names, 1) if name.strip())

    def fits(self, cells: list[str]) -> bool:
        if self.named_width <= len(cells) <= len(self.names):
            return True
        return self.named_width < len(cells) == self.usual_width and not "".join(cells[self.named_width :]).strip()

    def merit(self, wanted: Wanted) -> tuple[int, ...]:
        """The first that is complete is best. Failing that, a refusal lists the likeliest."""
        known = (1, 0, 0) if self.is_complete else (0, len(wanted.recognise(self.names)), len(self.names) > 1)
        return (*known, -self.row_number)


def possible_headers(rows: Iterable[list[str]], wanted: Wanted) -> Iterator[Header]:
    """Each of the first rows, up to one that names a dataset's columns or is a photo of YFCC100M."""
    for number, cells in zip(range(1, MAX_TITLE_ROWS + 2), rows, strict=False):
        if names := yfcc_names(cells):
            yield Header(names, number - 1, is_complete=True, is_yfcc=True)
            return
        yield (header := Header(cells, number, wanted.is_header(cells)))
        if header.is_complete:
            return


def read_grid(name: str, header: Header, records: Iterable[Record], wanted: Wanted) -> tuple[pa.Table, Origin]:
    """`records` are the rows after the header."""
    places = {each: header.names.index(each) for each in wanted.match(header.names, name).values()}
    row_numbers, tally = array("q"), Tally(name)
    damage: dict[int, Damage] = {}
    chunks: dict[str, list[pa.Array]] = {column: [] for column in places}
    # Of a damaged row's cells only the first is surely in its place, and only an id is of use in the quarantine.
    cells_trusted = int(wanted.required[0] in wanted.recognise(header.names[:1]))

    def rows() -> Iterator[Sequence[str]]:
        for number, (cells, text) in enumerate(records, header.row_number + 1):
            if cells is not None and not any(map(str.strip, cells)):
                continue
            if cells is None or cells == header.names or not header.fits(cells):
                damage[len(row_numbers)] = Damage(_fault(cells, header), text.rstrip("\r\n")[:CHARACTERS_KEPT])
                cells = (cells or [""])[:cells_trusted] + [""] * header.named_width
            row_numbers.append(number)
            yield cells

    for batch in batched(rows()):
        columns = {each: text_array([cells[at] for cells in batch], pa.string()) for each, at in places.items()}
        tally.add_rows(len(batch))
        tally.add_cells(columns)
        for column, cells in columns.items():
            chunks[column].append(cells)
    table = pa.table({column: _joined(chunks.pop(column)) for column in places})
    unread = [each for each in header.names if each not in places]
    return table, Origin(
        name, row_numbers, damage=damage, unread_columns=unread, is_localised=True, is_form_encoded=header.is_yfcc
    )


def _fault(cells: list[str] | None, header: Header) -> str:
    if cells is None:
        return "a quote is not closed"
    if cells == header.names:
        return "the row repeats the header"
    model = "YFCC100M" if header.is_yfcc else "the header"
    return f"the row has {len(cells)} cells where {model} has {header.named_width}"


def _joined(chunks: list[pa.Array]) -> pa.Array:
    text = pa.chunked_array(chunks, pa.string()).combine_chunks()
    return unescape_formulas(text) if pc.starts_with(text, "'").true_count else text
