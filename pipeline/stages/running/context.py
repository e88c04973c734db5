"""What a stage is given."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256

import pyarrow as pa

from pipeline.config import Settings
from pipeline.parallel import Workers
from pipeline.stages.running.caller import Caller
from pipeline.store.records import StoredTable
from pipeline.store.runs import Run, part_path, rows_a_part, to_parquet

StageCounts = dict[str, int | float]


@dataclass
class Context(ABC):
    caller: Caller
    catalog_versions: Mapping[str, int]
    settings: Settings
    workers: Workers

    @abstractmethod
    def read(self, name: str, columns: Sequence[str] | None = None) -> pa.Table: ...

    @abstractmethod
    def write(self, name: str, table: pa.Table) -> None: ...


@dataclass
class MemoryContext(Context):
    """For an evaluation, which computes stages from an altered catalog and keeps none of their tables."""

    tables: dict[str, pa.Table] = field(default_factory=dict)

    def read(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        return self.tables[name] if columns is None else self.tables[name].select(columns)

    def write(self, name: str, table: pa.Table) -> None:
        self.tables[name] = table.combine_chunks()


@dataclass
class RunContext(Context):
    """The versions and settings are the plan's, whatever this process was started with."""

    run: Run
    inputs: Mapping[str, StoredTable]
    """Only the tables in the stage's key, or stale output could be reused."""
    _written: dict[str, dict[str, bytes]] = field(default_factory=lambda: defaultdict(dict))

    def read(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        return pa.concat_tables(self.run.parts_of(self.inputs[name].files, columns))

    def write(self, name: str, table: pa.Table) -> None:
        size = rows_a_part(table.schema)
        for start in range(0, max(len(table), 1), size):
            part = table.slice(start, size).combine_chunks()
            self.write_part(name, slice(start, start + len(part)), to_parquet(part))

    def write_part(self, name: str, rows: slice, parquet: bytes) -> None:
        path = part_path(name, rows.start, rows.stop)
        self.run.write(path, parquet)
        self._written[name][path] = sha256(parquet).digest()

    def written(self) -> dict[str, StoredTable]:
        return {
            name: StoredTable(files=list(digests), digest=sha256(b"".join(digests.values())).hexdigest())
            for name, digests in self._written.items()
        }
