from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from pipeline.config import StoreSettings
from pipeline.errors import RunError, SettingsError, StoreError
from pipeline.store.files import replacing
from pipeline.store.records import Plan, StageRecord
from pipeline.store.runs import to_parquet
from pipeline.store.store import FORMAT, Store


def finished_run(store, run_id, catalog_version, hour=0, catalog_id="a"):
    plan = Plan(
        takedowns_version=0,
        run_id=run_id,
        started_at=datetime(2026, 1, 1, hour, tzinfo=UTC),
        is_experiment=False,
        catalog_id=catalog_id,
        catalog_versions={"photos": catalog_version},
        imports_since=None,
        settings={},
        seed=0,
        code_version="1",
    )
    run = store.run(run_id)
    run.start(plan)
    run.write("tags/0.parquet", to_parquet(pa.table({"tag": [run_id]})))
    record = StageRecord(key="k", seconds=1, counts={}, tables={"tags": {"files": ["tags/0.parquet"], "digest": "d"}})
    run.finish_stage("rank", record)
    return run.finish(plan, {"rank": record})


def test_publishing_moves_the_pointer_and_can_be_repeated(store_settings):
    store = Store(store_settings)
    first, second = finished_run(store, "first", 1), finished_run(store, "second", 2)
    assert store.publications.live() is None
    for manifest in (first, second, second):
        store.publications.publish(manifest)
        assert Store(store_settings).manifest(None) == manifest


def test_a_run_on_older_data_never_replaces_a_newer_one_even_by_a_faster_clock(store_settings):
    store = Store(store_settings)
    store.publications.publish(finished_run(store, "newer", 2, hour=1))
    with pytest.raises(RunError, match="older than the live run newer"):
        store.publications.publish(finished_run(store, "older", 1, hour=9))
    assert store.publications.live().run_id == "newer"
    store.publications.publish(finished_run(store, "rebuilt", 0, hour=2, catalog_id="b"))
    assert store.publications.live().run_id == "rebuilt"


def test_of_racing_publishers_the_newest_wins(store_settings):
    store = Store(store_settings)
    manifests = [finished_run(store, f"run{number}", number) for number in (2, 5, 1, 4, 0, 3)]

    def publish(manifest):
        with suppress(RunError):
            Store(store_settings).publications.publish(manifest)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(publish, manifests))
    assert store.publications.live().run_id == "run5"


def test_files_of_an_interrupted_attempt_are_not_read(store_settings):
    store = Store(store_settings)
    finished_run(store, "a", 1)
    store.run("a").write("tags/stray.parquet", to_parquet(pa.table({"tag": ["stray"]})))
    assert store.run("a").read("tags")["tag"].to_pylist() == ["a"]


def test_a_flipped_byte_is_noticed(store_settings):
    store = Store(store_settings)
    finished_run(store, "abcdefgh", 1)
    path = "runs/abcdefgh/tags/0.parquet"
    store.files.write(path, store.files.read(path).replace(b"abcdefgh", b"abcdefgX", 1))
    with pytest.raises(StoreError, match="damaged"):
        store.run("abcdefgh").read("tags")


def test_a_newer_format_is_refused(store_settings):
    Store(store_settings).files.write("store.json", b'{"format": %d}' % (FORMAT + 1))
    with pytest.raises(StoreError, match="Upgrade tagatlas"):
        Store(store_settings)


@pytest.mark.parametrize("run_id", ["", "..", "../x", "a/b", "/etc", ".hidden", "a\n", "x" * 129])
def test_a_run_id_is_never_a_path(run_id):
    with pytest.raises(RunError, match="cannot be a run id"):
        Store(StoreSettings()).run(run_id)


def test_an_airflow_run_id_works(store_settings):
    store = Store(store_settings)
    manifest = finished_run(store, "scheduled__2026-01-01T00:00:00+00:00", 1)
    assert [plan.run_id for plan in store.plans()] == [manifest.run_id]


def test_storage_faults_are_one_line(tmp_path, s3_endpoint):
    with pytest.raises(StoreError, match="Check the network, the keys, the bucket"):
        Store(StoreSettings(url="s3://no-such-bucket/a", endpoint_url=s3_endpoint)).create()
    store = Store(StoreSettings(url=str(tmp_path)))
    store.publications.publish(finished_run(store, "a", 1))
    for pattern in ("*.parquet", "_delta_log/*1.json"):
        next(tmp_path.glob(f"publications/{pattern}")).write_text("damaged")
        with pytest.raises(StoreError, match=r"\ACannot use .*publications.*\Z"):
            store.publications.live()


def test_other_kinds_of_url_are_refused():
    with pytest.raises(SettingsError, match="neither a folder nor"):
        Store(StoreSettings(url="gs://bucket"))


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def write_half(target):
        with replacing(target) as draft:
            draft.write_text("half")
            raise OSError("disk full")

    target = tmp_path / "table.csv"
    target.write_text("whole")
    with pytest.raises(OSError, match="disk full"):
        write_half(target)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["whole"]
