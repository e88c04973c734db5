"""A year of tiny nights in one store, to show that no table gets slower with its small files.

A night does to the store what a crawl, a run and `status` do, but computes no suggestions. A day passes for the files'
times, so the Delta logs expire as they would. Real nights follow, there and in a fresh store of the same photos.
"""

import os
import time
from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.api import Collection
from pipeline.config import Settings
from pipeline.reports.history import FIGURES
from pipeline.reports.status import status_of
from pipeline.stages.embedding import keep_tidy
from pipeline.stages.gate import judge
from pipeline.stages.running.planning import start_run
from pipeline.stages.running.registry import STAGES
from pipeline.stages.running.runner import RUNS_SEARCHED_FOR_REUSE
from pipeline.stages.upkeep.prune import prune
from pipeline.store.days import CrawlDay
from pipeline.store.features import name_digest
from pipeline.store.records import Counts, Import, Reply, StageRecord, StoredTable
from pipeline.store.runs import to_parquet
from pipeline.store.schemas import FAULTS, PHOTOS
from pipeline.store.store import Store
from pipeline.store.takedowns import Erased
from tests.benchmarks.catalogs import generate
from tests.benchmarks.comparing import Cost, Row, measured
from tests.benchmarks.growth import observed
from tests.samples import catalogued

NIGHTS, PHOTOS_A_NIGHT = 365, 20
# Each spans two rounds of joining small files.
EARLY, LATE = range(32, 48), range(NIGHTS - 16, NIGHTS)
# By the last nights the store holds nine times as much.
MOST_SLOWING = 2
# The first is not counted: it loads the libraries, and gives each store a real run to compare the next with.
REAL_NIGHTS = 4
# The catalogs are the same, so this is all that a year of history may cost.
MOST_COST_OF_AGE = 1.25
DAY_S = 86_400


def year(_):
    """The store is never pruned, which is the harder case. Steps that only read are left out between the windows."""
    photos, seconds = generate((NIGHTS + REAL_NIGHTS) * PHOTOS_A_NIGHT), defaultdict(dict)
    writing = [days, raw, catalog, features, takedowns, runs, publications]
    with TemporaryDirectory() as folder:
        settings = Settings(store={"url": folder})
        Store(settings.store).create()
        for night in range(NIGHTS):
            day = date.today() - timedelta(days=NIGHTS - night)
            for step in writing + [reading, gate, status] * (night in EARLY or night in LATE):
                started = time.process_time()
                step(Store(settings.store), settings, day, photos.slice(night * PHOTOS_A_NIGHT, PHOTOS_A_NIGHT))
                seconds[step.__name__][night] = time.process_time() - started
            for path in (path for log in Path(folder).glob("**/_delta_log") for path in os.scandir(log)):
                os.utime(path, (then := path.stat().st_mtime - DAY_S, then))
        early, late = (
            {name: mean(each[night] for night in nights) for name, each in seconds.items()} for nights in (EARLY, LATE)
        )
        steps = ", ".join(f"{name} {early[name] * 1000:.0f} to {late[name] * 1000:.0f}" for name in seconds)
        before, after = Cost(sum(early.values())), Cost(sum(late.values()))
        is_steady = after.seconds <= MOST_SLOWING * before.seconds
        yield Row(f"The store's part of night {NIGHTS}", after, "night 40", before, None, f"ms: {steps}", is_steady)
        yield real_nights(folder, photos)
        for work in ("The first `prune`, after that year", "The next `prune`"):
            with measured() as cost:
                prune(Store(settings.store), settings)
            yield Row(work, cost)


def real_nights(aged, photos):
    """The stores take turns, and each one's quickest night counts."""
    with TemporaryDirectory() as folder:
        settings = Settings(run={"method": "popularity"}, compute={"workers": 1})
        both = [Collection(url, settings) for url in (aged, Path(folder) / "fresh")]
        pq.write_table(photos[: NIGHTS * PHOTOS_A_NIGHT], year_file := Path(folder) / "year.parquet")
        both[1].import_files(year_file)
        seconds = []
        for night in range(NIGHTS, NIGHTS + REAL_NIGHTS):
            pq.write_table(
                photos.slice(night * PHOTOS_A_NIGHT, PHOTOS_A_NIGHT), file := Path(folder) / f"{night}.parquet"
            )
            seconds.append([real_night(collection, file) for collection in both])
        old, new = map(Cost, np.min(seconds[1:], axis=0))
        is_same = len(both[0].table("photos")) == len(photos) and both[0].table("tags") == both[1].table("tags")
    check = f"{old.seconds / new.seconds:.2f}× the time; the live tags compared"
    is_right = is_same and old.seconds <= MOST_COST_OF_AGE * new.seconds
    return Row("A real night after that year", old, "a fresh store", new, None, check, is_right)


def real_night(collection, file):
    """The CPU seconds of all processes. `run` also gates, publishes and reports."""
    started = sum(os.times()[:4])
    collection.import_files(file)
    collection.run()
    return sum(os.times()[:4]) - started


def days(store, settings, day, photos):
    now = datetime.now(UTC)
    record = CrawlDay(query_id="box", query={}, label="box", day=day, visit_started_at=now, updated_at=now)
    store.days.put(record, is_searched=True, seen_at=now, photos=len(photos))


def raw(store, settings, day, photos):
    then = datetime.combine(day, datetime.min.time(), UTC)
    body = {"photos": photos["photo_id"].to_pylist()}
    store.raw.batch(then, "box").put("0", [Reply(method="search", arguments={}, fetched_at=then, body=body)])


def catalog(store, settings, day, photos):
    facts = {"dataset": PHOTOS.name, "observed_at": datetime.now(UTC), "counts": Counts(), "checks": []}
    store.catalog.add(
        Import(import_id=str(day), source="box", **facts), observed(photos), FAULTS.empty_table(), Erased()
    )


def features(store, settings, day, photos):
    vectors = store.features.of("model", "whole")
    vectors.add(list(map(name_digest, photos["photo_id"].to_pylist())), np.ones((len(photos), 768), np.float16))
    keep_tidy(store, "model", "whole")


def takedowns(store, settings, day, photos):
    store.takedowns.record(Erased(frozenset([f"gone-{day}"])), is_permanent=False)


def runs(store, settings, day, photos):
    plan = start_run(store, f"{day:%Y%m%d}T040000Z-0", settings)
    run = store.run(plan.run_id)
    run.write("table.parquet", to_parquet(pa.table({"task": ["tags"], "batch": [0], "score": [1.0]})))
    tables = dict.fromkeys(("photo_places", "held_out"), StoredTable(files=["table.parquet"], digest=str(day)))
    counts = dict.fromkeys(("photos", "placed_photos", "withdrawn_positions", "photos_with_tags"), 1)
    counts |= {count: 1 for _, count in FIGURES.values()}
    stage = StageRecord(key="", seconds=0, counts=counts, tables=tables)
    run.finish_stage("rank", stage)
    run.finish(plan, dict.fromkeys(STAGES, stage))


def publications(store, settings, day, photos):
    store.publications.publish(store.manifest(f"{day:%Y%m%d}T040000Z-0"))


def reading(store, settings, day, photos):
    store.days.all()
    catalogued(store, PHOTOS)
    store.features.of("model", "whole").digests()
    store.takedowns.forgotten()
    for _ in STAGES:
        store.recent_plans(RUNS_SEARCHED_FOR_REUSE)


def gate(store, settings, day, photos):
    judge(store, store.manifest(None), settings.gates, settings.crawl)


def status(store, settings, day, photos):
    status_of(store, None, settings.crawl)
