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
from pipeline.quality.parsed import Origin

NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
ROWS_A_READ = 1_000  # One value of a dictionary may stand in every row, so a batch can be far larger than its file.


def column_names(source: Source) -> tuple[str, ...]:
    with _opened(source) as file:
        return tuple(dict.fromkeys([*file.schema_arrow.names, *_partition(source)]))


def read_parquet(name: str, sources: Sequence[Source], wanted: Wanted) -> tuple[pa.Table, Origin]:
    """The files have the same column names."""
    names = column_names(sources[0])
    chosen = list(dict.fromkeys(wanted.match(names, name).values()))
    parts, tally = [], Tally(name)
    for source in sources:
        with _opened(source) as file:
            tally.add_rows(file.metadata.num_rows)
            stored = [column for column in chosen if column in file.schema_arrow.names]
            batches = []
            for batch in file.iter_batches(ROWS_A_READ, columns=stored, use_threads=False):
                batch = batch.cast(pa.schema(map(_without_dictionary, batch.schema)))
                batch.validate(full=True)  # Reading does not check that text is UTF-8.
                tally.add_cells(dict(zip(batch.column_names, batch.columns, strict=True)))
                batches.append(batch)
            part = pa.Table.from_batches(batches) if batches else file.schema_arrow.empty_table().select(stored)
        for column, value in _partition(source).items():
            if column in chosen and column not in stored:
                part = part.append_column(column, pa.repeat(pa.scalar(value, pa.string()), len(part)))
        parts.append(part)
    try:
        table = pa.concat_tables(parts, promote_options="permissive").combine_chunks()
    except pa.ArrowException as error:
        raise InputError(f"{name} differ in the type of a column. Import them one by one.") from error
    return table, Origin(name, unread_columns=[column for column in names if column not in chosen])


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
