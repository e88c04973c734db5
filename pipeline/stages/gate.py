"""Gate: compare a finished run with the live one, and look at the data that is new in it."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from statistics import median
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config import CrawlSettings, GateSettings
from pipeline.errors import DamagedError
from pipeline.reports.crawl import crawl_status, day_ranges
from pipeline.store.days import end_of
from pipeline.store.records import Gate, Manifest, Verdict
from pipeline.store.store import Store

# A share of fewer photos than this moves by chance.
LEAST_PHOTOS = 50
LEAST_BATCHES = 10
MANY_BATCHES = 30
# In standard errors. Three tasks are tested every night, so two would stop a sound run every fortnight.
NOISE_ERRORS = 3
DAYS_COMPARED = 7
LEAST_DAYS_COMPARED = 3
OUTCOMES: dict[str, Literal["stopped", "warned"]] = {"stop": "stopped", "warn": "warned"}


def judge(store: Store, run: Manifest, settings: GateSettings, crawl: CrawlSettings) -> Verdict:
    """Only what came after the live run counts, so a change that was accepted once blocks no later run."""
    live = store.publications.live_manifest()
    since = live.started_at if live else None
    objections = {
        "quarantine": _quarantine(store, since, run.started_at, settings),
        "volume": _volume(store, run, live, settings),
        "coverage": _coverage(run, live, settings),
        "accuracy": _accuracy(store, run, live, settings),
        "crawl": _crawl(store, since, crawl),
        "daily_volume": _daily_volume(store, since, settings),
    }
    gates = []
    for name, found in objections.items():
        if (action := getattr(settings, name)) != "off":
            causes = list(found)
            gates.append(Gate(name=name, outcome=OUTCOMES[action] if causes else "passed", causes=causes))
    return Verdict(compared_with=live.run_id if live else None, gates=gates)


def _quarantine(store: Store, since: datetime | None, until: datetime, settings: GateSettings) -> Iterator[str]:
    for record in store.catalog.imports(since):
        if (since and record.worsened_at <= since) or record.worsened_at > until:
            continue
        refused, read = record.counts.quarantined, record.counts.read
        if refused >= settings.min_quarantined_rows and refused > settings.max_quarantined_share * read:
            yield f"{refused:,} of the {read:,} rows of {record.source} went to quarantine."


def _live_table(store: Store, live: Manifest, name: str) -> pa.Table | None:
    """None if it is damaged, which is no reason to keep that run live."""
    with suppress(DamagedError):
        return store.run(live.run_id).read(name)
    return None


def _volume(store: Store, run: Manifest, live: Manifest | None, settings: GateSettings) -> Iterator[str]:
    """The live run's rows are counted, since its manifest includes what has been taken down."""
    before = 0
    if live:
        # Damage is no reason to keep that run live.
        with suppress(DamagedError):
            before = sum(map(len, store.run(live.run_id).parts("photo_places", ["photo_num"])))
    if run.photos < (1 - settings.max_volume_fall) * before:
        yield f"The run ranks {run.photos:,} photos, and the live run {before:,}."


def _coverage(run: Manifest, live: Manifest | None, settings: GateSettings) -> Iterator[str]:
    for kind in ("tags", "places") if live else ():
        now, before = (_share_offered(manifest, kind) for manifest in (run, live))
        if now is not None and before is not None and before - now > settings.max_coverage_fall:
            yield f"The run offers {kind} to {now:.0%} of the photos that could get them, the live run to {before:.0%}."


def _share_offered(run: Manifest | None, kind: str) -> float | None:
    if run is None:
        return None
    eligible = run.photos if kind == "tags" else run.photos_to_place
    return run.stages["rank"].counts[f"photos_with_{kind}"] / eligible if eligible >= LEAST_PHOTOS else None


def _accuracy(store: Store, run: Manifest, live: Manifest | None, settings: GateSettings) -> Iterator[str]:
    """Only batches that both runs held out count, so new photos that are simply harder stop nothing."""
    if not live or (before := _live_table(store, live, "held_out")) is None:
        return
    if live.settings["run"]["method"] == run.settings["run"]["method"]:
        for task in (
            count["values"] for count in before["task"].value_counts().to_pylist() if count["counts"] >= MANY_BATCHES
        ):
            if f"held_out_{task}" not in run.stages["rank"].counts:
                yield f"The live run learnt `{task}`, and this one had too little to learn from."
    pairs = (
        store.run(run.run_id).read("held_out").join(before, ["task", "batch"], join_type="inner", right_suffix="_live")
    )
    for task in sorted(set(pairs["task"].to_pylist())):
        now, then = (pairs.filter(pc.field("task") == task)[name].to_numpy() for name in ("score", "score_live"))
        if len(now) >= LEAST_BATCHES:
            noise = NOISE_ERRORS * (now - then).std(ddof=1) / len(now) ** 0.5
            if then.mean() - now.mean() > max(noise, settings.max_accuracy_fall * then.mean()):
                fall = f"from {then.mean():.3f} to {now.mean():.3f}"
                yield f"On the same {len(now):,} held-out uploads, the score for `{task}` fell {fall}."


def _crawl(store: Store, since: datetime | None, settings: CrawlSettings) -> Iterator[str]:
    """A verdict is kept with its run, so it names no query: one may hold the id of an owner who is later forgotten."""
    for day in store.days.all().values():
        if day.trouble and (since is None or day.updated_at > since):
            yield f"The crawl of {day.day} " + (
                f"failed at {day.failed_step}." if day.failed_step else "is incomplete."
            )
    status = crawl_status(store, settings)
    if missing := [day for day in (status.days["missing"] if status else ()) if since is None or end_of(day) > since]:
        yield f"These days have not been crawled: {day_ranges(missing)}."


def _daily_volume(store: Store, since: datetime | None, settings: GateSettings) -> Iterator[str]:
    earlier: dict[str, list[int]] = {}
    for day in store.days.all().values():
        if day.photos is None or not day.seen_at or day.seen_at.date() <= day.day:
            continue
        counts = earlier.setdefault(day.query_id, [])
        usual = median(counts[-DAYS_COMPARED:]) if len(counts) >= LEAST_DAYS_COMPARED else 0
        is_new = since is None or day.updated_at > since
        if is_new and usual >= LEAST_PHOTOS and day.photos < (1 - settings.max_daily_fall) * usual:
            yield f"A search of {day.day} found {day.photos:,} photos, and of the days before it about {usual:,.0f}."
        counts.append(day.photos)
