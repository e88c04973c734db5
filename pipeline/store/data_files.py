"""The Parquet files of one version of a Delta table, read and written a chunk at a time."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable
from deltalake.fs import DeltaStorageHandler
from deltalake.transaction import AddAction, RemoveAction

from pipeline.store import spool
from pipeline.store.files import Files

# A file that holds a changed row is written again whole.
FILE_BYTES = 16 * 2**20


class DataFiles:
    def __init__(self, table: DeltaTable, files: Files, folder: str, schema: pa.Schema) -> None:
        actions = table.get_add_actions()
        self.sizes: dict[str, int] = dict(
            zip(actions.column("path").to_pylist(), actions.column("size_bytes").to_pylist(), strict=True)
        )
        self.written: list[AddAction] = []
        self._storage = DeltaStorageHandler(table.table_uri, files.delta_options, self.sizes)
        self._files, self._folder, self._schema = files, folder, schema

    def chunks(self, path: str, columns: Sequence[str]) -> Iterator[pa.Table]:
        schema = pa.schema([self._schema.field(name) for name in columns])
        file = pq.ParquetFile(self._storage.open_input_file(path), pre_buffer=False, buffer_size=2**20)
        for batch in file.iter_batches(spool.ROWS_A_CHUNK, columns=columns, use_threads=False):
            yield pa.table(batch).select(columns).cast(schema)

    def write(self, chunks: Iterable[pa.Table]) -> None:
        """The files are no part of the table until `written` is committed."""
        remaining = filter(len, chunks)
        for chunk in remaining:
            # Stored in one piece, since S3 would keep the pieces of an upload that was cut short.
            path, rows, sink = f"part-{uuid4()}.snappy.parquet", 0, pa.BufferOutputStream()
            with pq.ParquetWriter(sink, self._schema, dictionary_pagesize_limit=2**18) as writer:
                while chunk:
                    writer.write_table(chunk)
                    rows += len(chunk)
                    chunk = next(remaining, None) if sink.tell() < FILE_BYTES else None
            content, statistics = sink.getvalue().to_pybytes(), json.dumps({"numRecords": rows})
            self.written.append(AddAction(path, len(content), {}, _milliseconds_now(), True, statistics))
            self._files.write(f"{self._folder}/{path}", content)

    def replacing(self, paths: Sequence[str]) -> list[AddAction | RemoveAction]:
        """The commit that puts the written files in place of these."""
        return [*self.written, *(RemoveAction(path, True, _milliseconds_now(), self.sizes[path], {}) for path in paths)]


def _milliseconds_now() -> int:
    return time.time_ns() // 10**6
