"""Check: try everything that a night depends on, before any work."""

from collections.abc import Callable
from uuid import uuid4

import pyarrow as pa

from pipeline.config import Settings
from pipeline.errors import ClusterError, TagatlasError
from pipeline.flickr.queries import queries_from
from pipeline.methods import check_method
from pipeline.stages.running.dask_workers import DaskWorkers
from pipeline.stages.running.progress import untracked
from pipeline.store.delta import Table
from pipeline.store.records import Record
from pipeline.store.store import Store


class Probe(Record):
    name: str
    is_ok: bool
    text: str


def probe_all(settings: Settings) -> list[Probe]:
    """One failure does not hide the next."""
    probes: dict[str, Callable[[Settings], str]] = {
        "settings": _settings,
        "key": _key,
        "store": _store,
        "scheduler": _scheduler,
    }
    results = []
    for name, probe in probes.items():
        try:
            results.append(Probe(name=name, is_ok=True, text=probe(settings)))
        except TagatlasError as error:
            results.append(Probe(name=name, is_ok=False, text=str(error)))
    return results


def _settings(settings: Settings) -> str:
    from pipeline.tags.lists import read_lists

    check_method(settings.run.method)
    read_lists(settings.tags)
    searches = "; ".join(query.label for query in queries_from(settings.crawl))
    return f"They ask to search: {searches}." if searches else "They ask for no crawl."


def _key(settings: Settings) -> str:
    from pipeline.flickr.client import check_key

    if not settings.flickr.api_key and not queries_from(settings.crawl):
        return "None is set, and importing files needs none."
    check_key(settings.flickr)
    return "Flickr accepts it, and the call budget can be reached."


def _store(settings: Settings) -> str:
    """Files and Delta tables go through different clients, so both are tried."""
    store = Store(settings.store)
    folder, row = f".check-{uuid4().hex}", pa.table({"number": [1]})
    store.files.write(f"{folder}/file", b"check")
    try:
        table = Table(store.files, f"{folder}/table", row.schema)
        table.merge(row, ["number"], {})
        table.read()
    finally:
        store.files.delete_folder(folder)
    return f"{store.files.root} can be read and written." + ("" if store.exists() else " It holds no store yet.")


def _scheduler(settings: Settings) -> str:
    with DaskWorkers(settings.compute, untracked) as workers:
        with workers.connection.explaining("check"):
            if trouble := workers.connection.trouble():
                raise ClusterError(trouble)
            limits = [worker["memory_limit"] for worker in workers.connection.workers().values()]
        list(workers.map(str, [0], label="check"))
    least = f"{min(filter(None, limits)) / 1e9:.1f} GB" if any(limits) else "none"
    cluster = settings.compute.scheduler or "A local cluster"
    return f"{cluster} runs tasks. Workers: {len(limits)}. Lowest memory limit: {least}."
