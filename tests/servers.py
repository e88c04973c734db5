"""Real servers on loopback, each in a process of its own."""

import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack, contextmanager

HOST = "127.0.0.1"
BUCKET = "photos"


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextmanager
def python_process(*arguments, **options):
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
    with subprocess.Popen([sys.executable, *map(str, arguments)], **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def s3():
    port = free_port()
    with python_process("-m", "moto.server", "-H", HOST, "-p", port):
        wait_until(lambda: is_listening(port))
        endpoint = f"http://{HOST}:{port}"
        make_bucket(endpoint)
        yield endpoint


def make_bucket(endpoint):
    urllib.request.urlopen(urllib.request.Request(f"{endpoint}/{BUCKET}", method="PUT")).close()


@contextmanager
def dask_cluster(folder, workers, options=("--no-nanny",)):
    """Each worker runs in a folder of its own."""
    from distributed import Client

    port = free_port()
    address = f"tcp://{HOST}:{port}"
    on_loopback = ("--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0")
    with ExitStack() as stack:
        stack.enter_context(python_process("-m", "distributed.cli.dask_scheduler", "--port", port, *on_loopback))
        for number in range(workers):
            home = folder / f"worker{number}"
            home.mkdir()
            arguments = (address, *options, "--nthreads", 1, "--local-directory", home, *on_loopback)
            stack.enter_context(python_process("-m", "distributed.cli.dask_worker", *arguments, cwd=home))
        with Client(address, timeout=90, set_as_default=False) as client:
            wait_until(lambda: len(client.nthreads()) == workers)
        yield address
