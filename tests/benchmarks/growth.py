"""Whether the stages before `rank` grow in a straight line."""

from datetime import UTC, datetime
from importlib import import_module
from tempfile import TemporaryDirectory

import pyarrow as pa

from pipeline.config import Settings, StoreSettings
from pipeline.parallel import Workers
from pipeline.stages.running.caller import Caller
from pipeline.stages.running.context import MemoryContext
from pipeline.store.schemas import PHOTOS, SIMILARITIES
from pipeline.store.store import Store
from tests.benchmarks.catalogs import generate
from tests.benchmarks.comparing import Row, measured

STAGES = ("select", "tags", "places", "incidence")
FACTOR = 10
# Sorting and the processor's cache cost this much more.
ALLOWANCE = 1.5


def growth(catalog):
    """Generated catalogs of the given one's size, and of ten times that."""
    size = len(catalog.photos)
    _, small, large = map(_costs, (1000, size, FACTOR * size))  # The first compiles and loads.
    for name in STAGES:
        times, memory = (getattr(large[name], unit) / getattr(small[name], unit) for unit in ("seconds", "megabytes"))
        work, check = (
            f"`{name}`, {FACTOR * size:,} generated photos",
            f"{times:.1f}× the time, {memory:.1f}× the memory",
        )
        yield Row(work, large[name], "a tenth", small[name], None, check, times <= ALLOWANCE * FACTOR)


def observed(photos):
    """As an import would hand them to the catalog."""
    now, given = pa.scalar(datetime.now(UTC)), photos.column_names
    columns = [
        photos[name] if name in given else pa.repeat(now if name.endswith("observed_at") else None, len(photos))
        for name in PHOTOS.observation_schema.names
    ]
    return pa.table(columns, PHOTOS.observation_schema.names).cast(PHOTOS.observation_schema)


def _costs(size):
    with TemporaryDirectory() as folder:
        store, costs = Store(StoreSettings(url=folder)), {}
        store.catalog.observe(PHOTOS, observed(generate(size)), "generated")
        context = MemoryContext(Caller(store), store.catalog.versions(), Settings(), Workers())
        context.write("visual_similarities", SIMILARITIES.schema.empty_table())
        for name in STAGES:
            compute = import_module(f"pipeline.stages.{name}").compute
            with measured() as costs[name]:
                compute(context)
        return costs
