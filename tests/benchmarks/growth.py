"""Whether the stages before `rank` grow in a straight line."""

from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from resource import RUSAGE_SELF, getrusage
from statistics import mean
from tempfile import TemporaryDirectory

import pyarrow as pa

from pipeline.config import Settings, StoreSettings
from pipeline.parallel import Workers
from pipeline.stages.running.caller import Caller
from pipeline.stages.running.context import MemoryContext
from pipeline.store.schemas import PHOTOS, SIMILARITIES
from pipeline.store.store import Store
from tests.benchmarks.catalogs import generate
from tests.benchmarks.comparing import Cost, Row, measured

STAGES = ("select", "tags", "places", "incidence")
FACTOR = 10
# Sorting and the processor's cache cost this much more.
ALLOWANCE = 1.5
WARM_UP_PHOTOS = 1000
# Other work on the machine only ever adds time.
REPEATS = 3


def growth(catalog):
    """Generated catalogs of the given one's size, and of ten times that. Each has a process of its own."""
    size = len(catalog.photos)
    with TemporaryDirectory() as folder:
        warm_up, *stores = (_filled(Path(folder), each) for each in (WARM_UP_PHOTOS, size, FACTOR * size))
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as processes:
            small, large = (processes.submit(_costs, warm_up, url).result() for url in stores)
    for name in STAGES:
        (cost, own), (tenth, own_tenth) = large[name], small[name]
        times, memory = cost.seconds / tenth.seconds, cost.megabytes / tenth.megabytes
        check = f"{times:.1f}× the time, {own / own_tenth:.1f}× outside the kernel, {memory:.1f}× the memory"
        # The kernel's time goes on fresh pages, whose price varies in a virtual machine, so their number is checked.
        is_straight = max(own / own_tenth, memory) <= ALLOWANCE * FACTOR
        yield Row(f"`{name}`, {FACTOR * size:,} generated photos", cost, "a tenth", tenth, None, check, is_straight)


def observed(photos):
    """As an import would hand them to the catalog."""
    now, given = pa.scalar(datetime.now(UTC)), photos.column_names
    columns = [
        photos[name] if name in given else pa.repeat(now if name.endswith("observed_at") else None, len(photos))
        for name in PHOTOS.observation_schema.names
    ]
    return pa.table(columns, PHOTOS.observation_schema.names).cast(PHOTOS.observation_schema)


def _filled(folder, size):
    url = str(folder / str(size))
    Store(StoreSettings(url=url)).catalog.observe(PHOTOS, observed(generate(size)), "generated")
    return url


def _costs(warm_up, url):
    """Each stage's least time with its first memory, when it finds the least to reuse, and its mean user time."""
    pa.set_cpu_count(1)
    _costs_once(warm_up)  # It compiles and loads.
    repeats = [_costs_once(url) for _ in range(REPEATS)]
    figures = {}
    for name in STAGES:
        costs, user_seconds = zip(*(each[name] for each in repeats), strict=True)
        figures[name] = Cost(min(cost.seconds for cost in costs), costs[0].megabytes), mean(user_seconds)
    return figures


def _costs_once(url):
    store, costs = Store(StoreSettings(url=url)), {}
    context = MemoryContext(Caller(store), store.catalog.versions(), Settings(), Workers())
    context.write("visual_similarities", SIMILARITIES.schema.empty_table())
    for name in STAGES:
        compute = import_module(f"pipeline.stages.{name}").compute
        with measured() as cost:
            started = getrusage(RUSAGE_SELF).ru_utime
            compute(context)
        costs[name] = cost, getrusage(RUSAGE_SELF).ru_utime - started
    return costs
