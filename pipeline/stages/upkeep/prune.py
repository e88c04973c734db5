"""Prune: delete what is past its time."""

from datetime import UTC, datetime, timedelta

from pipeline.config import Settings
from pipeline.stages.upkeep.sweeping import minding_takedowns
from pipeline.stages.upkeep.takedown import erase
from pipeline.store.records import Plan, Record
from pipeline.store.store import Store

# A takedown, or a writer that raced it, may have been killed half-way.
SWEEP_AGAIN_FOR = timedelta(days=7)


class Pruned(Record):
    deleted_runs: list[str]
    expired_raw_days: int


def prune(store: Store, settings: Settings) -> Pruned:
    now, retention = datetime.now(UTC), settings.retention
    plans = store.plans()
    finished = [plan.run_id for plan in plans if store.run(plan.run_id).manifest()]
    spared = set(finished[: retention.runs])
    # A young run that is not live may be in progress, or between its last stage and its gate.
    young = (plan for plan in plans if now - plan.started_at < timedelta(days=retention.unfinished_run_days))
    spared |= {plan.run_id for plan in young if plan.run_id not in finished or _awaits_publishing(store, plan)}
    spared |= {run.run_id for run in (store.publications.live(), store.publications.previous()) if run}
    deleted = [plan.run_id for plan in plans if plan.run_id not in spared]
    for run_id in deleted:
        store.run(run_id).delete()
        store.files.delete_folder(f"reports/runs/{run_id}")

    expired = store.raw.expire(before=now.date() - timedelta(days=retention.raw_days))
    if recent := store.takedowns.forgotten(since=now - SWEEP_AGAIN_FOR):
        erase(store, recent, settings)
    for table in (*store.catalog.tables, store.days.table, store.publications.table, store.takedowns.table):
        table.tidy()
    with minding_takedowns(store):
        for vectors in store.features.all():
            vectors.tidy()
    return Pruned(deleted_runs=deleted, expired_raw_days=expired)


def _awaits_publishing(store: Store, plan: Plan) -> bool:
    live = store.publications.live_manifest()
    return not plan.is_experiment and (not live or plan.is_newer_than(live))
