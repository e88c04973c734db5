"""One root that holds a catalog and its runs."""

import re
from collections.abc import Iterable
from datetime import datetime

from pipeline.config import StoreSettings
from pipeline.errors import NewerStoreError, StoreError
from pipeline.store.catalog import Catalog
from pipeline.store.days import Days
from pipeline.store.evaluations import Evaluations
from pipeline.store.features import Features
from pipeline.store.files import Files
from pipeline.store.images import Images
from pipeline.store.publications import Publications
from pipeline.store.raw import Raw
from pipeline.store.records import Import, Manifest, Plan, Record
from pipeline.store.runs import RUN_ID, Run
from pipeline.store.takedowns import Takedowns

FORMAT = 1
MARKER = "store.json"
RECHECK_FAILURE = "recheck-failure.txt"
TIMED_ID = re.compile(r"\d{8}T\d{6}Z")


class Marker(Record):
    format: int


def latest_imports_begin(live: Plan, imports: Iterable[Import]) -> datetime | None:
    """After the live run started or, if none came since, where those begin that were new in it."""
    return live.started_at if any(each.stored_at > live.started_at for each in imports) else live.imports_since


class Store:
    """Opening a store writes nothing. One that does not exist yet reads as empty."""

    def __init__(self, settings: StoreSettings) -> None:
        self.settings = settings
        self.files = Files(settings)
        self.catalog = Catalog(self.files)
        self.publications = Publications(self.files)
        self.takedowns = Takedowns(self.files)
        self.days = Days(self.files)
        self.raw = Raw(self.files)
        self.evaluations = Evaluations(self.files)
        self.features = Features(self.files)
        self.images = Images(self.files)
        self.exists()

    def exists(self) -> bool:
        """Raises if it does, in a format that this release could damage."""
        marker = self.files.read_record(MARKER, Marker)
        if marker and marker.format > FORMAT:
            raise NewerStoreError(
                f"The store {self.files.root} has format {marker.format}, and this tagatlas reads up to {FORMAT}. "
                "Upgrade tagatlas."
            )
        return marker is not None

    def create(self) -> None:
        if not self.exists():
            self.files.write_record(MARKER, Marker(format=FORMAT))

    def require(self) -> "Store":
        if not self.exists():
            raise StoreError(f"There is no store at {self.files.root}. Check --store, or import or crawl some photos.")
        return self

    def recheck_failure(self) -> str | None:
        """Why the last re-check failed, if it did."""
        return (self.files.read(RECHECK_FAILURE) or b"").decode() or None

    def note_recheck(self, failure: str | None) -> None:
        self.files.write(RECHECK_FAILURE, failure.encode()) if failure else self.files.delete(RECHECK_FAILURE)

    def run(self, run_id: str) -> Run:
        return Run(self.files, run_id)

    def plans(self) -> list[Plan]:
        """Every run that was started, newest first."""
        return self._plans(self.files.names("runs"))

    def recent_plans(self, count: int) -> list[Plan]:
        """The latest runs. Of those whose id begins with a time, only the last by that time are read."""
        names = self.files.names("runs")
        seconds = {name: match[0] for name in names if (match := TIMED_ID.match(name))}
        # Within one second, ids are in no order.
        earliest = min(list(seconds.values())[-count:], default="")
        older = {name for name, second in seconds.items() if second < earliest}
        return self._plans(name for name in names if name not in older)[:count]

    def _plans(self, names: Iterable[str]) -> list[Plan]:
        plans = (self.run(name).plan() for name in names if RUN_ID.fullmatch(name))
        return sorted((plan for plan in plans if plan), key=lambda plan: plan.started_at, reverse=True)

    def imports_since(self) -> datetime | None:
        plan = self.publications.live_manifest()
        return latest_imports_begin(plan, self.catalog.imports()) if plan else None

    def manifest(self, run_id: str | None) -> Manifest:
        """Of the finished run with this id, or else of the live one."""
        run = self.publications.live() if run_id is None else self.run(run_id)
        if run is None:
            raise StoreError("No run has been published yet. Make one with `tagatlas run`, or name one with --run.")
        if manifest := run.manifest():
            return manifest
        raise StoreError(f"The store has no finished run {run.run_id}. `tagatlas status` lists the runs.")
