"""Runs the command as a user would, and watches its time and memory."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import psutil

COMMAND = Path(sys.executable).with_name("tagatlas")
SAMPLE_SECONDS = 0.1


class Ran(NamedTuple):
    output: object
    """The command's JSON."""
    seconds: float
    peak_gb: float
    """Of resident memory, summed over all its processes."""
    caller_gb: float
    """The same without its workers."""


def tagatlas(*arguments, cores=None, settings=None):
    environment = os.environ | {f"TAGATLAS_{name}": str(value) for name, value in (settings or {}).items()}
    pin = (lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])) if cores else None
    with TemporaryFile() as output:
        started, peak, own_peak = time.perf_counter(), 0, 0
        process = psutil.Popen(
            [COMMAND, *map(str, arguments), "--json"], stdout=output, env=environment, preexec_fn=pin
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                sizes = [each.memory_info().rss for each in [process, *process.children(recursive=True)]]
                peak, own_peak = max(peak, sum(sizes)), max(own_peak, sizes[0])
            with suppress(psutil.TimeoutExpired):
                process.wait(SAMPLE_SECONDS)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        seconds = time.perf_counter() - started
        output.seek(0)
        return Ran(json.load(output), round(seconds, 2), round(peak / 1e9, 2), round(own_peak / 1e9, 2))
