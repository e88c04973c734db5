"""Makes a small collection behave as a large one does: every table comes in many parts."""

from pipeline.parallel import Workers
from pipeline.stages import run_graph
from pipeline.stages.running.registry import STAGE_NAMES
from pipeline.stages.running.runner import run_stage
from pipeline.stages.upkeep import run_scrubbing
from pipeline.store import delta, runs, streaming
from pipeline.store.store import Store


def cut_small(monkeypatch, rows):
    scan = delta._scan

    def small_scan(*arguments):
        return (part.slice(at, rows) for part in scan(*arguments) for at in range(0, len(part) + 1, rows))

    monkeypatch.setattr(delta, "_scan", small_scan)
    for module in (runs, run_graph, run_scrubbing):
        monkeypatch.setattr(module, "ROWS_A_PART", rows)
    monkeypatch.setattr(streaming, "ROWS_A_FOLD", rows)
    monkeypatch.setattr(streaming, "ROWS_A_BLOCK", 2)
    monkeypatch.setattr(streaming, "BLOCKS_A_STEP", 3)


def run_here(collection, run_id="night", partitions=1):
    """In this process, where the patches are. Suggestions come in `partitions` parts."""
    store = Store(collection.settings.store)
    for name in STAGE_NAMES:
        run_stage(store, run_id, name, collection.settings, Workers(partitions))
    return store.run(run_id)
