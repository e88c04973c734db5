"""Which run is live. The last row of a Delta table says so, which makes publishing one atomic commit."""

from collections.abc import Callable
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import RunError
from pipeline.store.delta import Table
from pipeline.store.files import Files
from pipeline.store.records import Manifest, Record
from pipeline.store.runs import Run
from pipeline.store.schemas import UTC_TIME

PUBLICATIONS = pa.schema(
    {
        "sequence": pa.int64(),
        "run_id": pa.string(),
        "action": pa.string(),
        "reason": pa.string(),
        "published_at": UTC_TIME,
    }
)


class Publication(Record):
    sequence: int
    run_id: str
    action: Literal["publish", "accept", "rollback", "release"]
    """`accept` published a run that a gate had stopped. After `rollback`, nothing is published until `release`."""
    reason: str | None
    published_at: datetime


class Publications:
    def __init__(self, files: Files) -> None:
        self._files = files
        self.table = Table(files, "publications", PUBLICATIONS)

    def history(self) -> list[Publication]:
        """Newest first."""
        return _newest_first(self.table.read())

    def live(self) -> Run | None:
        return Run(self._files, last.run_id) if (last := _last(self.table.read())) else None

    def live_manifest(self) -> Manifest | None:
        return live.manifest() if (live := self.live()) else None

    def previous(self) -> Manifest | None:
        """The latest older run that was live, is still there, was never rolled back, and suggests something else.

        A night with nothing new publishes a copy of the run before it, and going back to that would undo nothing.
        """
        history = self.history()
        rejected = {
            left.run_id for row, left in pairwise(history) if row.action == "rollback" and row.run_id != left.run_id
        }
        # Most runs of a long history have been pruned.
        present = set(self._files.names("runs"))
        rejected &= present
        manifests = (Run(self._files, row.run_id).manifest() if row.run_id in present else None for row in history)
        live = next(manifests, None)
        bad = [run.stages["rank"].tables for run_id in rejected if (run := Run(self._files, run_id).manifest())]
        others = (other for other in manifests if other and other.stages["rank"].tables not in bad)
        return next((other for other in others if not live or _is_step_back(live, other)), None)

    def publish(self, manifest: Manifest, reason: str | None = None, is_accepted: bool = False) -> None:
        """Make this run live, unless a newer one is or a rollback holds."""

        def decide(last: Publication | None) -> dict[str, Any] | None:
            if last and last.run_id == manifest.run_id:
                return None
            if last and last.action == "rollback":
                raise RunError(
                    f"Run {manifest.run_id} is not published: a rollback holds run {last.run_id} live. "
                    "End it with `tagatlas rollback --release`, then `tagatlas publish`."
                )
            if last and (live := Run(self._files, last.run_id).plan()) and live.is_newer_than(manifest):
                raise RunError(
                    f"Run {manifest.run_id} is older than the live run {last.run_id}, which stays live. "
                    f"To go back, use `tagatlas rollback --run {manifest.run_id}`."
                )
            return {"run_id": manifest.run_id, "action": "accept" if is_accepted else "publish"}

        self._append(decide, reason)

    def roll_back(self, manifest: Manifest, reason: str | None) -> None:
        self._append(lambda _: {"run_id": manifest.run_id, "action": "rollback"}, reason)

    def release(self, reason: str | None) -> None:
        def decide(last: Publication | None) -> dict[str, Any]:
            if not last or last.action != "rollback":
                raise RunError("No rollback is holding, so there is nothing to release.")
            return {"run_id": last.run_id, "action": "release"}

        self._append(decide, reason)

    def _append(self, decide: Callable[[Publication | None], dict[str, Any] | None], reason: str | None) -> None:
        def next_rows(history: pa.Table) -> pa.Table:
            row = decide(_last(history))
            stamp = {"sequence": len(history), "reason": reason, "published_at": datetime.now(UTC)}
            return pa.Table.from_pylist([row | stamp] if row else [], PUBLICATIONS)

        self.table.append_after(next_rows, ["sequence"])


def _newest_first(history: pa.Table) -> list[Publication]:
    return [Publication(**row) for row in history.sort_by([("sequence", "descending")]).to_pylist()]


def _last(history: pa.Table) -> Publication | None:
    return next(iter(_newest_first(history.filter(pc.field("sequence") == len(history) - 1))), None)


def _is_step_back(live: Manifest, other: Manifest) -> bool:
    return live.is_newer_than(other) and live.stages["rank"].tables != other.stages["rank"].tables
