import logging
import os
import pickle
import subprocess
import time
from types import SimpleNamespace

import psutil
import pytest
from distributed import Client, get_worker

from pipeline.config import ComputeSettings, StoreSettings
from pipeline.errors import ClusterError, StoreError
from pipeline.stages.running import leading
from pipeline.stages.running.dask_workers import DaskWorkers
from pipeline.stages.running.leading import delegate
from pipeline.stages.running.progress import untracked
from pipeline.store.runs import Run
from pipeline.store.store import Store
from tests import servers


@pytest.fixture
def lead(scheduler, tmp_path):
    def lead(job, track=untracked, address=scheduler):
        with DaskWorkers(ComputeSettings(scheduler=address), track) as workers:
            return delegate(job, Store(StoreSettings(url=str(tmp_path / "store"))), workers, "job")

    return lead


def tasks_on(address):
    with Client(address, set_as_default=False) as client:
        return sum(client.run(lambda dask_worker: len(dask_worker.state.tasks)).values())


def test_the_lead_works_on_a_worker_and_its_errands_run_in_the_caller(lead, tmp_path):
    def job(caller, workers):
        def work(_):
            time.sleep(0.02)
            return os.getpid()

        caller.files.write("note", b"hello")
        helpers = set(workers.map(work, range(40), label="work"))
        return os.getpid(), helpers, caller.ask(lambda _: os.getpid()), caller.files.read("note")

    pid, helpers, errand_pid, note = lead(job)
    assert errand_pid == os.getpid() != pid
    assert len(helpers) == 2
    assert pid in helpers
    assert note == (tmp_path / "store/note").read_bytes() == b"hello"


def test_a_stream_is_read_on_demand_and_closed_when_the_job_fails(lead, tmp_path):
    def numbers(store):
        try:
            for number in range(100):
                store.files.write(f"made/{number}", b"")
                yield number
        finally:
            store.files.write("closed", b"")

    def job(caller, _):
        stream = caller.stream(numbers)
        raise KeyError(next(stream), next(stream))

    with pytest.raises(KeyError, match="0, 1"):
        lead(job)
    assert sorted(path.name for path in (tmp_path / "store/made").iterdir()) == ["0", "1"]
    assert (tmp_path / "store/closed").exists()


def test_logs_and_progress_reach_the_caller(lead, caplog, monkeypatch):
    def track(items, total, label):
        for item in items:
            steps.append((label, total))
            yield item

    def job(_, workers):
        logging.getLogger("pipeline.some").info("100%s", "%")
        return list(workers.map(abs, [-1, -2, -3], label="work"))

    steps = []
    monkeypatch.setattr(logging.getLogger("pipeline"), "propagate", True)
    with caplog.at_level(logging.INFO, "pipeline"):
        assert lead(job, track) == [1, 2, 3]
    assert steps == [("work", 3)] * 3
    assert ("pipeline.some", logging.INFO, "100%") in caplog.record_tuples


def test_a_failed_errand_is_the_callers_error_and_ends_the_lead(lead, scheduler):
    with pytest.raises(StoreError, match="no store"):
        lead(lambda caller, _: caller.ask(Store.require))
    assert servers.wait_until(lambda: not tasks_on(scheduler))


def test_a_failed_part_is_not_blamed_on_the_cluster_and_leaves_nothing_there(lead, scheduler, tmp_path):
    with pytest.raises(FileNotFoundError):
        lead(lambda _, workers: list(workers.map(os.chmod, [tmp_path / "absent"] * 3, 0o600, label="work")))
    assert servers.wait_until(lambda: not tasks_on(scheduler))


def test_another_worker_takes_over_from_a_dead_lead(lead, tmp_path):
    def job(caller, workers):
        if not caller.files.exists("pid"):
            caller.files.write("pid", b"")
            caller.ask(lambda _, pid: psutil.Process(pid).kill(), os.getpid())
        return sum(workers.map(abs, range(-5, 0), label="work")), caller.files.read("pid")

    with servers.dask_cluster(tmp_path, workers=2) as address:
        assert lead(job, address=address) == (15, b"")


CALLER = """
import sys, time
from pipeline.config import ComputeSettings, StoreSettings
from pipeline.stages.running.dask_workers import DaskWorkers
from pipeline.stages.running.leading import delegate
from pipeline.store.store import Store

def stall(store):
    print("asked", flush=True)
    time.sleep(600)

with DaskWorkers(ComputeSettings(scheduler=sys.argv[1]), None) as workers:
    delegate(lambda caller, _: caller.ask(stall), Store(StoreSettings(url="store")), workers, "job")
"""


def test_the_lead_ends_when_its_caller_is_killed(scheduler, tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    with servers.python_process("caller.py", scheduler, stdout=subprocess.PIPE) as caller:
        assert caller.stdout.readline() == b"asked\n"
        assert tasks_on(scheduler)
    assert servers.wait_until(lambda: not tasks_on(scheduler))


def test_workers_that_have_all_paused_are_an_error_and_not_a_hang(lead, tmp_path, monkeypatch):
    def job(_, workers):
        from pipeline.stages.running import connection

        connection.NO_WORKER_SECONDS = 0
        ballast = b"x" * 400_000_000
        while get_worker().status.name != "paused":
            time.sleep(0.05)
        return list(workers.map(max, [1], 2, label="work")), len(ballast)

    monkeypatch.setenv("DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE", "0.45")
    cluster = servers.dask_cluster(tmp_path, 1, ("--no-nanny", "--memory-limit=1GB"))
    with cluster as address, pytest.raises(ClusterError, match="memory limit"):
        lead(job, address=address)


def test_a_run_decodes_none_of_its_tables_in_the_caller_and_sends_no_key(
    collect, world_files, s3_endpoint, monkeypatch
):
    def dumps(value):
        sent.append(pickle.dumps(value))
        return sent[-1]

    collection, sent = collect(store={"url": "s3://photos/led", "endpoint_url": s3_endpoint}), []
    collection.import_files(*world_files)
    monkeypatch.setattr(leading, "pickle", SimpleNamespace(dumps=dumps, loads=pickle.loads))
    monkeypatch.setattr(Run, "_load", lambda *_: pytest.fail("The caller read a table."))
    assert collection.run(publish=False).stages["rank"].counts["suggested_tags"]
    assert sent
    assert not any(os.environ["AWS_SECRET_ACCESS_KEY"].encode() in message for message in sent)
