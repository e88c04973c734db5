"""Drives and watches a real Airflow through its REST API."""

import time
from datetime import UTC, datetime, timedelta

CRAWL, RECOMPUTE, QUALITY, UPKEEP = (f"tagatlas_{name}" for name in ("crawl", "recompute", "quality", "upkeep"))
# The DAG files do not change during a test.
PARSE_ONCE = {"AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600"}


def day(days_ago):
    return f"{datetime.now(UTC) - timedelta(days=days_ago):%Y-%m-%d}"


def avoid_midnight(minutes=10):
    """A new day would bring a second night into the test."""
    now = datetime.now(UTC)
    left = now.replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=1) - now
    if left < timedelta(minutes=minutes):
        time.sleep(left.total_seconds() + 1)


def wait_for(airflow, condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        airflow.check()
        assert time.monotonic() < deadline, [(run["dag_id"], run["dag_run_id"], run["state"]) for run in runs(airflow)]
        time.sleep(1)
    return result


def runs(airflow, dag_id="~", run_type=None):
    found = airflow.api("GET", f"dags/{dag_id}/dagRuns?limit=100&order_by=id")["dag_runs"]
    return [run for run in found if run_type in (None, run["run_type"])]


def tasks(airflow, run):
    found = airflow.api("GET", f"dags/{run['dag_id']}/dagRuns/{run['dag_run_id']}/taskInstances")["task_instances"]
    return {task["task_id"]: task for task in found}


def states(airflow, run):
    return {name: task["state"] for name, task in tasks(airflow, run).items()}


def backfill(airflow, first, last):
    dates = {"from_date": f"{first}T00:00:00Z", "to_date": f"{last}T00:00:00Z"}
    airflow.api("POST", "backfills", {"dag_id": CRAWL, **dates})


def trigger(airflow, dag_id, logical_date=None):
    return airflow.api("POST", f"dags/{dag_id}/dagRuns", {"logical_date": logical_date})


def pause(airflow, *dag_ids, is_paused=True):
    for dag_id in dag_ids:
        airflow.api("PATCH", f"dags/{dag_id}?update_mask=is_paused", {"is_paused": is_paused})


def settle(airflow, assets=("tagatlas_new_photos", "tagatlas_activity")):
    """Waits until nothing runs, and the latest event of each asset has had its run."""

    def is_settled():
        every = runs(airflow)
        if not every or any(run["state"] in ("queued", "running") for run in every):
            return False
        events = airflow.api("GET", "assets/events?limit=100&order_by=-timestamp")["asset_events"]
        known = {(run["dag_id"], run["dag_run_id"]) for run in every}
        latest = {event["name"]: event["created_dagruns"] for event in reversed(events) if event["name"] in assets}
        return all(each and (each[0]["dag_id"], each[0]["run_id"]) in known for each in latest.values())

    wait_for(airflow, is_settled)


def task_logs(airflow):
    return "".join(path.read_text(encoding="utf-8") for path in (airflow.home / "logs").glob("dag_id=*/**/*.log"))
