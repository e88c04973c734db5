"""Peak memory and CPU seconds of the commands that read a store, each in a process of its own.

python -m tests.benchmarks.reading STORE [JOB...]

STORE is a folder with a live run. The jobs work on a copy, in order, so those after `forget` see a rewritten run.
"""

import argparse
import multiprocessing
import os
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from pipeline.api import Collection
from pipeline.store.store import Store

JOBS = {
    "status": lambda collection, photo, out: collection.status(),
    "show": lambda collection, photo, out: collection.show(photo["photo_id"]),
    "publish": lambda collection, photo, out: collection.publish(),
    "report": lambda collection, photo, out: collection.report(),
    "photos": lambda collection, photo, out: collection.export("photos", out),
    "places-by-day": lambda collection, photo, out: collection.export("places", out, first_day="2005-01-01"),
    "incidence": lambda collection, photo, out: collection.export("incidence", out),
    "forget": lambda collection, photo, out: collection.forget(owners=photo["owner_id"]),
    "incidence-rebuilt": lambda collection, photo, out: collection.export("incidence", out),
}


def measure(job, store, photo):
    collection, started = Collection(store), time.process_time()
    JOBS[job](collection, photo, store.with_name("out.parquet"))
    peak_kb = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return time.process_time() - started, peak_kb / 1000


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("jobs", nargs="*", default=JOBS)
    arguments = parser.parse_args()
    with TemporaryDirectory(dir=arguments.store.resolve().parent) as scratch:
        # Links will do, since a store's files are only ever replaced.
        copy = shutil.copytree(arguments.store, Path(scratch, "store"), copy_function=os.link)
        run = Store(Collection(copy).settings.store).publications.live()
        photo = next(run.parts("photos", ["photo_id", "owner_id"]))[-1:].to_pylist()[0]
        for job in arguments.jobs:
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                seconds, peak = pool.apply(measure, (job, copy, photo))
            print(f"{job:18} {peak:6.0f} MB {seconds:6.2f} s", flush=True)
