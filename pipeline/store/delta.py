"""A Delta table that many processes may change at once, and whose log holds no ids."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice

import numpy as np
import pyarrow as pa
from deltalake import CommitProperties, DeltaTable
from deltalake.exceptions import CommitFailedError, TableNotFoundError
from deltalake.table import TableMerger
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_random_exponential

from pipeline.errors import StoreError
from pipeline.store.data_files import FILE_BYTES, DataFiles
from pipeline.store.faults import explained
from pipeline.store.files import Files
from pipeline.store.spool import Shelf, Spool

ABSENT = -1  # The version of a table that was never written.
# Vacuum leaves the log, so an id in a file's statistics would outlive its row.
NO_STATISTICS = {"delta.dataSkippingNumIndexedCols": "0"}
# Opening a table reads every commit since the last checkpoint.
CHECKPOINTS = {"delta.checkpointInterval": "10"}
# A commit that lost a race is worked out again from the new state, which makes every change serial.
NO_REBASE = CommitProperties(max_commit_retries=0)
# Longer than any reader or writer holds a version.
VACUUM_AFTER_HOURS = 24
MOST_SMALL_FILES = 8
SMALL_FILE_BYTES = FILE_BYTES // 2
# A scan gives up to 8,192 rows a batch.
BATCHES_A_PART = 12

Shrink = Callable[[pa.Table], pa.Table]
"""Takes a part of a table to the little that is wanted of it, so that the whole is never held."""
Mark = Callable[[pa.Table], np.ndarray | pa.Array | pa.ChunkedArray]
"""Says yes or no of each row."""
Renew = Callable[[Shelf[pa.Table], Spool], Iterable[pa.Table]]
"""From the rows that were taken out of a table to those that are put in."""

retry_lost_race = retry(
    retry=retry_if_exception_type(CommitFailedError),
    wait=wait_random_exponential(multiplier=0.05, max=5),
    stop=stop_after_delay(600),
    reraise=True,
)


def _whole(part: pa.Table) -> pa.Table:
    return part


class Table:
    """A small table changes by deltalake's merge, and a large one by `rewrite`.

    A merge holds all its new rows, and every file in which it has found no change yet. deltalake's other writers fail
    on paths such as `Photos [2024]`.
    """

    def __init__(self, files: Files, path: str, schema: pa.Schema) -> None:
        self._files, self._path, self._url = files, path, files.url(path)
        self.schema = schema

    def version(self) -> int:
        table = self._open()
        return table.version() if table else ABSENT

    def identity(self) -> str | None:
        table = self._open()
        return str(table.metadata().id) if table else None

    def stamp(self) -> tuple[str, int] | None:
        """Equal stamps mean equal rows."""
        table = self._open()
        return (str(table.metadata().id), table.version()) if table else None

    def count(self) -> int:
        table = self._open()
        return table.count() if table else 0

    @retry_lost_race
    def read(
        self,
        columns: Sequence[str] | None = None,
        *,
        where: str | None = None,
        version: int | None = None,
        shrink: Shrink = _whole,
    ) -> pa.Table:
        """Rows in no particular order. `where` is SQL: pass text through `quoted`."""
        return pa.concat_tables(map(shrink, self.parts(columns, where=where, version=version)))

    def parts(
        self, columns: Sequence[str] | None = None, *, where: str | None = None, version: int | None = None
    ) -> Iterator[pa.Table]:
        """As `read`, in one part or more. If a takedown erases the version meanwhile, the caller must start again."""
        schema = pa.schema([self.schema.field(name) for name in columns or self.schema.names])
        if version == ABSENT or not (table := self._open(version)):
            yield schema.empty_table()
            return
        with self._using(table) if version is None else explained(self._url):
            yield from _scan(table, schema, where)

    @retry_lost_race
    def merge(self, rows: pa.Table, key: Sequence[str], updates: dict[str, str]) -> None:
        """Insert the rows whose key is new. For the others, set columns to SQL over `old` and `new`."""
        with self._writing() as table:
            merger = _merger(table, rows, key).when_not_matched_insert_all()
            (merger.when_matched_update(updates) if updates else merger).execute()

    @retry_lost_race
    def rewrite(self, columns: Sequence[str], is_taken: Mark, renew: Renew | None = None) -> None:
        """Take out the rows that `is_taken` marks by their `columns`, and put in what `renew` gives, in one commit.

        Only the files that hold such a row are written again.
        """
        if not (renew or self._open()):
            return
        with self._writing() as table, Spool() as spool:
            files = self._data_files(table)
            touched = [
                path
                for path in files.sizes
                if any(np.any(np.asarray(is_taken(c))) for c in files.chunks(path, columns))
            ]

            def rows() -> Iterator[pa.Table]:
                taken = []
                for chunk in (chunk for path in touched for chunk in files.chunks(path, self.schema.names)):
                    marks = np.asarray(is_taken(chunk))
                    if renew and marks.any():
                        taken.append(spool.put(chunk.filter(marks)))
                    yield chunk.filter(~marks)
                yield from renew(Shelf(taken), spool) if renew else ()

            self._replace(table, files, touched, rows())

    @retry_lost_race
    def delete(self, rows: pa.Table, key: Sequence[str]) -> None:
        """Delete the rows that have the key of one of `rows`."""
        if rows and (table := self._open()):
            with self._using(table):
                _merger(table, rows, key).when_matched_delete().execute()

    @retry_lost_race
    def append_after(self, decide: Callable[[pa.Table], pa.Table], key: Sequence[str]) -> None:
        """Append the rows that `decide` makes of the present ones, with no other change in between."""
        with self._writing() as table:
            if rows := decide(pa.concat_tables(_scan(table, self.schema, None))):
                _merger(table, rows, key).when_not_matched_insert_all().execute()

    @retry_lost_race
    def erase_history(self) -> None:
        """Delete every data file but the present version's, at once, while others write.

        Vacuum cannot: it takes a file that is about to be committed for an orphan. Here a commit comes between the
        listing and the deleting, so whoever wrote a listed file has either committed it or lost the race.
        """
        if table := self._open():
            listed = [name for name in self._files.names(self._path) if ".parquet" in name]
            with self._using(table):
                table.alter.set_table_properties(NO_STATISTICS, commit_properties=NO_REBASE)
                present = {uri.rpartition("/")[2] for uri in table.file_uris()}
            for name in set(listed) - present:
                self._files.delete(f"{self._path}/{name}")
            self._files.delete_drafts(self._path)

    @retry_lost_race
    def tidy(self) -> None:
        """Join small files, and delete those that no recent version needs."""
        if table := self._open():
            with self._using(table):
                self._join_small_files(table, least=2)
                table.vacuum(VACUUM_AFTER_HOURS, dry_run=False, enforce_retention_duration=False, full=True)
            self._files.delete_drafts(self._path)

    @contextmanager
    def _writing(self) -> Iterator[DeltaTable]:
        """Every write adds a file, and every read and merge opens them all, so small ones are joined first."""
        with self._using(self._open_or_create()) as table:
            self._join_small_files(table, least=MOST_SMALL_FILES)
            yield table

    def _join_small_files(self, table: DeltaTable, least: int) -> None:
        files = self._data_files(table)
        if len(small := [path for path, size in files.sizes.items() if size < SMALL_FILE_BYTES]) >= least:
            self._replace(
                table, files, small, (rows for path in small for rows in files.chunks(path, self.schema.names))
            )
            table.update_incremental()

    def _replace(self, table: DeltaTable, files: DataFiles, paths: Sequence[str], rows: Iterable[pa.Table]) -> None:
        version = table.version()
        try:
            files.write(rows)
            if actions := files.replacing(paths):
                table.create_write_transaction(actions, "append", table.schema(), commit_properties=NO_REBASE)
        except BaseException:
            # The winner may be a takedown, whose rows are in these files. Until there is one, this commit may yet land.
            with suppress(StoreError):
                if self.version() > version and (winner := self._open(version + 1)):
                    for path in {each.path for each in files.written} - self._data_files(winner).sizes.keys():
                        self._files.delete(f"{self._path}/{path}")
            raise

    def _data_files(self, table: DeltaTable) -> DataFiles:
        return DataFiles(table, self._files, self._path, self.schema)

    @contextmanager
    def _using(self, table: DeltaTable) -> Iterator[DeltaTable]:
        try:
            with explained(self._url):
                yield table
        except StoreError as error:
            if self.version() != table.version():
                raise CommitFailedError("A takedown may have erased this version's files.") from error
            raise

    def _open(self, version: int | None = None) -> DeltaTable | None:
        with explained(self._url), suppress(TableNotFoundError):
            return DeltaTable(self._url, version, storage_options=self._files.delta_options)
        return None

    def _open_or_create(self) -> DeltaTable:
        with explained(self._url):
            return self._open() or DeltaTable.create(
                self._url,
                self.schema,
                mode="ignore",
                configuration=NO_STATISTICS | CHECKPOINTS,
                storage_options=self._files.delta_options,
                commit_properties=NO_REBASE,
            )


def _scan(table: DeltaTable, schema: pa.Schema, where: str | None) -> Iterator[pa.Table]:
    reader = pa.RecordBatchReader.from_stream(table.scan(schema.names, where))
    while True:
        batches = list(islice(reader, BATCHES_A_PART))
        yield pa.Table.from_batches(batches, reader.schema).cast(schema)
        if len(batches) < BATCHES_A_PART:
            return


def _merger(table: DeltaTable, rows: pa.Table, key: Sequence[str]) -> TableMerger:
    # With `=`, deltalake logs the least and the greatest key of the merge.
    same_key = " AND ".join(f'(old."{column}" IS NOT DISTINCT FROM new."{column}")' for column in key)
    return table.merge(rows, same_key, source_alias="new", target_alias="old", commit_properties=NO_REBASE)


def quoted(text: str) -> str:
    """`text` as an SQL literal."""
    return "'" + text.replace("'", "''") + "'"
