"""Parquet files, and tables in several of them, as Spark and Dask write."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.errors import InputError
from pipeline.importers.batches import Tally
from pipeline.importers.sources import Source
from pipeline.importers.wanted import Wanted
from pipeline.quality.parsed import Chunk, Origin

NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
ROWS_A_READ = 1_000  # One value of a dictionary may stand in every row, so a batch can be far larger than its file.


def column_names(source: Source) -> tuple[str, ...]:
    with _opened(source) as file:
        return tuple(dict.fromkeys([*file.schema_arrow.names, *_partition(source)]))


def read_parquet(name: str, sources: Sequence[Source], wanted: Wanted) -> Iterator[Chunk]:
    """The files have the same column names."""
    names = column_names(sources[0])
    chosen = list(dict.fromkeys(wanted.match(names, name).values()))
    tally, empty_tables = Tally(name, wanted.is_chunked), []
    for source in sources:
        with _opened(source) as file:
            tally.add_rows(file.metadata.num_rows)
            empty_tables.append(_columns(pa.Table.from_batches([], file.schema_arrow), source, chosen))
    no_rows = _joined(empty_tables, name)
    batches, first_row = [no_rows], 1

    def chunk() -> Chunk:
        nonlocal batches, first_row
        table, batches = _joined(batches, name), [no_rows]
        numbers, first_row = range(first_row, first_row + len(table)), first_row + len(table)
        return table, Origin(name, numbers, unread_columns=[column for column in names if column not in chosen])

    for source in sources:
        with _opened(source) as file:
            stored = [column for column in chosen if column in file.schema_arrow.names]
            for batch in file.iter_batches(ROWS_A_READ, columns=stored, use_threads=False):
                batches.append(cells := _columns(pa.Table.from_batches([batch]), source, chosen))
                cells.validate(full=True)  # Reading does not check that text is UTF-8.
                tally.add_cells(len(cells), dict(zip(cells.column_names, cells.columns, strict=True)))
                if tally.ends_chunk():
                    yield chunk()
    if tally.ends_chunk(is_last=True):
        yield chunk()


def _columns(stored: pa.Table, source: Source, chosen: Sequence[str]) -> pa.Table:
    table = stored.select([place for place, column in enumerate(stored.column_names) if column in chosen])
    if (plain := pa.schema(map(_without_dictionary, table.schema))) != table.schema:
        table = table.cast(plain)
    for column, value in _partition(source).items():
        if column in chosen and column not in table.column_names:
            table = table.append_column(column, pa.repeat(pa.scalar(value, pa.string()), len(table)))
    return table


def _joined(tables: Sequence[pa.Table], name: str) -> pa.Table:
    try:
        return pa.concat_tables(tables, promote_options="permissive").combine_chunks()
    except pa.ArrowException as error:
        raise InputError(f"{name} differ in the type of a column. Import them one by one.") from error


def _without_dictionary(field: pa.Field) -> pa.Field:
    return field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field


def _partition(source: Source) -> dict[str, str | None]:
    """The values that folders such as `owner_id=007` give. They stay text."""
    pairs = (folder.split("=", 1) for folder in source.within.parent.parts if "=" in folder)
    return {unquote(column): None if value == NO_PARTITION else unquote(value) for column, value in pairs}


@contextmanager
def _opened(source: Source) -> Iterator[pq.ParquetFile]:
    with source.open() as stream:
        try:
            yield pq.ParquetFile(stream, page_checksum_verification=True)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise InputError(f"{source.name} is cut short, damaged or not Parquet. Save or copy it again.") from error
