"""The data-quality report: whether to trust the data behind a run, and why."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa

from pipeline.config import CrawlSettings
from pipeline.errors import StoreError
from pipeline.numbering import number_distinct, number_pairs, rank_within
from pipeline.quality.rules import rules_for
from pipeline.reports.crawl import CrawlStatus
from pipeline.reports.drift import Drift, drift_of
from pipeline.reports.findings import Finding, Level, row_findings, run_findings, store_findings
from pipeline.reports.history import History, history_of, summed_counts
from pipeline.reports.status import RunSummary, status_given
from pipeline.store.catalog import FAULT_ORDER
from pipeline.store.delta import retry_lost_race
from pipeline.store.records import Check, Counts, Import, Manifest, Record, Verdict
from pipeline.store.schemas import PHOTOS
from pipeline.store.store import Store, latest_imports_begin
from pipeline.store.streaming import folded

FAULTS_SHOWN_PER_REASON = 100
MOST_FAULTS = 1000
MOST_SOURCES = 100
REPEATED = "were repeats across sources"
# Every page holds it near its start, which tells it from a file of the user's.
SIGNATURE = "written by tagatlas report"


class Fault(Record):
    source: str
    row: int
    photo_id: str | None
    reason: str
    dropped: str
    column: str | None
    value: str | None


class DatasetCheck(Check):
    dataset: str
    drops: str | None
    """What a fault costs: the `row`, or only the `value`. None if the expectation is no longer made."""


class Step(Record):
    label: str
    photos: int
    note: str = ""


class QualityReport(Record):
    generator: str = SIGNATURE
    verdict: Level
    findings: list[Finding]
    """The verdict's causes, worst first."""
    written_at: datetime
    counts: Counts
    checks: list[DatasetCheck]
    sources: list[Import]
    """The latest imports, which the verdict, counts, checks and faults are about. The last hundred."""
    earlier_sources: list[Import]
    """Those that an earlier run had already seen. The last hundred."""
    sources_total: int
    total_counts: Counts
    """Of all imports."""
    faults_total: int
    faults: list[Fault]
    """The first few of each reason."""
    photos: int
    run: Manifest | None
    gates: Verdict | None
    """Of that run, or of the newest if a gate stopped it."""
    crawl: CrawlStatus | None
    runs: list[RunSummary]
    funnel: list[Step]
    """From the rows of photos that were ever read, to the photos that the run offers tags."""
    history: History
    drift: Drift | None

    def with_findings(self, more: Iterable[Finding]) -> Self:
        findings = sorted(dict.fromkeys([*self.findings, *more]), key=lambda finding: finding.level != "failed")
        return self.model_copy(update={"findings": findings, "verdict": findings[0].level if findings else "passed"})


def quality_report(store: Store, run_id: str | None, crawl: CrawlSettings) -> QualityReport:
    """Without `run_id`, on the store as it is now. With it, on what that run saw."""
    imports = store.catalog.imports()
    status = status_given(imports, store, run_id, crawl)
    if status.run and run_id:
        imports = [record for record in imports if record.stored_at <= status.run.started_at]
    since = None
    if status.run:
        since = latest_imports_begin(status.run, imports)
    sources = [record for record in imports if since is None or record.stored_at > since]
    stopped = (run for run in status.runs[:1] if run.state == "stopped" and not run_id)
    judged = next(stopped, status.run)
    gates = store.run(judged.run_id).verdict() if judged else None
    findings = [*(() if run_id else store_findings(status, imports)), *run_findings(status.run, gates)]
    findings += row_findings(sources)
    faults_total, faults = _faults(store, sources)
    photos = int(status.run.stages["select"].counts["catalog_photos"]) if status.run and run_id else status.photos
    photo_imports = [record for record in imports if record.dataset == PHOTOS.name]
    has_takedowns = store.takedowns.version() > 0
    return QualityReport(
        verdict="passed",
        findings=[],
        written_at=datetime.now(UTC),
        counts=summed_counts(sources),
        checks=_summed_checks(sources),
        sources=sources[-MOST_SOURCES:],
        earlier_sources=imports[: len(imports) - len(sources)][-MOST_SOURCES:],
        sources_total=len(imports),
        total_counts=summed_counts(imports),
        faults_total=faults_total,
        faults=faults,
        photos=photos,
        run=status.run,
        gates=gates,
        crawl=None if run_id else status.crawl,
        runs=[] if run_id else status.runs,
        funnel=_funnel(photo_imports, photos, status.run, has_takedowns),
        history=history_of(store, imports, status.run if run_id else None),
        drift=_drift(store, run_id),
    ).with_findings(findings)


@retry_lost_race
def _drift(store: Store, run_id: str | None) -> Drift | None:
    if run_id is None:
        return drift_of(partial(store.catalog.parts, PHOTOS))
    # The gallery reads the same table, and reports the damage.
    with suppress(StoreError):
        return drift_of(partial(store.run(run_id).parts, "photos"))
    return None


def _funnel(imports: list[Import], photos: int, run: Manifest | None, has_takedowns: bool) -> list[Step]:
    counts = summed_counts(imports)
    steps = [
        Step(label="Fetched or read", photos=counts.read),
        Step(label="Valid", photos=counts.read - counts.quarantined, note="went to quarantine"),
        Step(label="Kept", photos=counts.kept, note="were repeats within a source"),
        Step(label="In the catalog", photos=photos, note=REPEATED + (", or were taken down" if has_takedowns else "")),
    ]
    if run:
        offered = int(run.stages["rank"].counts["photos_with_tags"])
        steps += [
            Step(label="Ranked", photos=run.photos, note="were not selected, or came after the run"),
            Step(label="Offered tags", photos=offered, note="got no suggestion"),
        ]
    return steps


@retry_lost_race
def _faults(store: Store, sources: list[Import]) -> tuple[int, list[Fault]]:
    """How many there are, and the first few of each reason."""
    sizes = []

    def counted(part: pa.Table) -> pa.Table:
        sizes.append(len(part))
        return part

    firsts = folded(map(counted, store.catalog.faults(sources)), _first_of_each_reason)
    # The reasons take turns, so that a common fault cannot crowd out a rare one.
    rows = np.sort(np.argsort(_turns(firsts), kind="stable")[:MOST_FAULTS])
    return sum(sizes), [Fault(**row) for row in firsts.take(rows).to_pylist()]


def _first_of_each_reason(faults: pa.Table) -> pa.Table:
    faults = faults.sort_by([(name, "ascending") for name in FAULT_ORDER])
    return faults.filter(_turns(faults) < FAULTS_SHOWN_PER_REASON)


def _turns(faults: pa.Table) -> np.ndarray:
    return rank_within(number_pairs(*(number_distinct(faults[name])[1] for name in ("reason", "dropped"))))


def _summed_checks(sources: list[Import]) -> list[DatasetCheck]:
    outcomes = defaultdict(list)
    for record in sources:
        for check in record.checks:
            outcomes[record.dataset, check.name].append(check)
    drops = {
        (dataset, rule.name): rule.drops
        for dataset in {record.dataset for record in sources}
        for rule in rules_for(dataset, datetime.now(UTC))
    }
    checks = (
        DatasetCheck(
            dataset=dataset,
            name=name,
            drops=drops.get((dataset, name)),
            expectation=same[-1].expectation,
            checked=sum(check.checked for check in same),
            failed=sum(check.failed for check in same),
        )
        for (dataset, name), same in outcomes.items()
    )
    return sorted(checks, key=lambda check: -check.failed)
