"""Carries out one stage of a run. A stage that has finished is not done again, so any call can be retried."""

import logging
import time
from contextlib import suppress
from functools import partial
from importlib import import_module

from pipeline.config import Settings
from pipeline.errors import RunError, StoreError, cause_of
from pipeline.parallel import Workers
from pipeline.stages.publish import pass_gates, publish
from pipeline.stages.running.caller import Caller
from pipeline.stages.running.context import RunContext
from pipeline.stages.running.planning import (
    TAKEDOWN_CAUSE,
    code_version,
    is_overtaken,
    result_settings,
    stage_inputs,
    stage_key,
    start_run,
)
from pipeline.stages.running.registry import GATE, PUBLISH, STAGE_NAMES, STAGES
from pipeline.store.records import Plan, StageRecord
from pipeline.store.runs import Run
from pipeline.store.store import Store

RUNS_SEARCHED_FOR_REUSE = 10

log = logging.getLogger(__name__)


def run_stage(store: Store, run_id: str, name: str, settings: Settings, workers: Workers) -> None:
    """The first stage starts the run, with `settings`. The last that computes writes its manifest."""
    if name not in STAGE_NAMES:
        raise RunError(f"There is no stage {name!r}. The stages are {', '.join(STAGE_NAMES)}.")
    run = store.run(run_id)
    plan = run.plan()
    if not run.manifest():
        _advance_past_takedowns(store, run, name, settings, workers)
    elif name in STAGES:
        log.info("%s: already done", name)
    if plan and name in STAGES and plan.settings != result_settings(settings):
        log.info("Run %s keeps the method and settings that it started with. For others, start a new run.", run_id)
    if name == GATE:
        pass_gates(store, store.manifest(run_id), settings)
    elif name == PUBLISH:
        publish(store, run_id, settings)


def _advance_past_takedowns(store: Store, run: Run, name: str, settings: Settings, workers: Workers) -> None:
    """A takedown rewrites the runs that it finds finished. Any other must notice it, even after its last write."""
    _start_over_if_overtaken(store, run, name)
    while True:
        try:
            _advance(store, run, name, settings, workers)
        except BaseException as error:
            # The takedown may be the cause, by erasing what the stage was reading. So may the store.
            with suppress(StoreError):
                if _start_over_if_overtaken(store, run, name) and isinstance(error, Exception):
                    continue
            raise
        if not _start_over_if_overtaken(store, run, name):
            return


def _start_over_if_overtaken(store: Store, run: Run, stage: str) -> bool:
    if not ((plan := run.plan()) and is_overtaken(store, plan)):
        return False
    log.info("Something was taken down, so run %s starts over.", run.run_id)
    run.discard(stage, TAKEDOWN_CAUSE)
    start_run(store, run.run_id, Settings(**plan.settings), plan.is_experiment, is_restarted=True)
    return True


def _advance(store: Store, run: Run, name: str, settings: Settings, workers: Workers) -> None:
    plan, finished = run.plan(), run.stages()
    due = [stage for stage in STAGE_NAMES[: STAGE_NAMES.index(name) + 1] if stage in STAGES and stage not in finished]
    if due and due != [name] and not (plan and plan.is_restarted):
        cause = f"Stage {name} needs {due[0]} first" + ("" if plan else f", and {store.files.root} has no such run")
        raise RunError(f"{cause}: `tagatlas stage {due[0]} --run {run.run_id}`.")
    plan = plan or start_run(store, run.run_id, settings)
    if name in finished:
        log.info("%s: already done", name)
    for stage in due:
        if plan.code_version != code_version():
            raise RunError(f"Run {run.run_id} was started by another version of tagatlas. Start a new run.")
        finished[stage] = _perform(store, run, plan, stage, finished, workers)
    if finished.keys() >= STAGES.keys():
        run.finish(plan, {stage: finished[stage] for stage in STAGES})


def _perform(
    store: Store, run: Run, plan: Plan, name: str, finished: dict[str, StageRecord], workers: Workers
) -> StageRecord:
    # Not at the top: loading Dask takes longer than most commands do.
    from pipeline.stages.running.leading import delegate

    started = time.perf_counter()
    key = stage_key(name, plan, finished)
    try:
        record = _reuse(store, run, name, key) or delegate(
            partial(_compute, plan, name, key, finished), store, workers, name
        )
    except BaseException as error:
        # The store may be the very thing that failed.
        with suppress(StoreError):
            run.fail(name, cause_of(error))
        if isinstance(error, KeyboardInterrupt):
            log.info("Interrupted. To go on, give the same command again. It reuses the stages that are done.")
        raise
    record = record.model_copy(update={"seconds": round(time.perf_counter() - started, 3)})
    run.finish_stage(name, record)
    log.info("%s: %.1f s%s", name, record.seconds, f", reused from {record.reused_from}" if record.reused_from else "")
    return record


def _compute(
    plan: Plan, name: str, key: str, finished: dict[str, StageRecord], caller: Caller, workers: Workers
) -> StageRecord:
    run, inputs = Run(caller.files, plan.run_id), stage_inputs(name, finished)
    context = RunContext(caller, plan.catalog_versions, Settings(**plan.settings), workers, run, inputs)
    counts = import_module(f"pipeline.stages.{name}").compute(context)
    return StageRecord(key=key, seconds=0, counts=counts, tables=context.written())


def _reuse(store: Store, run: Run, name: str, key: str) -> StageRecord | None:
    for plan in store.recent_plans(RUNS_SEARCHED_FOR_REUSE) if STAGES[name].is_reusable else ():
        other = store.run(plan.run_id)
        # Damaged output is no loss: it is computed again.
        with suppress(StoreError):
            record = other.stages().get(name)
            if record and record.key == key:
                run.copy_from(other, record)
                return record.model_copy(update={"reused_from": other.run_id})
    return None
