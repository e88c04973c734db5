"""Exports, and the reading of a folder, beside the usual tools. Generated data; CPU seconds on one thread.

python -m tests.benchmarks.exports tables [--rows N] [--only tagatlas] [--format .csv]
python -m tests.benchmarks.exports folder [--photos N]
"""

import argparse
import csv
import multiprocessing
import os
import resource
import shutil
import subprocess
import time
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ROWS_A_PART = 20_000
RIVALS = {
    **dict.fromkeys((".csv", ".jsonl", ".parquet"), ("pandas", "duckdb")),
    **dict.fromkeys((".geojson", ".geoparquet"), ("geopandas",)),
}


def generate_parts(folder, rows):
    """`tags` and `places` as a run of `fused` stores them."""
    chance = np.random.default_rng(0)
    words = np.array(
        ["".join(chance.choice(list("abcdefghilmnoprstué "), chance.integers(4, 14))) for _ in range(20_000)]
    )
    spots = chance.uniform((-60, -180, 50), (70, 180, 5000), (len(words), 3))
    for start in range(0, rows, ROWS_A_PART):
        numbers = np.arange(start, min(rows, start + ROWS_A_PART))
        items, others = (chance.zipf(1.2, len(numbers)) % len(words) for _ in range(2))
        place = {"place_id": (items + 10**7).astype(str), "name": words[items]}
        place |= dict(zip(("latitude", "longitude", "radius_m"), spots[items].T, strict=True))
        for name, each, columns in (("tags", 10, {"tag": words[items]}), ("places", 3, place)):
            first = {"photo_id": (5 * 10**10 + numbers // each).astype(str), "rank": (numbers % each + 1).astype("i4")}
            last = {"score": chance.normal(size=len(numbers)), "probability": chance.random(len(numbers))}
            last["reason"] = np.char.add("Owners who use this tag also use ", words[others])
            (folder / name).mkdir(exist_ok=True)
            pq.write_table(pa.table(first | columns | last), folder / name / f"{start:010}.parquet")


def export(tool, parts, out):
    """In a process of its own: its CPU seconds after the imports, and its peak memory in MB."""
    pa.set_cpu_count(1)
    if tool == "tagatlas":
        from pipeline.exports.tables import write_table
        from pipeline.store.runs import from_parquet
    library = None if tool == "tagatlas" else __import__(tool)
    import pandas as pd

    started = time.process_time()
    if tool == "tagatlas":
        write_table((from_parquet(path.read_bytes()) for path in sorted(parts.iterdir())), out)
    elif tool == "duckdb":
        copy = f"copy (from '{parts}/*.parquet') to '{out}' (format {out.suffix[1:].removesuffix('l')})"
        library.connect(config={"threads": 1, "autoinstall_known_extensions": False}).sql(copy)
    elif tool == "geopandas":
        table = pd.read_parquet(parts)
        table = library.GeoDataFrame(table, geometry=library.points_from_xy(table.longitude, table.latitude), crs=4326)
        table.to_file(out, use_arrow=True) if out.suffix == ".geojson" else table.to_parquet(out)
    elif out.suffix == ".jsonl":
        pd.read_parquet(parts).to_json(out, orient="records", lines=True, double_precision=15, force_ascii=False)
    else:
        getattr(pd.read_parquet(parts), f"to_{out.suffix[1:]}")(out, index=False)
    peak_kb = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return time.process_time() - started, peak_kb / 1000


def tables(folder, options):
    generate_parts(folder, options.rows)
    for ending in options.format or RIVALS:
        for tool in options.only or ("tagatlas", *RIVALS[ending]):
            parts, out = folder / ("places" if "geo" in ending else "tags"), folder / f"out{ending}"
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                seconds, peak = pool.apply(export, (tool, parts, out))
            print(f"{ending:12} {tool:10} {seconds:6.2f} s {peak:6.0f} MB", flush=True)
            out.unlink()


def cpu_seconds(work):
    def now():
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    started = now()
    work()
    return now() - started


def folder_of_photos(folder, options):
    from PIL import Image

    from pipeline.importers.images import file_row
    from pipeline.xmp.reading import read_shot
    from pipeline.xmp.shots import find_shots
    from tests.exports.albums import bag, suggest, xmp

    (exif := Image.Exif()).get_ifd(0x8825).update({1: "S", 2: (1.0, 2.0, 3.0), 3: "W", 4: (4.0, 5.0, 6.0)})
    exif.get_ifd(0x8769)[0x9003] = "2020:01:02 03:04:05"
    noise = Image.fromarray(np.random.default_rng(0).integers(256, size=(1000, 1650, 3), dtype="u1"))
    noise.save(jpeg := BytesIO(), "JPEG", exif=exif.tobytes(), xmp=xmp(bag("sea", "sand", "summer")))
    for side in ("ours", "theirs"):
        (folder / side).mkdir()
        (folder / side / "0.jpg").write_bytes(jpeg.getvalue())
        for number in range(1, options.photos):
            os.link(folder / side / "0.jpg", folder / side / f"{number}.jpg")

    def exiftool(*arguments):
        subprocess.run([shutil.which("exiftool"), "-q", *map(str, arguments)], stdout=subprocess.DEVNULL, check=True)

    def merged_by_exiftool():
        """Its quickest way to give each file its own tags. It keeps no record, and sets both lists whole."""
        with (folder / "tags.csv").open("w", newline="") as file:
            rows = ([path, *["sea, sand, summer, d, e, f"] * 2] for path in (folder / "theirs").glob("*.xmp"))
            csv.writer(file).writerows([["SourceFile", "Subject", "TagsList"], *rows])
        exiftool(f"-csv={folder}/tags.csv", "-sep", ", ", "-overwrite_original", "-ext", "xmp", folder / "theirs")

    ours, theirs = folder / "ours", folder / "theirs"
    wanted = ["-Subject", "-Keywords", "-TagsList", "-Title", "-DateTimeOriginal", "-GPSLatitude", "-GPSLongitude"]
    added = [f"-{name}+={tag}" for name in ("Subject", "TagsList") for tag in "abc"]
    jobs = {
        "read": (
            lambda: [read_shot(shot).facts for shot in find_shots(ours)],
            lambda: exiftool("-json", "-n", "-fast2", *wanted, theirs),
        ),
        "new sidecars": (
            lambda: suggest(list("abc"), folder=ours),
            lambda: exiftool("-fast2", "-o", "%d%f.%e.xmp", *added, theirs),
        ),
        "change sidecars": (lambda: suggest(list("def"), folder=ours), merged_by_exiftool),
    }
    print(f"{options.photos} JPEGs of {jpeg.tell() / 1e6:.1f} MB")
    print(f"{'digests':16} tagatlas {cpu_seconds(lambda: [file_row(path, None) for path in ours.iterdir()]):.2f} s")
    for job, sides in jobs.items():
        print(f"{job:16} tagatlas {cpu_seconds(sides[0]):.2f} s, ExifTool {cpu_seconds(sides[1]):.2f} s", flush=True)
    assert all(len(list(side.glob("*.xmp"))) == options.photos for side in (ours, theirs))
    assert all(b"<rdf:li>f</rdf:li>" in (side / "1.jpg.xmp").read_bytes() for side in (ours, theirs))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["tables", "folder"])
    parser.add_argument("--rows", type=int, default=1_700_000)
    parser.add_argument("--photos", type=int, default=1000)
    parser.add_argument("--only", action="append")
    parser.add_argument("--format", action="append", choices=RIVALS)
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        {"tables": tables, "folder": folder_of_photos}[arguments.job](Path(scratch), arguments)
