"""`tagatlas crawl` against the stand-in with faults on: photos got, calls, time and memory.

Without a file, it serves a small generated world. With `--days 365` that shows whether days get slower.
"""

import argparse
import json
from collections import Counter
from datetime import date, datetime, timedelta
from itertools import pairwise
from statistics import median
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq

from pipeline.api import Collection
from pipeline.config import Settings
from pipeline.demo.stand_in.content import squeezed, world_from_table
from pipeline.demo.stand_in.quirks import Quirks
from pipeline.demo.stand_in.server import KEY, serving
from pipeline.demo.world import World, generate_world
from pipeline.flickr.bodies import SEARCH
from tests.benchmarks.measuring import tagatlas

FIRST_DAY = date(2024, 1, 1)
PAGE = 250


def steady_world(days):
    """Every day brings 20 photos of two new owners."""
    rows = [row for row in generate_world(seed=0).photos if 0 < abs(row["latitude"] or 0) <= 90]
    photos = [
        rows[n % len(rows)] | {"photo_id": str(n + 1), "owner_id": f"owner{n // 10}", "uploaded_at": str(n + 1)}
        for n in range(20 * days)
    ]
    contacts = [{"owner_id": f"owner{n}", "contact_id": f"owner{n + 1}"} for n in range(2 * days)]
    return World(photos, contacts, [{"owner_id": f"owner{n}", "group_id": f"group{n % 9}"} for n in range(2 * days)])


def seconds_a_day(days):
    """The median in each quarter of the crawl."""
    starts = [datetime.fromisoformat(day["visit_started_at"]) for day in days]
    spans = [(after - before).total_seconds() for before, after in pairwise(starts)]
    size = max(len(spans) // 4, 1)
    return [round(median(spans[first : first + size]), 2) for first in range(0, len(spans) - size + 1, size)]


def measure(path, days, seed, social):
    world = squeezed(world_from_table(pq.read_table(path)) if path else steady_world(days), FIRST_DAY, days)
    wanted = {str(row["photo_id"]) for row in world.photos if row.get("latitude") is not None}
    with serving(world, Quirks(faults=True, seed=seed)) as server, TemporaryDirectory() as folder:
        settings = {
            "STORE__URL": f"{folder}/store",
            "CRAWL__BBOX": "-180,-90,180,90",
            "CRAWL__SOCIAL": social,
            "FLICKR__API_URL": server.url,
            "FLICKR__API_KEY": KEY,
            "FLICKR__BUDGET_URL": f"{folder}/budget",
            "FLICKR__CALLS_PER_HOUR": 10**6,
            "FLICKR__BACKOFF_S": 0,
        }
        last_day = FIRST_DAY + timedelta(days=days - 1)
        crawled, seconds, peak_gb, _ = tagatlas("crawl", "--from", FIRST_DAY, "--to", last_day, settings=settings)
        got = Collection(f"{folder}/store", Settings()).table("photos")["photo_id"].to_pylist()
        calls = Counter(call.method for call in server.calls)
    return {
        "photos": len(wanted),
        "got": len(wanted.intersection(got)),
        "repeated_or_unwanted": len(got) - len(wanted.intersection(got)),
        "incomplete_slices": sum(len(day["incomplete_slices"]) for day in crawled["days"]),
        "search_calls": calls[SEARCH],
        "ratio": round(calls[SEARCH] / (len(wanted) / PAGE), 3),
        "owners": crawled["owners"],
        "other_calls": calls.total() - calls[SEARCH],
        "seconds": seconds,
        "seconds_a_day": seconds_a_day(crawled["days"]),
        "peak_gb": peak_gb,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="?", help="a Parquet file with the catalog's columns")
    parser.add_argument("--days", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--social", action=argparse.BooleanOptionalAction, default=True, help="fetch the owners too")
    options = parser.parse_args()
    print(json.dumps(measure(options.photos, options.days, options.seed, options.social)))
