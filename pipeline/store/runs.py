"""Runs: folders of Parquet that only a takedown changes once their manifest is written."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.errors import DamagedError, RunError, StoreError
from pipeline.ranking import PACKED
from pipeline.store.files import Files
from pipeline.store.records import Failure, Manifest, Plan, StageRecord, Verdict

# Wide enough for Airflow's run ids, and never a path.
RUN_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:+-]{0,127}")
PART_DIGITS = 10
ROWS_A_PART = 100_000
CELLS_A_PART = 100
PART_NAME = re.compile(r"/(\d+)-(\d+)\.parquet$")
ALL_ROWS = range(10**PART_DIGITS)
# A takedown may add this column to a part, for the next takedown. It is read only by name.
MARKS = "takedown_marks"

Loader = Callable[[Sequence[str] | None], pa.Table]
"""Reads these columns of one part, or all."""


def rows_a_part(schema: pa.Schema) -> int:
    """Tables with a row for each photo are cut at the same rows, so their parts can be read side by side."""
    return CELLS_A_PART if schema == PACKED else ROWS_A_PART


def part_path(table: str, start: int, stop: int) -> str:
    """A part is named for its rows, so a retry that cuts the work differently cannot mix its files in."""
    return f"{table}/{start:0{PART_DIGITS}}-{stop:0{PART_DIGITS}}.parquet"


def _rows_of(path: str) -> range:
    return range(*map(int, named.groups())) if (named := PART_NAME.search(path)) else ALL_ROWS


def to_parquet(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, write_page_checksum=True)
    return sink.getvalue().to_pybytes()


def from_parquet(content: bytes, columns: Sequence[str] | None = None) -> pa.Table:
    # Arrow's threads let go of their input late. If that is a Python object and Python is ending, the process aborts.
    copy = pa.BufferOutputStream()
    copy.write(content)
    return pq.ParquetFile(pa.BufferReader(copy.getvalue()), page_checksum_verification=True).read(columns)


class Run:
    def __init__(self, files: Files, run_id: str) -> None:
        if not RUN_ID.fullmatch(run_id):
            raise RunError(f"{run_id!r} cannot be a run id. Use up to 128 letters, digits and _ . : + -.")
        self.run_id = run_id
        self._files = files
        self._folder = f"runs/{run_id}"

    def plan(self) -> Plan | None:
        return self._files.read_record(f"{self._folder}/plan.json", Plan)

    def manifest(self) -> Manifest | None:
        return self._files.read_record(f"{self._folder}/manifest.json", Manifest)

    def failure(self) -> Failure | None:
        """Why the run stopped, unless a stage has succeeded since."""
        return self._files.read_record(f"{self._folder}/failure.json", Failure)

    def verdict(self) -> Verdict | None:
        return self._files.read_record(f"{self._folder}/verdict.json", Verdict)

    def stages(self) -> dict[str, StageRecord]:
        """The finished stages."""
        names = self._files.names(f"{self._folder}/stages")
        records = {name: self._files.read_record(f"{self._folder}/stages/{name}", StageRecord) for name in names}
        return {name.removesuffix(".json"): record for name, record in records.items() if record}

    def start(self, plan: Plan) -> None:
        self._files.write_record(f"{self._folder}/plan.json", plan)

    def write(self, path: str, parquet: bytes) -> None:
        self._files.write(f"{self._folder}/{path}", parquet)

    def finish_stage(self, name: str, record: StageRecord) -> None:
        self._files.write_record(f"{self._folder}/stages/{name}.json", record)
        self._files.delete(f"{self._folder}/failure.json")

    def fail(self, stage: str, cause: str) -> None:
        self._files.write_record(f"{self._folder}/failure.json", Failure(run_id=self.run_id, stage=stage, cause=cause))

    def finish(self, plan: Plan, stages: dict[str, StageRecord]) -> Manifest:
        manifest = Manifest(**dict(plan), finished_at=datetime.now(UTC), stages=stages)
        self._files.write_record(f"{self._folder}/manifest.json", manifest)
        return manifest

    def record_verdict(self, verdict: Verdict) -> None:
        self._files.write_record(f"{self._folder}/verdict.json", verdict)

    def read(self, table: str, columns: Sequence[str] | None = None) -> pa.Table:
        return pa.concat_tables(self.parts(table, columns))

    def parts(self, table: str, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """The table a file at a time. Only files that a finished stage lists are read."""
        return self.parts_of(self._paths(table), columns)

    def parts_of(self, paths: Sequence[str], columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        return (self._part(path, columns) for path in paths)

    def loaders(self, table: str) -> list[tuple[range, Loader]]:
        """For a caller that needs only some parts: the photos or rows that each was written for, and how to read it."""
        return [(_rows_of(path), partial(self._part, path)) for path in self._paths(table)]

    def part_with(self, table: str, photo_num: int) -> pa.Table:
        """The part of a table of suggestions that holds this photo's."""
        return next(load(None) for rows, load in self.loaders(table) if photo_num in rows)

    def copy_from(self, other: "Run", stage: StageRecord) -> None:
        """Take over another run's output, so that this run stays whole when that one is deleted."""
        for table in stage.tables.values():
            for path in table.files:
                self.write(path, other._load(path)[0])

    def is_damaged(self) -> bool:
        try:
            for stage in self.stages().values():
                for path in (path for table in stage.tables.values() for path in table.files):
                    self._load(path)
        except DamagedError:
            return True
        return False

    def rewrite(self, table: str, change: Callable[[pa.Table], pa.Table]) -> None:
        """Change a table in place, a part at a time, with its `MARKS`. Call `forbid_reuse` first."""
        for path in self._paths(table):
            before = self._load(path)[1]
            if not (after := change(before)).equals(before):
                self.write(path, to_parquet(after))

    def forbid_reuse(self) -> None:
        for name, record in self.stages().items():
            self.finish_stage(name, record.model_copy(update={"key": ""}))

    def holds_data(self) -> bool:
        return bool(self._data())

    def discard(self, stage: str, cause: str) -> None:
        """Delete all but the plan, and record why."""
        for path in (f"{self._folder}/{name}" for name in self._data()):
            self._files.delete(path) if path.endswith((".json", ".parquet")) else self._files.delete_folder(path)
        self.fail(stage, cause)

    def delete(self) -> None:
        """The plan goes last, so that a deletion that is cut short is found again."""
        self.discard("prune", "It was being deleted.")
        self._files.delete_folder(self._folder)

    def _data(self) -> list[str]:
        """What makes the run look finished comes first."""
        names = set(self._files.names(self._folder)) - {"plan.json", "failure.json"}
        return sorted(names, key=lambda name: (name != "manifest.json", name != "stages"))

    def _paths(self, table: str) -> list[str]:
        # A finished run's manifest has every stage's record, so one read does.
        manifest = self.manifest()
        for stage in (manifest.stages if manifest else self.stages()).values():
            if table in stage.tables:
                return stage.tables[table].files
        raise StoreError(f"Run {self.run_id} has no table {table}. Finish the run, or start a new one.")

    def _part(self, path: str, columns: Sequence[str] | None) -> pa.Table:
        part = self._load(path, columns)[1]
        return part.drop_columns(MARKS) if columns is None and MARKS in part.column_names else part

    def _load(self, path: str, columns: Sequence[str] | None = None) -> tuple[bytes, pa.Table]:
        path = f"{self._folder}/{path}"
        content = self._files.read(path) or b""
        try:
            return content, from_parquet(content, columns)
        except (OSError, pa.ArrowInvalid) as error:
            raise DamagedError(f"{self._files.url(path)} is missing or damaged. Make a new run.") from error
