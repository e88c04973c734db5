"""Rows of text cells under a header: what CSV files and spreadsheets share."""

from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import InputError
from pipeline.importers.batches import Tally, batched
from pipeline.importers.wanted import Wanted
from pipeline.importers.yfcc import yfcc_names
from pipeline.quality.cells.text import text_array
from pipeline.quality.parsed import Chunk, Damage, Origin
from pipeline.spreadsheets import unescape_formulas

MAX_TITLE_ROWS = 50
# What a spreadsheet leaves of a broken formula, or of a title that it took for one.
ERRORS = ("#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!")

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


class Grid:
    """Gathers the rows after a header."""

    def __init__(self, name: str, header: Header, wanted: Wanted) -> None:
        self._name, self._header, self._wanted, self._tally = name, header, wanted, Tally(name, wanted.is_chunked)
        found = wanted.match(header.names, name)
        self.places = {each: header.names.index(each) for each in found.values()}
        """The names of the columns to read, and their positions."""
        self._key = next(found[column] for column in wanted.required if column in found)
        """A column whose cell shows that a row is neither blank nor a header."""
        self._batches: dict[str, list[pa.Array]] = {column: [] for column in self.places}
        self._last_number, self._row_numbers = header.row_number, array("q")
        self._damage: dict[int, Damage] = {}
        # Of a damaged row's cells only the first is surely in its place, and only an id is of use in the quarantine.
        self._cells_trusted = int(wanted.required[0] in wanted.recognise(header.names[:1]))

    def add_records(self, records: Iterable[Record]) -> Iterator[Chunk]:
        """Yields the chunks that they fill."""
        for batch in batched(self._rows(records)):
            self._add({each: text_array([row[at] for row in batch], pa.string()) for each, at in self.places.items()})
            yield from self.ended_chunks()

    def add_if_sound(self, columns: Mapping[str, pa.Array]) -> bool:
        """Rows that were cut by other means, unless one may be blank or a header."""
        keys = columns[self._key]
        is_filled = pc.match_substring_regex(keys, "[!-~]").true_count == len(keys)
        if not is_filled or pc.is_in(keys, pa.array(self._header.names)).true_count:
            return False
        self._row_numbers.frombytes(np.arange(self._last_number + 1, self._last_number + 1 + len(keys)).tobytes())
        self._last_number += len(keys)
        self._add(columns)
        return True

    def ended_chunks(self, is_last: bool = False) -> Iterator[Chunk]:
        if self._tally.ends_chunk(is_last):
            yield self._chunk()

    def _chunk(self) -> Chunk:
        columns = {column: _joined(self._batches.pop(column)) for column in self.places}
        row_numbers, damage = self._row_numbers, self._damage
        self._batches, self._row_numbers, self._damage = {column: [] for column in self.places}, array("q"), {}
        return pa.table(columns), Origin(
            self._name,
            row_numbers,
            damage=damage,
            misshapen={column: np.asarray(pc.is_in(cells, pa.array(ERRORS))) for column, cells in columns.items()},
            unread_columns=[each for each in self._header.names if each not in columns],
            is_localised=True,
            is_form_encoded=self._header.is_yfcc,
        )

    def _add(self, columns: Mapping[str, pa.Array]) -> None:
        self._tally.add_rows(len(columns[self._key]))
        self._tally.add_cells(len(columns[self._key]), columns)
        for column, cells in columns.items():
            self._batches[column].append(cells)

    def _rows(self, records: Iterable[Record]) -> Iterator[Sequence[str]]:
        for cells, text in records:
            self._last_number += 1
            if cells is not None and not any(map(str.strip, cells)):
                continue
            if (fault := self._fault(cells)) or cells is None:
                self._damage[len(self._row_numbers)] = Damage.of_row(fault, text.rstrip("\r\n"))
                cells = (cells or [""])[: self._cells_trusted] + [""] * self._header.named_width
            self._row_numbers.append(self._last_number)
            yield cells

    def _fault(self, cells: list[str] | None) -> str:
        header, key_place = self._header, self.places[self._key]
        if cells is None:
            return "a quote is not closed"
        if key_place < len(cells) and cells[key_place] in header.names and self._wanted.is_header(cells):
            if any(cells[at : at + 1] != [each] for each, at in self.places.items()):
                raise InputError(
                    f"{self._name}, row {self._last_number}: a second header, with other columns. "
                    "Save each table as a file of its own."
                )
            return "the row repeats the header"
        if header.fits(cells):
            return ""
        model = "YFCC100M" if header.is_yfcc else "the header"
        return f"the row has {len(cells)} cells where {model} has {header.named_width}"


def _joined(batches: list[pa.Array]) -> pa.Array:
    text = pa.chunked_array(batches, pa.string()).combine_chunks()
    return unescape_formulas(text) if pc.starts_with(text, "'").true_count else text
