"""Whether the calling process holds the catalog: each command's own peak memory, without the workers'."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq

from tests.benchmarks.catalogs import generate
from tests.benchmarks.comparing import Cost, Row
from tests.benchmarks.interfaces import VARIABLES
from tests.benchmarks.measuring import tagatlas

FACTOR = 10
# For ten times the photos. The vocabulary and the places are held whole, and they grow too.
MOST_GROWTH = 2


def caller(catalog):
    """Generated catalogs of the given one's size, and of ten times that. Times are wall seconds."""
    size = len(catalog.photos)
    small, large = (dict(_costs(count)) for count in (size, FACTOR * size))
    for job, cost in large.items():
        growth = cost.megabytes / small[job].megabytes
        work, check = f"`{job}`, {FACTOR * size:,} generated photos", f"{growth:.1f}× the memory"
        yield Row(work, cost, "a tenth", small[job], None, check, growth <= MOST_GROWTH)


def _costs(size):
    with TemporaryDirectory() as name:
        folder, photos = Path(name), generate(size)
        pq.write_table(photos[size // 100 :], folder / "photos.parquet")
        pq.write_table(photos[: size // 100], folder / "night.parquet")
        photo = photos["photo_id"][-1].as_py()
        del photos
        jobs = {
            "import": [folder / "photos.parquet"],
            "import, 1% more": [folder / "night.parquet"],
            "run": [],
            "show": [photo],
            **{f"export {table}": [folder / f"{table}.csv"] for table in ("photos", "tags")},
            "export incidence": [folder / "incidence.parquet"],
            "report": [],
            "forget": ["--photo", photo],
        }
        for job, arguments in jobs.items():
            command = job.partition(",")[0].split()
            ran = tagatlas(*command, *arguments, "--store", folder / "store", settings=VARIABLES)
            yield job, Cost(ran.seconds, 1000 * ran.caller_gb)
