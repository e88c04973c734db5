"""The default method through the command: on two workers, at ten times the size, and on a later night. Wall seconds."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq

from pipeline.api import Collection
from tests.benchmarks import nights, whole_run
from tests.benchmarks.catalogs import generate
from tests.benchmarks.comparing import Cost, Row

FACTOR, MOST_SLOWING, MOST_GB = 10, 12, 12
MOST_SECONDS = {"suggest": 3, "show": 1.5, "status": 1.5}


def default_run(catalog):
    with TemporaryDirectory() as name:
        folder = Path(name)
        pq.write_table(catalog.photos, photos := folder / "photos.parquet")
        figures = nights.measure(photos, folder)
        fresh = _cost(figures["all"])
        yield Row("A night that adds 1%", _cost(figures["night"]), "a run from nothing", fresh, 3)
        for command, most in MOST_SECONDS.items():
            seconds = figures[f"{command}_seconds"]
            yield Row(f"`{command}`", Cost(seconds), check=f"at most {most} s", is_right=seconds < most)

        both = _cost(whole_run.measure(photos, folder / "both", "fused", ("--workers", 2)))
        is_same = Collection(folder / "both").table("tags") == Collection(folder / "fresh").table("tags")
        yield Row("A run on two workers", both, "one core", fresh, 1.6, "tags compared", is_same)

        pq.write_table(generate(size := FACTOR * len(catalog.photos)), photos)
        large = _cost(whole_run.measure(photos, folder / "large", "fused", ("--workers", 1), cores=1))
        slowing = large.seconds / fresh.seconds
        is_within = slowing <= MOST_SLOWING and large.megabytes < 1000 * MOST_GB
        check = f"{slowing:.1f}× the time; at most {MOST_SLOWING}× and {MOST_GB} GB"
        yield Row(f"A run on {size:,} generated photos", large, "this catalog", fresh, None, check, is_within)


def _cost(figures):
    return Cost(figures["seconds"], 1000 * figures["peak_gb"])
