"""What the store records about imports and runs."""

from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

NEVER = datetime.min.replace(tzinfo=UTC)


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Check(Record):
    """The outcome of one expectation."""

    name: str
    expectation: str
    checked: int
    failed: int


class Counts(Record):
    """Rows of one source: read = kept + duplicate + quarantined. A dropped value leaves its row kept."""

    read: int = 0
    kept: int = 0
    duplicate: int = 0
    quarantined: int = 0
    dropped_values: int = 0


class Import(Record):
    """A file's content, or a crawled day. A file's `import_id` is its digest, and `observed_at` its first arrival."""

    import_id: str
    source: str
    dataset: str
    is_crawled: bool = False
    observed_at: datetime
    stored_at: datetime = NEVER
    worsened_at: datetime = NEVER
    """When it was first stored, or stored again with clearly more rows in quarantine. The gate judges it once then."""
    read_with: str = ""
    counts: Counts
    checks: list[Check]
    ignored_columns: list[str] = []
    withheld: int = 0
    """Rows that were valid, but name something that was forgotten."""
    private_photos: int = 0
    """Left out, and so in none of `counts`."""
    private_positions: int = 0


class Reply(Record):
    """One answer of the Flickr API. `arguments` hold no key. `body` has the shape of Flickr's JSON."""

    method: str
    arguments: dict[str, str]
    fetched_at: datetime
    body: dict[str, Any]


class Plan(Record):
    """What a run is computed from. It is fixed when the run starts, so that every stage sees the same."""

    run_id: str
    started_at: datetime
    is_experiment: bool
    catalog_id: str | None
    catalog_versions: dict[str, int]
    """Each dataset's version."""
    takedowns_version: int
    is_restarted: bool = False
    """A takedown made the run start over, so any stage first does those before it."""
    imports_since: datetime | None
    """Imports after this time are the ones that are new in this run."""
    settings: dict[str, Any]
    seed: int
    code_version: str

    def is_newer_than(self, other: "Plan") -> bool:
        """Judged by the data first, since the clocks of two machines may disagree."""
        lead = (
            sum(self.catalog_versions.values()) - sum(other.catalog_versions.values())
            if self.catalog_id == other.catalog_id
            else 0
        )
        return lead > 0 if lead else self.started_at > other.started_at


class StoredTable(Record):
    files: list[str]
    digest: str


class StageRecord(Record):
    """A finished stage. `key` is a digest of all that its output depends on."""

    key: str
    seconds: float
    counts: dict[str, int | float]
    tables: dict[str, StoredTable]
    reused_from: str | None = None


class Manifest(Plan):
    """A finished run."""

    finished_at: datetime
    stages: dict[str, StageRecord]

    @property
    def photos(self) -> int:
        """How many photos the run ranked."""
        return int(self.stages["select"].counts["photos"])

    @property
    def photos_to_place(self) -> int:
        """Those without a position, unless their owner withdrew it."""
        withdrawn = self.stages["select"].counts["withdrawn_positions"]
        return int(self.photos - self.stages["places"].counts["placed_photos"] - withdrawn)


class Gate(Record):
    name: str
    outcome: Literal["passed", "warned", "stopped"]
    causes: list[str]


class Verdict(Record):
    """What the gates made of a run."""

    compared_with: str | None
    """The run that was live."""
    gates: list[Gate]

    def causes(self, outcome: str) -> list[str]:
        return [cause for gate in self.gates if gate.outcome == outcome for cause in gate.causes]


class Failure(Record):
    run_id: str
    stage: str
    cause: str
