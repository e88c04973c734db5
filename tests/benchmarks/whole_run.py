"""A whole run from a file of photos, each time in a new store: its time, memory, exactness and repeatability."""

import argparse
import json
import os
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client

from pipeline.api import Collection
from tests import servers
from tests.benchmarks.measuring import tagatlas

# Workers, and the cores that the run may use.
SETUPS = {"one_core": (1, 1), "two_workers": (2, None)}
DUMMY_KEYS = {"AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing", "AWS_EC2_METADATA_DISABLED": "true"}


def measure_remote(photos, folder, method, workers, memory_limit):
    """From an S3 server, on a cluster that was started apart."""
    os.environ.update(DUMMY_KEYS)
    with servers.s3() as endpoint, servers.dask_cluster(folder, workers, ("--memory-limit", memory_limit)) as address:
        settings = {"STORE__ENDPOINT_URL": endpoint, "STORE__REGION": "us-east-1"}
        figures = measure(photos, f"s3://{servers.BUCKET}/store", method, ("--scheduler", address), settings=settings)
        with Client(address, set_as_default=False) as client:
            peaks = client.run(lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
        return figures | {"worker_gb": sorted(round(kibibytes * 1024 / 1e9, 2) for kibibytes in peaks.values())}


def measure(photos, store, method, cluster, **options):
    result, seconds, peak_gb, caller_gb = tagatlas(
        "run", photos, "--store", store, "--method", method, *cluster, **options
    )
    stages = result["run"]["stages"]
    return {
        "seconds": seconds,
        "peak_gb": peak_gb,
        "caller_gb": caller_gb,
        "stages": {name: stage["seconds"] for name, stage in stages.items()},
        "suggested_tags": stages["rank"]["counts"]["suggested_tags"],
        "photos": stages["select"]["counts"]["photos"],
        "tags": stages["tags"]["counts"]["tags"],
        "places": stages["places"]["counts"]["places"],
    }


def against_yardstick(script, collection, folder):
    exports = [folder / "incidence.parquet", folder / "tags.parquet"]
    for path in exports:
        collection.export(path.stem, path)
    return json.loads(subprocess.check_output([sys.executable, script, *exports]))


def with_one_owner(photos):
    return photos.drop_columns("owner_id").append_column("owner_id", pa.repeat("one", len(photos)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a Parquet file")
    parser.add_argument("--method", default="fused")
    parser.add_argument("--yardstick", help="a script that takes the incidence and tags exports and prints JSON")
    parser.add_argument("--one-owner", action="store_true", help="give every photo to one owner")
    parser.add_argument("--remote", metavar="MEMORY", help="use an S3 server, and two workers with this limit each")
    parser.add_argument("--setup", action="append", choices=SETUPS, help="by default both")
    options = parser.parse_args()

    with TemporaryDirectory() as name:
        folder, photos = Path(name), options.photos
        if options.one_owner:
            pq.write_table(with_one_owner(pq.read_table(photos)), photos := folder / "photos.parquet")
        if options.remote:
            print(json.dumps(measure_remote(photos, folder, options.method, 2, options.remote), indent=1))
            return
        setups, figures = options.setup or list(SETUPS), {}
        for setup in setups:
            workers, cores = SETUPS[setup]
            figures[setup] = measure(photos, folder / setup, options.method, ("--workers", workers), cores=cores)
        first, *others = (Collection(folder / setup) for setup in setups)
        for other in others:
            figures["same_suggestions"] = all(first.table(table) == other.table(table) for table in ("tags", "places"))
        if options.yardstick:
            figures["yardstick"] = yardstick = against_yardstick(options.yardstick, first, folder)
            figures["rank_speedup"] = round(yardstick["plain_seconds"] / figures[setups[0]]["stages"]["rank"], 1)
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
