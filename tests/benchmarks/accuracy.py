"""Scores a whole run with an outside exam, and checks its probabilities against the exam's answers.

    python -m tests.benchmarks.accuracy PHOTOS.parquet --exam SCRIPT [--seed N]

SCRIPT has `make(photos, folder, seed)`, which writes photos.parquet and answers.parquet, and `score(folder, tags,
places)`. `generated` in place of the photos takes the demo's world, with its contacts and groups.
"""

import argparse
import json
import runpy
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from pipeline.api import Collection
from pipeline.demo.world import generate_world
from pipeline.places.sphere import haversine
from tests.benchmarks.measuring import tagatlas
from tests.samples import write_rows

THRESHOLDS = (0.1, 0.3, 0.5, 0.8)


def generated(folder):
    world = generate_world(seed=7, owners=1000)
    photos = pd.DataFrame(world.photos).query("photo_id != '' and owner_id != ''").drop_duplicates("photo_id")
    photos["tags"] = [[tag.lower().replace(" ", "") for tag in tags] for tags in photos.tags]
    photos["uploaded_at"] = pd.to_datetime(photos.uploaded_at)
    photos["taken_at"] = pd.to_datetime(photos.taken_at, errors="coerce")
    return photos, [write_rows(folder / f"{name}.jsonl", getattr(world, name)) for name in ("contacts", "memberships")]


def marked(answers, tags, places):
    """Every suggestion for a photo of the exam, with its task, its batch's weight and whether it is right."""
    answers = answers.assign(weight=1 / answers.groupby("batch").photo_id.transform("size"))
    tags = tags.merge(answers[answers.task != "place"], on="photo_id")
    tags["right"] = [tag.lower().replace(" ", "") in own for tag, own in zip(tags.tag, tags.tags, strict=True)]
    places = places.merge(answers[answers.task == "place"], on="photo_id", suffixes=("", "_true"))
    errors = haversine(places.latitude, places.longitude, places.latitude_true, places.longitude_true)
    return pd.concat([tags, places.assign(right=errors <= 1000, is_inside=errors <= places.radius_m)])


def calibration(rows):
    def mean(some, column):
        return round(float(np.average(some[column].astype(float), weights=some.weight)), 3) if len(some) else None

    first = rows[rows["rank"] == 1]
    gaps = ((first.right - first.probability) * first.weight).groupby((first.probability * 10).astype(int)).sum()
    figures = {"first_error": round(float(gaps.abs().sum() / first.weight.sum()), 3)}
    for least in THRESHOLDS:
        figures[f"claimed_right_from_{least}"] = [
            mean(rows[rows.probability >= least], c) for c in ("probability", "right")
        ]
    return figures | ({"inside_radius": mean(first, "is_inside")} if first.is_inside.notna().any() else {})


def judge(store, run, exam, folder):
    tags, places = (Collection(store).table(name, run["run_id"]).to_pandas() for name in ("tags", "places"))
    scores = exam["score"](folder, tags, places)
    figures = {task: scores[task].get("f1@5", scores[task].get("within_1km@1")) for task in scores}
    if "probability" in tags and tags.probability.notna().all() and places.probability.notna().all():
        rows = marked(pd.read_parquet(folder / "answers.parquet"), tags, places)
        figures["calibration"] = {task: calibration(own) for task, own in rows.groupby("task")}
    if len(strangers := places[places.photo_id.str.startswith("stranger") & (places["rank"] == 1)]):
        figures["strangers"] = {
            "above_half": int((strangers.probability >= 0.5).sum()),
            "most": strangers.probability.max(),
        }
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos")
    parser.add_argument("--exam", required=True)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--also", action="append", default=[], help="another method, or without-SOURCE")
    parser.add_argument("--images", help="a folder")
    parser.add_argument("--store", help="a store that has no photos yet, but may have vectors")
    parser.add_argument("--one-owner", action="store_true")
    parser.add_argument("--undated", action="store_true")
    parser.add_argument("--nights", type=int, default=1, help="the last nights each add a hundredth of the photos")
    parser.add_argument("--strangers", help="photos of elsewhere, which are added without their positions")
    options = parser.parse_args()
    exam = runpy.run_path(options.exam)
    with TemporaryDirectory() as name:
        folder = Path(name)
        photos, files = generated(folder) if options.photos == "generated" else (pd.read_parquet(options.photos), [])
        (photos.assign(owner_id="one") if options.one_owner else photos).to_parquet(folder / "all.parquet", index=False)
        exam["make"](folder / "all.parquet", folder, options.seed)
        photos = pd.read_parquet(folder / "photos.parquet").sort_values("uploaded_at")
        if options.undated:
            photos = photos.drop(columns=["uploaded_at", "taken_at"])
        if options.strangers:
            others = pd.read_parquet(options.strangers).drop(columns=["latitude", "longitude"])
            others[["photo_id", "owner_id"]] = "stranger" + others[["photo_id", "owner_id"]]
            photos = pd.concat([photos, others])
        store = options.store or folder / "store"
        common = ["--store", store, "--workers", 1, *(["--images", options.images] if options.images else [])]
        for left in reversed(range(options.nights)):
            photos[: len(photos) - left * len(photos) // 100].to_parquet(
                night := folder / f"night{left}.parquet", index=False
            )
            result, seconds, peak_gb, _ = tagatlas("run", night, *files, *common, cores=1)
        figures = {"seconds": seconds, "peak_gb": peak_gb, **judge(store, result["run"], exam, folder)}
        print("fused", json.dumps(figures), flush=True)
        for other in options.also:
            source = other.removeprefix("without-")
            settings = {"RUN__METHOD": other} if source == other else {"FUSED__WITHOUT": json.dumps([source])}
            run = tagatlas("run", "--no-publish", *common, settings=settings)[0]["run"]
            print(other, json.dumps(judge(store, run, exam, folder) | {"calibration": None}), flush=True)


if __name__ == "__main__":
    main()
