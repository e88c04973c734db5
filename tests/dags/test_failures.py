"""Priorities and failures under a real scheduler. The command is a fake, which fails when told to."""

import json

import psutil
import pytest

from infra.local.services import Services
from tests.dags.scheduling import (
    CRAWL,
    PARSE_ONCE,
    QUALITY,
    RECOMPUTE,
    UPKEEP,
    avoid_midnight,
    backfill,
    day,
    runs,
    settle,
    states,
    task_logs,
    tasks,
    trigger,
    wait_for,
)
from tests.servers import free_port

REFUSED = {"error": "tagatlas: Refused.", "status": 3}
KEY, SECRET = "a-key-to-hide", "a-secret-to-hide"


@pytest.fixture(scope="module")
def fake(fake_command):
    return fake_command()


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, fake):
    """After a night and a two-day backfill, which all waited for one place in the pool. The last day fails."""
    avoid_midnight()
    fake.behave({f"{day(2)} --step search": REFUSED})
    with Services(tmp_path_factory.mktemp("airflow"), free_port()) as airflow:
        airflow.environment |= PARSE_ONCE | fake.environment | {"AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.2"}
        airflow.environment["AIRFLOW_CONN_TAGATLAS_FLICKR"] = json.dumps({"login": KEY, "password": SECRET})
        airflow.start_airflow()
        set_slots(airflow, 0)
        backfill(airflow, day(3), day(2))
        airflow.start_scheduler()
        waiting = f"dags/{CRAWL}/dagRuns/~/taskInstances?state=scheduled&pool=flickr"
        wait_for(airflow, lambda: airflow.api("GET", waiting)["total_entries"] == 3)
        set_slots(airflow, 2)
        settle(airflow)
        yield airflow


def set_slots(airflow, slots):
    body = {"pool": "flickr", "slots": slots, "include_deferred": False}
    airflow.api("PATCH", "pools/flickr?update_mask=slots", body)


def finish(airflow, run):
    settle(airflow)
    return airflow.api("GET", f"dags/{run['dag_id']}/dagRuns/{run['dag_run_id']}")


def is_reported(airflow, run):
    report = runs(airflow, QUALITY)[-1]
    return report["state"] == "success" and report["start_date"] > tasks(airflow, run)["request_report"]["start_date"]


def test_tonight_goes_ahead_of_backfill_tasks_that_were_waiting(airflow, fake):
    assert [call["line"].split()[2] for call in fake.calls("--step search")] == [day(1), day(3), day(2)]


def test_a_failed_day_shows_as_failed_and_is_not_retried_after_status_3(airflow):
    [failed] = [run for run in runs(airflow, CRAWL) if run["state"] == "failed"]
    assert failed["data_interval_start"].startswith(day(2))
    assert tasks(airflow, failed)["backfill.search"]["try_number"] == 1
    assert is_reported(airflow, failed)
    assert f"tagatlas_crawl failed for {day(2)} at backfill.search: Refused. To rerun" in task_logs(airflow)


def test_a_key_that_the_command_prints_is_masked(airflow, fake):
    assert fake.calls("--step search")[0]["key"] == [KEY, SECRET]
    assert "The key is ['***', '***']." in task_logs(airflow)
    assert KEY not in task_logs(airflow)


def test_a_crawl_that_ends_last_asks_for_the_recompute_even_if_it_is_killed(airflow, fake):
    before = len(runs(airflow, RECOMPUTE, "asset_triggered"))
    searches = len(fake.calls("--step search"))
    fake.behave({f"{day(1)} --step search": {"hang": True}})
    set_slots(airflow, 5)
    slow = trigger(airflow, CRAWL)
    [hanging] = wait_for(airflow, lambda: fake.calls("--step search")[searches:])
    quick = trigger(airflow, CRAWL, f"{day(4)}T00:00:00Z")
    wait_for(airflow, lambda: states(airflow, quick)["request_recompute"] == "skipped")
    assert states(airflow, quick)["latest.revisit"] == "success"
    assert len(runs(airflow, RECOMPUTE, "asset_triggered")) == before

    search = f"dags/{CRAWL}/dagRuns/{slow['dag_run_id']}/taskInstances/latest.search"
    airflow.api("PATCH", search, {"new_state": "failed"})
    wait_for(airflow, lambda: not psutil.pid_exists(hanging["pid"]), seconds=60)
    assert finish(airflow, slow)["state"] == "failed"
    assert len(runs(airflow, RECOMPUTE, "asset_triggered")) == before + 1


def test_failures_are_reported_and_stay_failures(airflow, fake):
    fake.behave({"--step search": REFUSED, "stage tags": REFUSED, "recheck": REFUSED})
    before = len(runs(airflow, RECOMPUTE, "asset_triggered"))
    started = [trigger(airflow, dag_id) for dag_id in (CRAWL, RECOMPUTE, UPKEEP)]
    crawl, recompute, upkeep = (finish(airflow, run) for run in started)
    for run in (crawl, recompute, upkeep):
        assert run["state"] == "failed"
        assert is_reported(airflow, run)
    assert states(airflow, recompute)["publish"] == "upstream_failed"
    assert states(airflow, upkeep)["prune"] == "success"
    assert len(runs(airflow, RECOMPUTE, "asset_triggered")) == before, "nothing reached the catalog"
