"""A night that adds a hundredth of the photos, beside a run from nothing. Then the commands that must answer at once.

    python -m tests.benchmarks.nights PHOTOS.parquet [--exam SCRIPT]

Both runs are on one core. With an exam, as in `accuracy`, they run on its photos and are scored.
"""

import argparse
import json
import runpy
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from tests.benchmarks.accuracy import judge
from tests.benchmarks.measuring import tagatlas

NEW_PHOTOS = 100


def measure(path, folder, exam=None, seed=1):
    """The run from nothing stays in `folder`, as the store `fresh`."""
    figures = {}
    if exam:
        exam["make"](path, folder, seed)
    photos = pd.read_parquet(folder / "photos.parquet" if exam else path).sort_values("uploaded_at")
    newcomers = photos.sample(NEW_PHOTOS, random_state=0)
    newcomers = newcomers.assign(photo_id="new" + newcomers.photo_id, latitude=None, longitude=None)
    added = len(photos) // 100
    for part, rows in {
        "all": photos,
        "before": photos[:-added],
        "night": photos[-added:],
        "new": newcomers,
    }.items():
        rows.to_parquet(folder / f"{part}.parquet", index=False)

    nightly = folder / "nightly"
    for part, store in {"all": folder / "fresh", "before": nightly, "night": nightly}.items():
        result, seconds, peak_gb, _ = tagatlas(
            "run", folder / f"{part}.parquet", "--store", store, "--workers", 1, cores=1
        )
        stages = {name: round(stage["seconds"], 1) for name, stage in result["run"]["stages"].items()}
        figures[part] = {"seconds": seconds, "peak_gb": peak_gb, "stages": stages}
        figures[part] |= judge(store, result["run"], exam, folder) if exam and part != "before" else {}
    figures["night_speedup"] = round(figures["all"]["seconds"] / figures["night"]["seconds"], 2)
    for command in (["suggest", folder / "new.parquet"], ["show", photos.photo_id.iloc[0]], ["status"]):
        figures[f"{command[0]}_seconds"] = sorted(tagatlas(*command, "--store", nightly).seconds for _ in range(3))[1]
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--exam")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        print(
            json.dumps(measure(options.photos, Path(name), options.exam and runpy.run_path(options.exam), options.seed))
        )


if __name__ == "__main__":
    main()
