"""The causes behind the data-quality verdict, each as a sentence."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Literal

from pipeline.reports.crawl import day_ranges
from pipeline.reports.history import summed_counts
from pipeline.reports.status import Status
from pipeline.store.records import Import, Manifest, Record, Verdict

Level = Literal["passed", "warning", "failed"]
# Crawls and re-checks come all day, and the next night takes them in.
CRAWLS_WAIT = timedelta(days=1)
GATE_CAUSES_SHOWN = 5
RECHECK_IS_BEHIND_DAYS = 90
UNUSED_BECAUSE = {
    "contacts": "both ids must be owners of photos",
    "memberships": "a group needs selection.min_group_owners owners of photos",
    "similarities": "both ids must be photos",
}


class Finding(Record):
    level: Level
    text: str


def store_findings(status: Status, imports: list[Import]) -> Iterator[Finding]:
    if not status.photos:
        yield Finding(level="failed", text="The catalog has no photos.")
    if newest := next((run for run in status.runs if not run.is_experiment), None):
        if failure := newest.failure:
            yield Finding(level="failed", text=f"Run {newest.run_id} stopped at stage {failure.stage}: {failure.cause}")
        elif newest.state == "stopped" and newest.verdict:
            for cause in newest.verdict.causes("stopped")[:GATE_CAUSES_SHOWN]:
                yield Finding(level="failed", text=f"A gate stopped run {newest.run_id}. {cause}")
    if status.publication and status.publication.action == "rollback":
        yield Finding(level="warning", text=f"A rollback holds run {status.publication.run_id} live.")
    if status.run is None:
        yield Finding(level="warning", text="No run has been published yet.")
    elif any(record.stored_at > status.run.started_at and _is_overdue(record) for record in imports):
        yield Finding(level="warning", text="The catalog has changed since the live run started.")
    for state, days in status.crawl.days.items() if status.crawl else ():
        if days and state in ("failed", "missing", "incomplete"):
            level: Level = "failed" if state == "failed" else "warning"
            yield Finding(level=level, text=f"Crawl days {state}: {day_ranges(days)}.")
    if status.crawl and status.crawl.recheck_failure:
        yield Finding(level="failed", text=f"The last re-check failed. {status.crawl.recheck_failure}")
    if status.crawl and (unchecked := status.crawl.unchecked_days or 0) > RECHECK_IS_BEHIND_DAYS:
        text = f"The re-check is behind: some photos were last seen {unchecked} days ago. Raise recheck.calls."
        yield Finding(level="warning", text=text)


def _is_overdue(record: Import) -> bool:
    return not record.is_crawled or datetime.now(UTC) - record.stored_at > CRAWLS_WAIT


def run_findings(run: Manifest | None, gates: Verdict | None) -> Iterator[Finding]:
    # The days of the crawl are reported as they are now.
    for gate in gates.gates if gates else ():
        if gate.outcome == "warned" and gate.name != "crawl":
            yield from (Finding(level="warning", text=cause) for cause in gate.causes[:GATE_CAUSES_SHOWN])
    if run is None:
        return
    ranked = run.stages["rank"].counts
    if not ranked["suggested_tags"]:
        needs = f"{run.settings['tags']['min_photos']} photos (tags.min_photos)"
        if run.settings["run"]["method"] == "fused":
            needs += f", and {run.settings['fused']['min_owners']} owners to go to others (fused.min_owners)"
        text = f"The run suggests no tags. A tag needs {needs}."
        yield Finding(level="warning", text=text)
    for kind in ("tags", "places"):
        if ranked.get(f"{kind}_without_probability"):
            yield Finding(level="warning", text=f"There was too little to learn {kind} from, so they are ITH's.")
    if unusable := run.stages["features"].counts["unusable_images"]:
        yield Finding(level="warning", text=f"Images that are missing, broken or too large: {unusable:,}.")
    selected = run.stages["select"].counts
    for name, needs in UNUSED_BECAUSE.items():
        if selected[f"catalog_{name}"] and not selected[name]:
            yield Finding(level="warning", text=f"None of the {name} were used: {needs}.")
    if not ranked["suggested_places"] and run.photos_to_place:
        cause = (
            "no photo that lacks one is tied to any"
            if run.stages["places"].counts["places"]
            else "no photo has a position"
        )
        yield Finding(level="warning", text=f"The run suggests no places: {cause}.")


def row_findings(sources: list[Import]) -> Iterator[Finding]:
    """Crawled days are summed, since a backfill brings hundreds."""
    by_source = defaultdict(list)
    for record in sources:
        by_source["Flickr" if record.is_crawled else record.source].append(record)
    for source, records in by_source.items():
        counts = summed_counts(records)
        if counts.quarantined:
            text = f"{source}: {counts.quarantined:,} of {counts.read:,} rows went to quarantine."
            yield Finding(level="warning", text=text)
        if counts.dropped_values:
            yield Finding(level="warning", text=f"{source}: bad values dropped: {counts.dropped_values:,}.")
