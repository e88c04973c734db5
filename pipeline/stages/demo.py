"""The generated world on a stand-in for Flickr, and photos that show what a run does with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.compute as pc

from pipeline.config import FileSettings, Settings
from pipeline.demo.stand_in.content import squeezed, world_from_table
from pipeline.demo.stand_in.quirks import Quirks
from pipeline.demo.stand_in.server import KEY, serving
from pipeline.demo.stand_in.service import StandIn
from pipeline.demo.world import DAYS, FIRST_DAY, LANDMARKS, generate_world
from pipeline.errors import StoreError
from pipeline.parallel import Workers
from pipeline.reports.gallery import sample_images
from pipeline.reports.photo import PhotoView
from pipeline.stages.crawling.crawl import Crawled, crawl
from pipeline.stages.embedding import embed_missing
from pipeline.stages.evaluating.flickr import evaluate_flickr
from pipeline.stages.features import image_of
from pipeline.stages.report import DEMO_MARKER, WrittenReport
from pipeline.stages.running.caller import Caller
from pipeline.stages.running.progress import Track
from pipeline.store.records import Manifest, Record
from pipeline.store.runs import Run
from pipeline.store.store import Store

EXAMPLES = 3
# Each costs a thumbnail and a vector of its centre.
GALLERY_PHOTOS = 600
# `fused` would have to learn again, which takes as long as the run.
QUICK_METHODS = ("ith", "popularity", "recent", "vote-plus", "language-model")


class Demo(Record):
    crawled: Crawled
    run: Manifest
    examples: list[PhotoView]
    report: WrittenReport


def crawl_world(store: Store, seed: int, track: Track) -> Crawled:
    if store.exists() and store.files.read(DEMO_MARKER) != str(seed).encode():
        raise StoreError(f"The store {store.files.root} holds other photos. Give the demo a new one with --store.")
    store.files.write(DEMO_MARKER, str(seed).encode())
    with serving(generate_world(seed), Quirks(faults=True, seed=seed)) as stand_in, TemporaryDirectory() as folder:
        settings = Settings().overridden(
            flickr={
                "api_url": stand_in.url,
                "api_key": KEY,
                "image_hosts": ["127.0.0.1"],
                "budget_url": f"{folder}/budget",
                "backoff_s": 0.01,
            },
            crawl={
                "bbox": (-180, -90, 180, 90),
                "tags": [name for at in LANDMARKS for name in (at.name, at.city)],
                "images": True,
            },
        )
        first = FIRST_DAY.date()
        return crawl(store, first, first + timedelta(days=DAYS - 1), settings, track, step=None, again=False)


@contextmanager
def stand_in(
    photos: Path | None, days: int | None, quirks: Quirks, host: str, port: int, files: FileSettings
) -> Iterator[StandIn]:
    """Serve a file of photos, or the generated world. With `days`, uploads move into that many, up to yesterday."""
    from pipeline.importers.files import read_file
    from pipeline.quality.validation import validate

    world = world_from_table(validate(read_file(photos, files)).observations) if photos else generate_world(quirks.seed)
    if days:
        world = squeezed(world, datetime.now(UTC).date() - timedelta(days=days), days)
    with serving(world, quirks, host, port) as served:
        yield served


def fill_report(store: Store, run: Run, settings: Settings) -> None:
    """What the site can show and a run does not make: neighbours by centre, and methods beside baselines."""
    shown = sample_images(run, settings.report.gallery_photos)
    readers = {row["digest"]: partial(image_of, copies=[row]) for row in shown.to_pylist()}
    # In this process: starting a cluster again would take longer than the work.
    embed_missing(Caller(store), readers, settings.vision, ["centre"], Workers())
    evaluate_flickr(store, settings.overridden(evaluation={"ranking_methods": QUICK_METHODS}), (), None, Workers())


def example_photos(run: Run) -> list[str]:
    """Photos of different owners that have one tag at most and no position."""
    photos = run.read("photos", ["photo_id", "owner_id", "latitude", "tags"])
    photos = photos.filter(pc.field("latitude").is_null() & (pc.list_value_length(pc.field("tags")) <= 1))
    by_owner = dict(zip(photos["owner_id"].to_pylist(), photos["photo_id"].to_pylist(), strict=True))
    return list(by_owner.values())[:EXAMPLES]
