import logging
import os
import pickle
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from distributed import Client, Queue, get_worker

from pipeline import api
from pipeline.config import ComputeSettings, Settings, StoreSettings
from pipeline.errors import ClusterError, StoreError
from pipeline.stages.running import connection, leading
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


def test_another_worker_takes_over_from_a_dead_lead(lead, tmp_path, caplog, monkeypatch):
    def job(caller, workers):
        if not caller.files.exists("pid"):
            caller.files.write("pid", b"")
            caller.ask(lambda _, pid: psutil.Process(pid).kill(), os.getpid())
        return sum(workers.map(abs, range(-5, 0), label="work")), caller.files.read("pid")

    monkeypatch.setattr(logging.getLogger("pipeline"), "propagate", True)
    with servers.dask_cluster(tmp_path, workers=2) as address:
        assert lead(job, address=address) == (15, b"")
    assert "job went on without Dask workers that left" in caplog.text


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


def resident(address):
    with Client(address, set_as_default=False) as client:
        return sum(client.run(lambda: psutil.Process().memory_info().rss).values())


def test_a_failed_lead_frees_its_memory(lead, scheduler):
    def job(caller, _):
        ballast = b"x" * 300_000_000
        caller.ask(Store.require)
        return ballast

    before = resident(scheduler)
    with pytest.raises(StoreError):
        lead(job)
    assert servers.wait_until(lambda: not tasks_on(scheduler))
    assert resident(scheduler) < before + 150_000_000


def test_a_lead_near_its_memory_limit_works_on_and_work_on_a_paused_worker_is_no_hang(lead, tmp_path, monkeypatch):
    def heavy_lead(_, workers):
        ballast = b"x" * 400_000_000
        time.sleep(0.5)
        return get_worker().status.name, sum(workers.map(max, range(4), 2, label="work")), len(ballast)

    def heavy_helper(_, workers):
        def work(_, lead_pid):
            if os.getpid() != lead_pid:
                get_worker().ballast = b"x" * 400_000_000
                time.sleep(0.5)

        connection.NO_WORKER_SECONDS = 1
        list(workers.map(work, range(40), os.getpid(), label="work"))

    monkeypatch.setenv("DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE", "0.45")
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING", "False")
    with servers.dask_cluster(tmp_path, 2, ("--no-nanny", "--memory-limit=1GB")) as address:
        assert lead(heavy_lead, address=address)[:2] == ("running", 9)
        with pytest.raises(ClusterError, match="memory limit"):
            lead(heavy_helper, address=address)
        probes = api.check(settings=Settings(compute={"scheduler": address}))
    assert probes[-1].text.endswith("Workers: 2. Lowest memory limit: 1.0 GB.")


def test_a_lead_with_other_code_refuses(lead, monkeypatch):
    monkeypatch.setattr(leading, "code_version", lambda: "0.0.1")
    with pytest.raises(ClusterError, match="do not run this tagatlas"):
        lead(lambda *_: None)


def test_the_working_folder_is_the_callers(lead):
    assert lead(lambda caller, _: caller.look_up(os.path.abspath, "model")) == str(Path("model").resolve())


def test_the_caller_decodes_none_of_a_runs_tables_and_sends_no_key(collect, world_files, s3_endpoint, monkeypatch):
    def watched(owner, name):
        def send(self, value, *args, **options):
            sent.append(value if isinstance(value, bytes) else pickle.dumps(value))
            return original(self, value, *args, **options)

        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, send)

    store, sent = {"url": "s3://photos/led", "endpoint_url": s3_endpoint}, []
    collection = collect(store=store, flickr={"api_key": "a-flickr-key"})
    collection.import_files(*world_files)
    watched(Queue, "put")
    watched(Client, "submit")
    monkeypatch.setattr(Run, "_load", lambda *_: pytest.fail("The caller read a table."))
    assert collection.run(publish=False).stages["rank"].counts["suggested_tags"]
    assert collection.evaluate_flickr(methods="popularity").photos
    assert b"popularity" in (everything := b"".join(sent))
    assert not any(key.encode() in everything for key in ("a-flickr-key", os.environ["AWS_SECRET_ACCESS_KEY"]))
