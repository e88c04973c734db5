"""The command, a worker or the scheduler dies, or someone presses Ctrl-C."""

import hashlib
import json
import os
import signal
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from pipeline.stages.running.registry import STAGES
from pipeline.store.files import Files
from tests import servers
from tests.faults.traps import PUBLISH, SUBMIT, WRITE, Trap, setting
from tests.forking import forked, output, started

WORKERS = "pipeline.stages.running.connection"
UNWINDING = "pipeline.cli.interrupts.SECONDS_TO_UNWIND"


def kill_at(trap, *arguments):
    with started(*arguments, before=[trap.lay]) as command:
        assert trap.catches(command), command.wait()
        assert command.kill().status == -signal.SIGKILL


def test_a_run_is_killed_at_each_stage_and_the_next_gets_further(night):
    for path in (*(f"stages/{name}.json" for name in STAGES), "manifest.json", "verdict.json"):
        kill_at(Trap(WRITE, path), "run")
        night.assert_live(night.old)
    kill_at(Trap(PUBLISH), "run")
    night.assert_live(night.old)
    kill_at(Trap(PUBLISH, is_after=True), "run")
    night.assert_live(night.new)
    kill_at(Trap(WRITE, "^reports/", is_after=True), "run")
    night.assert_live(night.new)
    run_id = json.loads(output("run", "--json"))["run"]["run_id"]
    night.assert_live(night.new)
    assert run_id in (night.folder / "reports/quality.json").read_text()


def test_a_stage_is_killed_after_its_first_file_and_its_retry_finishes_the_same_run(night):
    for name in STAGES:
        kill_at(Trap(WRITE, r"\.parquet$", is_after=True), "stage", name, "--run", "night")
        night.collection.stage(name, "night")
    night.assert_live(night.old)
    night.collection.publish("night")
    night.assert_live(night.new)


def dask(program, *arguments):
    from distributed.cli import dask_scheduler, dask_worker

    on_loopback = ("--host", servers.HOST, "--no-dashboard", "--dashboard-address", f"{servers.HOST}:0")
    {"scheduler": dask_scheduler, "worker": dask_worker}[program].main([*arguments, *on_loopback])


@contextmanager
def own_cluster():
    from distributed import Client

    port = servers.free_port()
    address = f"tcp://{servers.HOST}:{port}"
    with (
        forked(dask, "scheduler", "--port", str(port)) as scheduler,
        forked(dask, "worker", address, "--no-nanny", "--nthreads=1", "--local-directory=.") as worker,
    ):
        with Client(address, timeout=90, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=90)
        yield SimpleNamespace(address=address, scheduler=scheduler, worker=worker)


@pytest.mark.parametrize("victim", ["worker", "scheduler"])
def test_the_cluster_dies_in_the_midst_of_ranking(victim, night):
    impatient = [setting(f"{WORKERS}.NO_WORKER_SECONDS", 0), setting(f"{WORKERS}.WATCH_SECONDS", 0.1)]
    *earlier, last = STAGES
    for name in earlier:
        night.collection.stage(name, "night")
    trap, stage = Trap(WRITE, "/tags/"), ("stage", last, "--run", "night")
    with (
        own_cluster() as cluster,
        started(*stage, "--scheduler", cluster.address, before=[trap.lay, *impatient]) as command,
    ):
        assert trap.catches(command)
        getattr(cluster, victim).kill()
        trap.release()
        ended = command.wait()
    assert (ended.status, "Dask" in ended.cause) == (1, True)
    assert night.collection.status().runs[0].state == "failed"
    night.collection.stage(last, "night")
    night.assert_live(night.old)
    night.collection.publish("night")
    night.assert_live(night.new)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_an_interrupt_is_recorded_and_leaves_no_process(number, night):
    trap = Trap(SUBMIT, is_after=True)
    with started("run", "--workers", 1, before=[trap.lay, setting(UNWINDING, 600)]) as command:
        assert trap.catches(command)
        [worker] = psutil.Process(command.process.pid).children(recursive=True)
        os.kill(command.process.pid, number)
        ended = command.wait()
    assert ended.status == 130
    assert ended.err.splitlines()[-1].startswith("Interrupted. To go on")
    assert not worker.is_running()
    assert night.collection.status().runs[0].state == "failed"
    night.assert_live(night.old)
    night.assert_rerun_is_right()


def stall_in_native_code(flag):
    def stall(*_):
        while True:
            # Like a library that does not return: hours of hashing, and no KeyboardInterrupt.
            try:
                flag.touch()
                hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)
            except KeyboardInterrupt:
                continue

    Files.write = stall


def test_ctrl_c_ends_a_command_that_is_stuck_in_a_library(night):
    before = [partial(stall_in_native_code, Path("stalled")), setting(UNWINDING, 0)]
    with started("run", before=before) as command:
        servers.wait_until(Path("stalled").exists)
        os.kill(command.process.pid, signal.SIGINT)
        ended = command.wait()
    assert (ended.status, "Interrupted" in ended.cause) == (130, True)
    night.assert_live(night.old)
