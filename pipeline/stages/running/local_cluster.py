"""A Dask cluster on this machine, on loopback."""

import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from threading import Thread

import dask
import distributed

LOOPBACK = "127.0.0.1"
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
DASK_SETTINGS = {
    # It would drop copies of the model, which then have to be sent again.
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
}


@dataclass(frozen=True)
class LocalCluster:
    address: str
    processes: list[subprocess.Popen[bytes]]

    def living(self) -> int:
        return sum(process.poll() is None for process in self.processes)


@contextmanager
def local_cluster(workers: int) -> Iterator[LocalCluster]:
    """Workers are programs of their own. Dask's usual way would import the caller's script again in each."""
    with ExitStack() as cleanup:
        cleanup.enter_context(dask.config.set(DASK_SETTINGS))
        scratch = cleanup.enter_context(TemporaryDirectory(prefix="tagatlas-", ignore_cleanup_errors=True))
        scheduler = distributed.LocalCluster(
            n_workers=0,
            host=LOOPBACK,
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
            silence_logs=logging.CRITICAL,
        )
        cleanup.callback(scheduler.close)
        cluster = LocalCluster(scheduler.scheduler_address, [])
        for _ in range(workers):
            cluster.processes.append(process := cleanup.enter_context(_start_worker(cluster.address, scratch)))
            cleanup.callback(process.kill)
        yield cluster


def _start_worker(address: str, scratch: str) -> subprocess.Popen[bytes]:
    # -P keeps the working folder off the path, where a user's own `pipeline` could hide ours.
    command = [sys.executable, "-P", "-m", "distributed.cli.dask_worker", address, "--death-timeout=30"]
    command += ["--no-nanny", "--nthreads=1", "--memory-limit=0", f"--local-directory={scratch}"]
    command += [f"--host={LOOPBACK}", "--no-dashboard", f"--dashboard-address={LOOPBACK}:0", f"--preload={__name__}"]
    quiet = dask.config.merge(dask.config.config, {"logging": {"distributed": "critical"}})
    environment = os.environ | ONE_THREAD | {"DASK_INTERNAL_INHERIT_CONFIG": dask.config.serialize(quiet)}
    # In a session of its own, so that Ctrl-C reaches only this process, which then stops it.
    return subprocess.Popen(
        command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True
    )


def dask_setup(_: object) -> None:
    """Dask calls this in each worker. If the caller is killed, its pipe closes, and the worker ends mid-task."""

    def end_with_caller() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)

    Thread(target=end_with_caller, daemon=True).start()
