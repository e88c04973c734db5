"""What a piece of work costs, and one line of the table of results."""

import gc
import re
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.memory import give_back_memory


@dataclass
class Cost:
    seconds: float = 0
    megabytes: float = 0

    def scaled(self, factor):
        """For all of a job of which a sample was measured, one batch after another."""
        return replace(self, seconds=self.seconds * factor)

    def __str__(self):
        return f"{figure(self.seconds)} s" + (f", {self.megabytes:,.0f} MB" if self.megabytes else "")


@dataclass(frozen=True)
class Row:
    work: str
    ours: Cost
    beside: str = ""
    theirs: Cost | None = None
    target: float | None = None
    """The least ratio of their time to ours that the project aims for."""
    check: str = ""
    is_right: bool = True

    @property
    def ratio(self):
        return self.theirs.seconds / self.ours.seconds if self.theirs else None


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@contextmanager
def measured():
    """The CPU time of the block, and the most memory that it added to this process. It needs Linux and glibc."""
    gc.collect()
    give_back_memory()
    Path("/proc/self/clear_refs").write_text("5")  # Starts the peak afresh.
    cost, held, started = Cost(), _megabytes("VmRSS"), time.process_time()
    yield cost
    cost.seconds, cost.megabytes = time.process_time() - started, max(_megabytes("VmHWM") - held, 1)


def _megabytes(name):
    return int(re.search(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1000
