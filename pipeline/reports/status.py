"""The state of a store at a glance."""

from datetime import datetime
from typing import Literal

from pipeline.config import CrawlSettings
from pipeline.reports.crawl import CrawlStatus, crawl_status
from pipeline.store.publications import Publication
from pipeline.store.records import Failure, Import, Manifest, Plan, Record, Verdict
from pipeline.store.schemas import DATASETS
from pipeline.store.store import Store

RECENT_RUNS = 10
RunState = Literal["live", "finished", "stopped", "unfinished", "failed"]


class RunSummary(Record):
    run_id: str
    started_at: datetime
    method: str
    is_experiment: bool
    state: RunState
    """`stopped` is finished, and kept from publishing by a gate."""
    failure: Failure | None
    verdict: Verdict | None


class Status(Record):
    store: str
    exists: bool
    photos: int
    contacts: int
    memberships: int
    similarities: int
    run: Manifest | None
    """The live run, or the one that was asked for."""
    is_current: bool
    """Whether that run saw everything that has been imported or crawled."""
    publication: Publication | None
    """How the live run came to be live. If its `action` is `rollback`, that still holds."""
    crawl: CrawlStatus | None
    runs: list[RunSummary]
    """The latest, newest first."""


def status_of(store: Store, run_id: str | None, crawl: CrawlSettings) -> Status:
    return status_given(store.catalog.imports(), store, run_id, crawl)


def status_given(imports: list[Import], store: Store, run_id: str | None, crawl: CrawlSettings) -> Status:
    """For a caller that has read all the imports already."""
    history = store.publications.history()
    live = history[0] if history else None
    live_id = live.run_id if live else None
    manifest = store.manifest(run_id) if run_id is not None else store.publications.live_manifest()
    published = {row.run_id for row in history}
    return Status(
        store=store.files.root,
        exists=store.exists(),
        **{name: store.catalog.count(dataset) for name, dataset in DATASETS.items()},
        run=manifest,
        is_current=manifest is not None and all(each.stored_at <= manifest.started_at for each in imports),
        publication=live,
        crawl=crawl_status(store, crawl),
        runs=[_summary(store, plan, live_id, published) for plan in store.recent_plans(RECENT_RUNS)],
    )


def _summary(store: Store, plan: Plan, live_id: str | None, published: set[str]) -> RunSummary:
    run = store.run(plan.run_id)
    failure, verdict = run.failure(), run.verdict()
    state: RunState
    if plan.run_id == live_id and not failure:
        state = "live"
    elif run.manifest():
        state = "stopped" if verdict and verdict.causes("stopped") and plan.run_id not in published else "finished"
    else:
        state = "failed" if failure else "unfinished"
    method = plan.settings["run"]["method"]
    return RunSummary(
        run_id=plan.run_id,
        started_at=plan.started_at,
        method=method,
        is_experiment=plan.is_experiment,
        state=state,
        failure=failure,
        verdict=verdict,
    )
