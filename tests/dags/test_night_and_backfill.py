"""A scheduled night and a three-day backfill at once: a real scheduler, the real command, and the stand-in."""

import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import requests

from infra.local.services import HOST, Services
from pipeline.api import Collection
from pipeline.config import Settings, StoreSettings
from pipeline.demo.world import generate_world
from pipeline.store.files import Files
from pipeline.store.publications import Publications
from tests.dags.scheduling import (
    CRAWL,
    PARSE_ONCE,
    QUALITY,
    RECOMPUTE,
    UPKEEP,
    avoid_midnight,
    backfill,
    day,
    pause,
    runs,
    settle,
    states,
    task_logs,
    trigger,
    wait_for,
)
from tests.servers import free_port

# Last night alone needs more calls than this, and so does the backfill.
TIGHT_BUDGET = 40
SETTINGS = """
crawl.bbox = [-180, -90, 180, 90]
compute.workers = 1
run.method = "ith"
recheck = {{ after_days = 0, calls = 10 }}
flickr.backoff_s = 0.01
flickr.calls_per_hour = {}
"""


def photos_by_day():
    """Five days, each with owners of its own. The oldest is not crawled."""
    good = {row["photo_id"]: row for row in generate_world(seed=1, owners=90).photos if is_good(row)}
    days = {days_ago: [] for days_ago in range(1, 6)}
    for number, row in enumerate(good.values()):
        days_ago = int(row["owner_id"].removeprefix("owner")) % 5 + 1
        uploaded_at = datetime.fromisoformat(f"{day(days_ago)}T01:00Z") + timedelta(seconds=30 * number)
        kept = ("photo_id", "owner_id", "title", "tags", "latitude", "longitude")
        days[days_ago].append({name: row[name] for name in kept} | {"uploaded_at": uploaded_at})
    return days


def is_good(row):
    return row["photo_id"] and row["owner_id"] and row["latitude"] and abs(row["latitude"]) < 90


def is_out_of_calls(airflow, lane):
    logs = (airflow.home / "logs").glob(f"dag_id={CRAWL}/*/task_id={lane}.*/*.log")
    return any("calls of this hour are spent" in log.read_text(encoding="utf-8") for log in logs)


def clear(airflow, dag_id, **which):
    airflow.api("POST", f"dags/{dag_id}/clearTaskInstances", {"dry_run": False, "only_failed": False, **which})


def listening_hosts(airflow):
    hosts = set()
    for process in airflow.family():
        with suppress(psutil.NoSuchProcess):
            hosts |= {each.laddr.ip for each in process.net_connections("tcp") if each.status == psutil.CONN_LISTEN}
    return hosts


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """Both crawls stall on a tight budget, and a recompute runs. Then they are killed, and go on with a wide one.

    Upkeep and the report wait until the end, so that the hour of the day changes nothing.
    """
    avoid_midnight()
    seen = SimpleNamespace(photos=photos_by_day(), hosts=set())
    served = tmp_path_factory.mktemp("served") / "photos.parquet"
    pq.write_table(pa.Table.from_pylist([row for rows in seen.photos.values() for row in rows]), served)
    with Services(tmp_path_factory.mktemp("airflow"), free_port()) as airflow:
        airflow.environment |= PARSE_ONCE
        settings = airflow.home / "tagatlas.toml"
        settings.write_text(SETTINGS.format(TIGHT_BUDGET))
        calls = f"{airflow.start_stand_in(free_port(), str(served), '--faults')}/calls"
        airflow.start_airflow()
        pause(airflow, UPKEEP, QUALITY)
        backfill(airflow, day(4), day(2))
        airflow.start_scheduler()
        wait_for(airflow, lambda: is_out_of_calls(airflow, "latest") and is_out_of_calls(airflow, "backfill"))

        def has_early_run_ended():
            seen.hosts |= listening_hosts(airflow)
            return runs(airflow, RECOMPUTE, "manual")[0]["end_date"]

        early = trigger(airflow, RECOMPUTE)
        wait_for(airflow, has_early_run_ended)
        seen.tight_calls = requests.get(calls, timeout=10).json()
        seen.stalled = [run["run_type"] for run in runs(airflow, CRAWL) if run["state"] == "running"]
        settings.write_text(SETTINGS.format(3600))
        clear(airflow, CRAWL, only_running=True)
        settle(airflow, assets=["tagatlas_new_photos"])
        seen.runs = runs(airflow)
        seen.collection = Collection(airflow.home / "store", Settings())
        seen.status = seen.collection.status()

        pause(airflow, UPKEEP, QUALITY, is_paused=False)
        upkeep = trigger(airflow, UPKEEP)
        clear(airflow, RECOMPUTE, dag_run_id=early["dag_run_id"], task_ids=["publish"])
        settle(airflow)
        seen.upkeep, seen.reports = states(airflow, upkeep), runs(airflow, QUALITY)
        seen.late_publish = states(airflow, early)["publish"]
        seen.next_recompute = airflow.api("GET", f"dags/{RECOMPUTE}")["next_dagrun_run_after"]
        seen.calls = requests.get(calls, timeout=10).json()
        seen.processes = airflow.family()
    seen.airflow, seen.store = airflow, airflow.home / "store"
    return seen


def test_every_run_passes_and_no_write_is_lost(night):
    assert {run["state"] for run in night.runs} == {"success"}
    crawls = {run["data_interval_start"][:10]: run["run_type"] for run in night.runs if run["dag_id"] == CRAWL}
    assert crawls == {day(1): "scheduled", day(2): "backfill", day(3): "backfill", day(4): "backfill"}
    expected = sorted(row["photo_id"] for days_ago in (1, 2, 3, 4) for row in night.photos[days_ago])
    assert sorted(night.collection.table("photos")["photo_id"].to_pylist()) == expected
    owners = {row["owner_id"] for days_ago in (1, 2, 3, 4) for row in night.photos[days_ago]}
    assert sorted(night.collection.table("owners").drop_null()["owner_id"].to_pylist()) == sorted(owners)


def test_the_budget_holds_across_processes_as_counted_at_the_stand_in(night):
    assert set(night.stalled) == {"scheduled", "backfill"}
    assert len(night.tight_calls) == TIGHT_BUDGET
    assert len(night.calls) > 3 * TIGHT_BUDGET


def test_four_days_fit_fewer_models_and_the_last_has_them_all(night):
    requested = [run for run in night.runs if (run["dag_id"], run["run_type"]) == (RECOMPUTE, "asset_triggered")]
    # A crawl that ends while the very last is between two steps asks too.
    assert 1 <= len(requested) <= 2
    assert night.status.is_current
    assert night.status.run.photos == sum(len(night.photos[days_ago]) for days_ago in (1, 2, 3, 4))


def test_the_nightly_recompute_is_still_due(night):
    due = datetime.fromisoformat(night.next_recompute)
    assert due.hour == 4
    assert abs(due - datetime.now(UTC)) <= timedelta(days=1)


def test_no_older_run_replaces_a_newer_one(night):
    published = reversed(Publications(Files(StoreSettings(url=str(night.store)))).history())
    plans = [json.loads((night.store / f"runs/{each.run_id}/plan.json").read_text()) for each in published]
    versions = [sum(plan["catalog_versions"].values()) for plan in plans]
    assert versions == sorted(versions)
    assert versions[0] < versions[-1]
    assert night.late_publish == "failed"
    assert night.collection.status().run.run_id == night.status.run.run_id
    assert "is older than the live run" in task_logs(night.airflow)


def test_upkeep_checks_photos_again_and_prunes(night):
    assert set(night.upkeep.values()) == {"success"}
    assert any(call["method"] == "flickr.photos.getInfo" for call in night.calls)


def test_the_report_is_of_the_live_run(night):
    assert {run["state"] for run in night.reports} == {"success"}
    assert night.status.run.run_id in (night.store / "reports/index.html").read_text(encoding="utf-8")


def test_neither_key_nor_secret_is_in_any_log_database_or_stored_file(night):
    connection = json.loads(night.airflow.environment["AIRFLOW_CONN_TAGATLAS_FLICKR"])
    assert not any("API_KEY" in name for name in night.airflow.environment)
    # The stand-in announces the key that it accepts.
    files = [path for path in night.airflow.home.rglob("*") if path.is_file() and path.name != "stand-in.log"]
    assert {".log", ".parquet", ".db", ".gz"} <= {path.suffix for path in files}
    for path in files:
        content = str(pq.read_table(path).to_pydict()).encode() if path.suffix == ".parquet" else read(path)
        assert connection["login"].encode() not in content, path
        assert connection["password"].encode() not in content, path


def read(path):
    with pa.input_stream(path, compression="detect") as stream:
        return stream.read()


def test_everything_listens_on_loopback_and_is_stopped(night):
    assert night.hosts == {HOST}
    assert len(night.processes) > 4
    assert not [each for each in night.processes if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]
