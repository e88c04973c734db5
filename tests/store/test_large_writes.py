"""Writes to the catalog go a chunk and a file at a time."""

import errno
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

from pipeline.api import Collection
from pipeline.config import StoreSettings
from pipeline.errors import SettingsError, StoreError
from pipeline.importers import batches
from pipeline.store import data_files, delta, spool
from pipeline.store.files import Files
from pipeline.store.schemas import PHOTOS
from pipeline.store.store import Store
from pipeline.store.takedowns import Erased
from tests.samples import catalogued, photo, write_rows

START = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.fixture
def store(monkeypatch):
    monkeypatch.setattr(spool, "MOST_BYTES_HELD", 0)
    monkeypatch.setattr(spool, "ROWS_A_CHUNK", 4)
    monkeypatch.setattr(batches, "ROWS_A_BATCH", 2)
    monkeypatch.setattr(data_files, "FILE_BYTES", 1)
    monkeypatch.setattr(delta, "SMALL_FILE_BYTES", 0)
    return Store(StoreSettings(url="store"))


def observe(store, *chunks):
    tables = [pa.Table.from_pylist(rows, PHOTOS.observation_schema) for rows in chunks]
    with spool.Spool() as shelves:
        store.catalog.observe(PHOTOS, shelves.shelve(tables), "file")


@pytest.mark.parametrize("do_hashes_collide", [False, True])
def test_each_value_is_the_newest_and_each_key_is_there_once(store, monkeypatch, do_hashes_collide):
    if do_hashes_collide:
        for module in ("keys", "merging", "catalog"):
            monkeypatch.setattr(
                f"pipeline.store.{module}.hashes_of", lambda ids: np.array([int(n) % 3 for n in ids.to_pylist()])
            )
    random, newest = Random(0), {}
    for write in range(5):
        days = {str(number): random.randrange(3) for number in random.sample(range(20), 9)}
        rows = [photo(key, views=write, views_observed_at=START + timedelta(day)) for key, day in days.items()]
        observe(store, rows[:4], rows[4:])
        newest |= {key: max((day, write), newest.get(key, ())) for key, day in days.items()}
    stored = catalogued(store, PHOTOS).to_pylist()
    assert sorted((row["photo_id"], row["views"]) for row in stored) == sorted((k, v[1]) for k, v in newest.items())
    assert store.catalog.count(PHOTOS) == len(newest)


def test_a_write_is_one_commit_that_leaves_other_files_alone_and_logs_no_value(store):
    def files():
        return set(DeltaTable("store/catalog/photos").file_uris())

    observe(store, *([photo(f"{letter}1"), photo(f"{letter}2")] for letter in "abc"))
    first = files()
    observe(store, [photo("d1")])
    assert (len(first), len(first & files())) == (3, 3)
    observe(store, [photo("a1")], [photo("e1")])
    assert (len(first & files()), store.catalog.versions()["photos"]) == (2, 3)
    store.catalog.erase(Erased(frozenset(["b1"])))
    assert (len(first & files()), store.catalog.count(PHOTOS)) == (1, 7)
    actions = [json.loads(line) for log in Path("store").rglob("*/photos/*/*.json") for line in log.open()]
    assert {key for action in actions if "add" in action for key in json.loads(action["add"]["stats"])} == {
        "numRecords"
    }


def test_an_import_in_chunks_merges_repeats_and_minds_a_takedown(store):
    collection = Collection("store")
    collection.import_files(write_rows("first.jsonl", [photo("kept")]))
    store.takedowns.record(Erased(owner_ids=frozenset(["gone"])), is_permanent=True)
    rows = [photo(number, title="old", views=-number) for number in range(9)]
    [result] = collection.import_files(write_rows("a.jsonl", [*rows, photo(0, title="new"), photo(1, "gone")]))
    assert (result.counts.kept, result.counts.duplicate, result.counts.dropped_values, result.withheld) == (9, 2, 8, 1)
    assert collection.table("photos")["title"].to_pylist()[:8] == ["new", *["old"] * 7]
    assert collection.table("quarantine")["row"].to_pylist() == list(range(3, 10))


def test_a_full_temporary_folder_is_named_and_changes_nothing(store, monkeypatch):
    def full():
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(spool, "TemporaryFile", full)
    with pytest.raises(StoreError, match=r"temporary folder: No space left on device\. .*TMPDIR"):
        Collection("store").import_files(write_rows("a.jsonl", [photo(1)]))
    assert not Path("store").exists()


def test_a_large_item_comes_back_from_the_spool_and_outlives_it(store):
    table = pa.table({"n": np.arange(200_000)})
    with spool.Spool() as shelves:
        loaded = list(shelves.shelve([table[:1], table, "text"]))
    assert loaded == [table[:1], table, "text"]


@pytest.mark.parametrize("is_joining", [False, True])
def test_a_writer_that_loses_to_a_takedown_leaves_no_copy_of_the_row(is_joining, monkeypatch):
    def erase_first(*args):
        monkeypatch.setattr(Files, "write", write)
        Store(store.settings).catalog.erase(Erased(frozenset(["gone"])))
        write(*args)

    store, write = Store(StoreSettings(url="store")), Files.write
    observe(store, [photo("gone"), photo("kept")])
    observe(store, [photo("other")])
    monkeypatch.setattr(Files, "write", erase_first)
    store.catalog.tables[0].tidy() if is_joining else observe(store, [photo("kept")])
    stored = {
        each for path in Path("store/catalog/photos").glob("*.parquet") for each in pq.read_table(path)[0].to_pylist()
    }
    assert stored == {"kept", "other"}


@pytest.mark.parametrize("prefix", ["a%20b", "a#b", "a?b"])
def test_an_s3_prefix_that_the_two_clients_would_read_differently_is_refused(prefix):
    with pytest.raises(SettingsError, match="Choose a prefix"):
        Store(StoreSettings(url=f"s3://photos/{prefix}"))
