from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import permutations
from multiprocessing import get_context

import pyarrow as pa
import pytest

from pipeline.config import StoreSettings
from pipeline.store.schemas import CONTACTS, PHOTOS
from pipeline.store.store import Store
from tests.samples import catalogued


def day(number):
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=number)


def observe(store, rows, when, source="file"):
    times = [{f"{fact}_observed_at": when for fact, names in PHOTOS.facts.items() if names[0] in row} for row in rows]
    timed = [row | facts | {"observed_at": when} for row, facts in zip(rows, times, strict=True)]
    store.catalog.observe(PHOTOS, pa.Table.from_pylist(timed, PHOTOS.observation_schema), source)


def stored(store):
    [row] = catalogued(store, PHOTOS, extra=["source"]).to_pylist()
    return {name: value for name, value in row.items() if value is not None}


ONE = {"photo_id": "1", "owner_id": "ann"}
HISTORY = [
    (ONE | {"title": "first", "tags": ["a"], "latitude": 1.0, "longitude": 2.0, "views": 5}, day(1), "a"),
    (ONE | {"title": "second", "tags": ["b"], "latitude": None, "longitude": None}, day(2), "b"),
    (ONE | {"tags": ["c"]}, day(3), "c"),
]


@pytest.mark.parametrize("order", list(permutations(range(3))), ids=str)
def test_each_fact_is_the_latest_observed_in_whatever_order_writes_arrive(order, tmp_path):
    store = Store(StoreSettings(url=str(tmp_path)))
    for row, when, source in (HISTORY[number] for number in order):
        observe(store, [row], when, source)
    assert stored(store) == ONE | {"title": "second", "tags": ["c"], "views": 5, "source": "c"}


def test_an_earlier_version_stays_readable(store_settings):
    store = Store(store_settings)
    before_any = store.catalog.versions()["photos"]
    observe(store, [ONE | {"title": "old"}], day(1))
    version = store.catalog.versions()["photos"]
    observe(store, [ONE | {"title": "new"}], day(2))
    assert catalogued(store, PHOTOS, version)["title"].to_pylist() == ["old"]
    assert len(catalogued(store, PHOTOS, before_any)) == 0


def test_a_pair_is_stored_once(store_settings):
    store = Store(store_settings)
    rows = pa.Table.from_pylist([{"owner_id": "ann", "contact_id": "bo"}], CONTACTS.observation_schema)
    store.catalog.observe(CONTACTS, rows, "a")
    store.catalog.observe(CONTACTS, rows, "b")
    assert store.catalog.count(CONTACTS) == 1


def test_an_id_is_text_in_a_query(store_settings):
    store = Store(store_settings)
    ids = ["1", "x' OR 'a' = 'a", "back\\slash\\", "'"]
    observe(store, [ONE | {"photo_id": photo_id} for photo_id in ids], day(1))
    for photo_id in ids:
        assert store.catalog.photo(photo_id)["photo_id"].to_pylist() == [photo_id]


def test_the_delta_log_holds_no_ids(tmp_path):
    store = Store(StoreSettings(url=str(tmp_path)))
    for when in (1, 2):
        observe(store, [{"photo_id": "PRIVATE-PHOTO", "owner_id": "PRIVATE-OWNER"}], day(when))
    logs = list(tmp_path.rglob("_delta_log/*.json"))
    assert len(logs) == 3
    assert not any("PRIVATE" in path.read_text() for path in logs)


def test_writers_in_four_processes_lose_nothing(store_settings, request, monkeypatch):
    def rows(writer, round_):
        return [{"photo_id": name, "owner_id": f"{writer}/{round_}"} for name in ("shared", f"{writer}/{round_}")]

    monkeypatch.syspath_prepend(request.config.rootpath)
    work = [
        (store_settings, rows(writer, round_), day(4 * round_ + writer)) for round_ in range(3) for writer in range(4)
    ]
    with ProcessPoolExecutor(4, mp_context=get_context("spawn")) as pool:
        list(pool.map(open_and_observe, work))
    photos = catalogued(Store(store_settings), PHOTOS).to_pylist()
    assert len(photos) == 13
    assert [row["owner_id"] for row in photos if row["photo_id"] == "shared"] == ["3/2"]


def open_and_observe(work):
    settings, rows, when = work
    observe(Store(settings), rows, when)
