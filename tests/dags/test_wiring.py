"""The DAGs as parsed, and single tasks, with no scheduler."""

import json
from datetime import datetime
from itertools import pairwise

import psutil
import pytest

from infra.local.services import DAGS
from pipeline.stages.running.registry import CRAWL_STEPS, STAGE_NAMES
from pipeline.store.runs import RUN_ID
from tests.dags import probes

at = datetime.fromisoformat
NIGHT = {"logical_date": at("2026-03-04T00:00Z"), "run_after": at("2026-03-05T00:00Z")}
SEARCH = ("tagatlas_crawl", "latest.search")
SELECT = ("tagatlas_recompute", "select")
ANNOTATION = ("tagatlas_evaluation", "annotation")
PROTOCOLS = ("tagatlas_evaluation", "flickr")


@pytest.fixture(scope="module")
def dags(in_airflow):
    return in_airflow(probes.structure)


@pytest.fixture
def fake(fake_command):
    return fake_command()


@pytest.fixture
def execute(in_airflow, fake, tmp_path):
    def execute(task, seconds=60, **variables):
        environment = fake.environment | {"TAGATLAS_HOME": str(tmp_path)} | variables
        return in_airflow(probes.execute, *task, environment, seconds, **NIGHT)

    return execute


def test_every_task_that_runs_the_command_has_retries_and_a_time_out(dags):
    assert set(dags) == {f"tagatlas_{name}" for name in ("crawl", "recompute", "quality", "upkeep", "evaluation")}
    for tasks in dags.values():
        commands = [task for task in tasks.values() if task.arguments]
        assert commands
        assert all(task.retries and task.execution_timeout for task in commands)


def test_parsing_imports_nothing_that_could_reach_a_store(in_airflow):
    names = in_airflow(probes.modules_of_the_pipeline)
    assert names == {"pipeline", "pipeline.stages", "pipeline.stages.running", "pipeline.stages.running.registry"}


@pytest.mark.parametrize("lane", ["latest", "backfill"])
def test_a_crawl_has_one_task_a_step_and_those_that_call_flickr_use_the_pool(dags, lane):
    tasks = dags["tagatlas_crawl"]
    steps = [step for step in CRAWL_STEPS if f"{lane}.{step}" in tasks]
    assert steps == list(CRAWL_STEPS if lane == "latest" else CRAWL_STEPS[:-1])
    for before, after in pairwise(steps):
        assert tasks[f"{lane}.{after}"].upstream_task_ids == {f"{lane}.{before}"}
    assert [step for step in steps if tasks[f"{lane}.{step}"].pool != "flickr"] == ["catalog"]
    assert tasks[f"{lane}.catalog"].outlets == ["tagatlas_catalog"]


def test_background_work_can_neither_outrank_tonight_nor_fill_the_pool(dags):
    slots = json.loads((DAGS / "tagatlas_pools.json").read_text())["flickr"]["slots"]
    pooled = {name: task for tasks in dags.values() for name, task in tasks.items() if task.pool == "flickr"}
    tonight = [pooled.pop(name) for name in list(pooled) if name.startswith("latest.")]
    assert "recheck" in pooled
    assert min(task.priority_weight for task in tonight) > max(task.priority_weight for task in pooled.values())
    [size] = {task.pool_slots for task in pooled.values()}
    assert slots % size >= max(task.pool_slots for task in tonight)


def test_a_new_stage_becomes_a_task(in_airflow):
    names = (*STAGE_NAMES[:2], "a_new_stage", *STAGE_NAMES[2:])
    tasks = in_airflow(probes.structure, names)["tagatlas_recompute"]
    assert [tasks[name].arguments[:2] for name in names] == [["stage", name] for name in names]
    assert all(tasks[after].upstream_task_ids == {before} for before, after in pairwise(names))


@pytest.mark.parametrize(
    ("logical_date", "run_after", "day"),
    [
        pytest.param("2026-03-04T00:00Z", "2026-03-05T00:00Z", "2026-03-04", id="scheduled or backfilled"),
        pytest.param(None, "2026-03-01T00:00:01Z", "2026-02-28", id="manual, no date"),
        pytest.param(None, "2026-03-01T01:00+09:00", "2026-02-27", id="manual, no date, another zone"),
        pytest.param("2026-03-05T15:42Z", "2026-03-05T15:43Z", "2026-03-04", id="manual, the form's own date"),
        pytest.param("2025-12-31T00:00Z", "2026-03-05T15:42Z", "2025-12-31", id="manual, a date"),
    ],
)
def test_the_day_that_is_crawled(in_airflow, logical_date, run_after, day):
    run = {"logical_date": logical_date and at(logical_date), "run_after": at(run_after)}
    assert in_airflow(probes.arguments, *SEARCH, **run) == ["crawl", "--from", day, "--to", day, "--step", "search"]


def test_the_stages_of_a_run_share_a_valid_id_that_no_other_run_has(in_airflow):
    def run_id(stage, **run):
        return in_airflow(probes.arguments, "tagatlas_recompute", stage, **NIGHT | run)[-1]

    [shared] = {run_id(stage, run_id="~" * 250) for stage in STAGE_NAMES}
    assert RUN_ID.fullmatch(shared)
    assert shared != run_id("select", run_id="~" * 249)
    assert shared != run_id("select", run_id="~" * 250, run_after=at("2026-03-06T00:00Z"))


@pytest.mark.parametrize(
    ("status", "kind"), [(1, "CommandFailedError"), (2, "AirflowFailException"), (3, "AirflowFailException")]
)
def test_a_failure_names_the_date_stage_cause_and_command(execute, fake, tmp_path, status, kind):
    fake.behave({"crawl": {"error": "page 1\ntagatlas: Flickr said no.\na late warning", "status": status}})
    assert execute(SEARCH) == (
        kind,
        "tagatlas_crawl failed for 2026-03-04 at latest.search: Flickr said no. To rerun, clear this task, or run "
        f"`tagatlas crawl --from 2026-03-04 --to 2026-03-04 --step search` in {tmp_path}.",
    )


def test_a_crash_and_a_missing_folder_are_explained_too(execute, fake, tmp_path):
    fake.behave({"stage": {"status": 137}})
    assert "failed for 2026-03-05 at select: It ended with status 137. To rerun" in execute(SELECT)[1]
    kind, message = execute(SELECT, TAGATLAS_HOME=str(tmp_path / "absent"))
    assert kind == "AirflowFailException"
    assert "Check TAGATLAS_HOME" in message


@pytest.mark.parametrize("is_deaf", [False, True])
def test_a_time_out_ends_the_command(execute, fake, is_deaf):
    fake.behave({"crawl": {"hang": True, "deaf": is_deaf}})
    kind, message = execute(SEARCH, seconds=2)
    assert kind == "AirflowTaskTimeout"
    assert "at latest.search: It took longer than 0:00:02. To rerun" in message
    assert not psutil.pid_exists(fake.calls()[0]["pid"])


def test_the_key_comes_from_the_connection_or_else_the_environment(execute, fake, tmp_path):
    variables = {"TAGATLAS_FLICKR__API_KEY": "own-key", "TAGATLAS_FLICKR__API_SECRET": "own-secret"}
    connection = {"AIRFLOW_CONN_TAGATLAS_FLICKR": "generic://the-key:the-secret@"}
    assert execute(SEARCH, **variables) == (None, "")
    execute(SEARCH, **variables, **connection)
    execute(("tagatlas_recompute", "rank"), **connection)
    assert [call["key"] for call in fake.calls()] == [["own-key", "own-secret"], ["the-key", "the-secret"], [None] * 2]
    assert {call["folder"] for call in fake.calls()} == {str(tmp_path)}


@pytest.mark.parametrize("task", [SELECT, ("tagatlas_quality", "report"), ("tagatlas_upkeep", "prune"), PROTOCOLS])
def test_the_real_command_is_skipped_on_a_store_that_is_yet_to_be_made(in_airflow, tmp_path, task):
    kind, message = in_airflow(probes.execute, *task, {"TAGATLAS_HOME": str(tmp_path)}, **NIGHT)
    assert (kind, message.partition(":")[0]) == ("AirflowSkipException", "Nothing to do yet")


def test_the_evaluation_is_skipped_only_while_no_set_is_named(in_airflow, tmp_path):
    home = {"TAGATLAS_HOME": str(tmp_path)}
    kind, message = in_airflow(probes.execute, *ANNOTATION, home, **NIGHT)
    assert (kind, message.partition(":")[0]) == ("AirflowSkipException", "Nothing to do")
    kind, message = in_airflow(probes.execute, *ANNOTATION, home | {"TAGATLAS_EVALUATION__FOLDER": "gone"}, **NIGHT)
    assert kind == "CommandFailedError"
    assert "at annotation: gone is no folder" in message


def test_a_store_that_lost_its_photos_is_not_taken_for_a_new_one(execute, fake):
    status = {"store": "here", "exists": True, "photos": 0, "run": {"run_id": "live"}}
    fake.behave({"status --json": {"out": json.dumps(status)}, "stage": {"status": 3}})
    assert execute(SELECT)[0] == "AirflowFailException"
