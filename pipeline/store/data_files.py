"""The Parquet files of one version of a Delta table, read and written a chunk at a time."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable
from deltalake.fs import DeltaStorageHandler
from deltalake.transaction import AddAction

from pipeline.store import spool

# A file that holds a changed row is written again whole.
FILE_BYTES = 16 * 2**20


class DataFiles:
    def __init__(self, table: DeltaTable, options: dict[str, str], schema: pa.Schema) -> None:
        actions = table.get_add_actions()
        self.sizes: dict[str, int] = dict(
            zip(actions.column("path").to_pylist(), actions.column("size_bytes").to_pylist(), strict=True)
        )
        self._storage, self._schema = DeltaStorageHandler(table.table_uri, options, self.sizes), schema

    def chunks(self, path: str, columns: Sequence[str]) -> Iterator[pa.Table]:
        schema = pa.schema([self._schema.field(name) for name in columns])
        file = pq.ParquetFile(self._storage.open_input_file(path), pre_buffer=False, buffer_size=2**20)
        for batch in file.iter_batches(spool.ROWS_A_CHUNK, columns=columns, use_threads=False):
            yield pa.table(batch).select(columns).cast(schema)

    def write(self, chunks: Iterable[pa.Table]) -> Iterator[AddAction]:
        """The files are no part of the table until they are committed."""
        remaining = filter(len, chunks)
        for chunk in remaining:
            path, rows = f"part-{uuid4()}.snappy.parquet", 0
            with self._storage.open_output_stream(path) as stream:
                with pq.ParquetWriter(stream, self._schema, dictionary_pagesize_limit=2**18) as writer:
                    while chunk:
                        writer.write_table(chunk)
                        rows += len(chunk)
                        chunk = next(remaining, None) if stream.tell() < FILE_BYTES else None
                size = stream.tell()
            yield AddAction(path, size, {}, milliseconds_now(), True, json.dumps({"numRecords": rows}))


def milliseconds_now() -> int:
    return time.time_ns() // 10**6
