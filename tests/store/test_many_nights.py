"""What a night reads must not grow with the nights before it."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from deltalake import DeltaTable
from deltalake.exceptions import CommitFailedError

from pipeline.config import StoreSettings
from pipeline.stages.embedding import keep_tidy
from pipeline.store import features
from pipeline.store.days import CrawlDay
from pipeline.store.delta import MOST_SMALL_FILES, NO_REBASE, Table
from pipeline.store.files import Files
from pipeline.store.records import Plan
from pipeline.store.store import Store

START = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.fixture
def store(tmp_path):
    return Store(StoreSettings(url=str(tmp_path)))


def spy(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **named: calls.append(given) or original(*given, **named))
    return calls


def test_a_table_joins_its_small_files_as_it_is_written(store, tmp_path):
    table = Table(store.files, "numbers", pa.schema({"n": pa.int64()}))
    for n in range(MOST_SMALL_FILES + 2):
        table.merge(pa.table({"n": [n]}), ["n"], {})
    assert len(DeltaTable(tmp_path / "numbers").file_uris()) == 3
    assert sorted(table.read()["n"].to_pylist()) == list(range(MOST_SMALL_FILES + 2))


def test_only_the_recent_plans_are_read(store, monkeypatch):
    starts = {f"{START + timedelta(days=n):%Y%m%dT%H%M%SZ}-0": n for n in range(12)} | {"0-named": 10.5, "zoo": 1}
    fixed = {"is_experiment": False, "catalog_id": None, "catalog_versions": {}, "takedowns_version": 0, "seed": 0}
    for run_id, n in starts.items():
        times = {"started_at": START + timedelta(days=n), "imports_since": None}
        store.run(run_id).start(Plan(run_id=run_id, settings={}, code_version="", **times, **fixed))
    wanted, reads = store.plans()[:3], spy(monkeypatch, Files, "read")
    assert store.recent_plans(3) == wanted
    assert (wanted[1].run_id, len(reads)) == ("0-named", 5)

    for n, ending in enumerate("cba"):
        run_id, started_at = f"21000101T000000Z-{ending}", datetime(2100, 1, 1, microsecond=n, tzinfo=UTC)
        store.run(run_id).start(wanted[0].model_copy(update={"run_id": run_id, "started_at": started_at}))
    assert [plan.run_id[-1] for plan in store.recent_plans(2)] == ["a", "b"]


def test_days_are_read_again_only_after_a_change_even_by_another_process(store, monkeypatch):
    record = CrawlDay(query_id="q", query={}, label="", day=date(2026, 1, 1), visit_started_at=START, updated_at=START)
    other, reads = Store(store.settings), spy(monkeypatch, Table, "read")
    for photos in (1, 2):
        other.days.put(record, photos=photos)
        assert [day.photos for _ in range(3) for day in store.days.all().values()] == [photos] * 3
    assert len(reads) == 2


def test_vectors_stay_in_few_files(store, tmp_path):
    vectors, count = store.features.of("model", "whole"), features.MOST_SMALL_FILES + 2
    for n in range(count):
        vectors.add([str(n)], np.full((1, 4), n, np.float16))
        keep_tidy(store, "model", "whole")
    assert len(list(tmp_path.rglob("*.parquet"))) == 2
    assert vectors.get(pa.array(list(map(str, range(count)))))[0][:, 0].tolist() == list(range(count))


def test_digests_decode_no_vector_yet_notice_a_damaged_one(store, tmp_path, monkeypatch):
    vectors, decoded = store.features.of("model", "whole"), spy(monkeypatch, features, "from_parquet")
    vectors.add(["a"], np.random.default_rng(0).random((1, 4000)).astype(np.float16))
    assert (vectors.digests(), [columns for _, columns in decoded]) == ({"a"}, [["digest"]])
    (path,) = tmp_path.rglob("*.parquet")
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    assert vectors.digests() == set()


@pytest.mark.parametrize("change", ["delete", "erase_history"])
def test_a_compaction_that_a_takedown_overtakes_does_not_commit(store, tmp_path, change):
    """It would bring a deleted row back, or name a file that `erase_history` has taken for an orphan."""
    table = Table(store.files, "numbers", pa.schema({"n": pa.int64()}))
    for n in range(3):
        table.merge(pa.table({"n": [n]}), ["n"], {})
    stale = DeltaTable(tmp_path / "numbers")
    table.delete(pa.table({"n": [1]}), ["n"]) if change == "delete" else table.erase_history()
    with pytest.raises(CommitFailedError):
        stale.optimize.compact(commit_properties=NO_REBASE)
