import logging
import os
import signal
import subprocess
from uuid import uuid4

import psutil
import pytest

from pipeline.config import ComputeSettings
from pipeline.errors import ClusterError
from pipeline.stages.running import connection
from pipeline.stages.running.dask_workers import DaskWorkers
from pipeline.stages.running.progress import untracked
from tests import servers


def workers_on(**settings):
    return DaskWorkers(ComputeSettings(**settings), untracked)


def test_a_model_reaches_each_worker_once_and_results_keep_their_order():
    class Model:
        def __reduce__(self):
            return uuid4, ()  # Each copy that arrives is a different value.

    def work(part, model):
        import time

        time.sleep(0.02)
        return part, os.getpid(), str(model)

    with workers_on(workers=2) as workers:
        parts, pids, copies = zip(*workers.map(work, range(60), Model(), label="work"), strict=True)
    assert parts == tuple(range(60))
    assert len(set(pids) - {os.getpid()}) == 2
    assert len(set(zip(pids, copies, strict=True))) == 2
    assert not any(map(psutil.pid_exists, pids))


def test_a_local_cluster_listens_on_loopback_only():
    with workers_on(workers=1) as workers:
        [pid] = workers.map(lambda _: os.getpid(), [0], label="work")
        sockets = [*psutil.Process(pid).net_connections(), *psutil.Process().net_connections()]
    assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}


def test_dead_workers_are_an_error_and_not_a_hang():
    with workers_on(workers=1) as workers, pytest.raises(ClusterError):
        list(workers.map(lambda _: os._exit(1), [0], label="work"))


def test_the_work_of_a_dead_worker_goes_to_one_that_lives_and_its_own_errors_come_back(tmp_path):
    def work(part, model, flag=tmp_path / "died"):
        if part == 5 and not flag.exists():
            flag.touch()
            os._exit(1)
        return part * model

    with workers_on(workers=2) as workers:
        assert list(workers.map(work, range(20), 3, label="work")) == list(range(0, 60, 3))
        assert (tmp_path / "died").exists()
        with pytest.raises(FileNotFoundError):
            list(workers.map(os.stat, [tmp_path / "absent"], label="work"))


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 1)
    address = f"tcp://127.0.0.1:{servers.free_port()}"
    with workers_on(scheduler=address) as workers, pytest.raises(ClusterError, match=address):
        list(workers.map(str, [0], label="work"))


SCRIPT_WITH_NO_MAIN_GUARD = """
import os, signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)
from pipeline.config import ComputeSettings
from pipeline.stages.running.dask_workers import DaskWorkers
from pipeline.stages.running.progress import untracked
with DaskWorkers(ComputeSettings(workers=1), untracked) as workers:
    print(*workers.map(lambda _: os.getpid(), [0], label="work"), flush=True)
    list(workers.map(time.sleep, [600], label="work"))
"""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["interrupted", "killed"])
def test_a_plain_script_starts_workers_that_do_not_outlive_it(stop, tmp_path):
    def is_gone(process):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE

    (tmp_path / "script.py").write_text(SCRIPT_WITH_NO_MAIN_GUARD)
    with servers.python_process("script.py", stdout=subprocess.PIPE) as script:
        worker = psutil.Process(int(script.stdout.readline()))
        script.send_signal(stop)
        assert servers.wait_until(lambda: is_gone(worker))


def test_a_cluster_without_workers_is_named_while_it_is_awaited(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(connection, "SILENT_SECONDS", 0)
    monkeypatch.setattr(connection, "NO_WORKER_SECONDS", 1)
    monkeypatch.setattr(logging.getLogger("pipeline"), "propagate", True)
    with (
        servers.dask_cluster(tmp_path, workers=0) as address,
        workers_on(scheduler=address) as workers,
        pytest.raises(ClusterError, match="no workers"),
    ):
        list(workers.map(str, [0], label="work"))
    assert "Warning: The Dask scheduler has no workers. Start some. Waiting up to 1 s." in caplog.messages
