"""Imported once, by the process that `tests.forking` forks from. It must start no thread and open no store."""

import gc
from importlib import import_module

from pipeline.cli.terminal import prepare_terminal
from pipeline.stages.running.registry import STAGES

# As in the command, this comes before Dask sets up its own logging.
prepare_terminal()
for name in (
    "pytest",
    "pipeline.api",
    "pipeline.cli.main",
    "pipeline.methods.hypergraph",
    "pipeline.stages.ingest",
    "pipeline.stages.crawling.crawl",
    "pipeline.stages.upkeep.prune",
    *(f"pipeline.stages.{stage}" for stage in STAGES),
    "distributed.cli.dask_scheduler",
    "distributed.cli.dask_worker",
    "great_expectations",
    "s3fs",
):
    import_module(name)
import_module("numba.core.registry").cpu_target.target_context.refresh()
gc.freeze()
