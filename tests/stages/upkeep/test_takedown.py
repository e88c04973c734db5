from datetime import date
from pathlib import Path

import pytest

from pipeline.demo.stand_in.server import KEY, serving
from pipeline.errors import InputError, StoreError
from pipeline.stages.running.registry import STAGE_NAMES
from pipeline.stages.upkeep import takedown
from pipeline.store.catalog import Catalog
from pipeline.store.files import Files
from pipeline.store.runs import Run
from tests.in_parts import run_here
from tests.samples import photo, write_rows
from tests.stages.crawling.contents import files_holding
from tests.stages.crawling.sites import BOX, DAY, world
from tests.stages.upkeep.copying import as_folder, copied

PHOTOS = [
    photo(f"photo{n:02}x", f"owner{n % 4}x", tags=[("sea", "sun", "sky")[n % 3], *["unique"] * (n % 4 == 1)])
    | ({"latitude": 10 + n % 4, "longitude": 20} if n < 12 else {})
    for n in range(24)
]


@pytest.fixture
def collection(collect):
    collect().import_files(write_rows("a.jsonl", PHOTOS))
    return collect()


@pytest.fixture
def holding(tmp_path):
    return lambda text: files_holding(tmp_path / "store", text)


def test_a_forgotten_photo_and_owner_remain_only_in_the_record_and_never_return(collect, store_settings):
    gone, owner, owned = "7000003", "owner1", "7000004"
    pair = {"photo_id": "7000000", "neighbour_id": gone, "similarity": 1}
    rows = [photo(gone, "owner0", views=-1), photo("7000099", owner, views=-1)]
    with serving(world(12)) as flickr:
        crawling = {
            "flickr": {"api_url": flickr.url, "api_key": KEY, "image_hosts": ["127.0.0.1"]},
            "crawl": {"bbox": BOX, "users": [owner], "images": True},
        }
        before = collect(**crawling)
        before.crawl(DAY, DAY)
        run_here(before)
        before.import_files(write_rows("pair.jsonl", [pair]), write_rows("rows.jsonl", rows))
        before.run()
        assert files_holding(Path("store"), gone) == {"catalog", "images", "raw", "reports", "runs"}

        collection, store = collect(store=dict(store_settings), **crawling), copied("store", store_settings)
        assert collection.forget(photos=gone, owners=[owner]).photos == 6
        after = as_folder(store, "after")
        for text in (gone, owner, owned, "7000099"):
            assert files_holding(after, text) == {"takedowns"}

        collection.crawl(DAY, date(2024, 1, 2), again=True)
        collection.rebuild()
        again = write_rows("again.jsonl", [*rows, photo("7000098", owner, views=-1), photo("other")])
        assert collection.import_files(again)[0].withheld == 3
        collection.rollback()
    later = as_folder(store, "later")
    for text in (gone, owner, owned):
        assert files_holding(later, text) == {"takedowns"}
    assert files_holding(later, "7000098") == set()
    assert collection.status().photos == 8


def test_the_live_run_stays_usable_and_loses_what_only_they_had(collection, holding):
    collection.run()
    before = collection.table("tags").to_pylist()
    assert "unique" in {row["tag"] for row in before}
    collection.forget(owners="owner1x")
    assert holding("unique") == set()
    left = {row["photo_id"] for row in PHOTOS if row["owner_id"] != "owner1x"}
    for photo_id in left:
        shown = collection.show(photo_id).tags
        assert [tag.tag for tag in shown] == [
            r["tag"] for r in before if r["photo_id"] == photo_id and r["tag"] != "unique"
        ]
        assert [tag.rank for tag in shown] == list(range(1, len(shown) + 1))
    assert {row["vertex"] for row in collection.table("incidence").to_pylist() if row["vertex_kind"] == "photo"} == left
    assert len(collection.table("clusters")) == 3
    assert not any(stage.reused_from for stage in collection.run().stages.values())


def test_a_forgotten_photo_leaves_no_trace_in_its_place(collect, holding):
    at = [(48.1234, 11.1234), (48.1241, 11.1241), (None, None)]
    rows = [photo(f"p{n}x", "ann", latitude=north, longitude=east) for n, (north, east) in enumerate(at)]
    collection = collect()
    collection.import_files(write_rows("three.jsonl", rows))
    collection.run()
    assert collection.table("places")["place_id"].to_pylist() == ["48.1234N11.1234E"]
    collection.forget(photos="p0x")
    assert holding("48.1234N") == set()
    for name in ("places", "clusters"):
        (row,) = collection.table(name).to_pylist()
        assert (row["place_id"], row["latitude"], row["longitude"]) == ("48.1241N11.1241E", *at[1])


def test_a_run_between_two_stages_is_discarded_and_starts_over(collection, holding):
    for name in STAGE_NAMES[:2]:
        collection.stage(name, "night")
    assert collection.forget(photos="photo05x").discarded_runs == ["night"]
    assert holding("photo05x") == {"takedowns"}
    for name in STAGE_NAMES[2:]:
        collection.stage(name, "night")
    assert collection.status().run.photos == 23
    assert holding("photo05x") == {"takedowns"}


@pytest.mark.parametrize(
    ("owner", "name", "path"), [(Files, "write", "/tags/"), (Run, "finish", ""), (Catalog, "parts", "")]
)
def test_a_run_that_writes_after_the_takedown_has_swept_cleans_up(owner, name, path, collection, holding, monkeypatch):
    original = getattr(owner, name)

    def overtaken(self, first, *arguments, **options):
        if not path or path in first:
            monkeypatch.setattr(owner, name, original)
            collection.forget(photos="photo05x")
        return original(self, first, *arguments, **options)

    monkeypatch.setattr(owner, name, overtaken)
    assert collection.run().photos == 23
    assert holding("photo05x") == {"takedowns"}


def test_two_takedowns_at_once_do_not_undo_each_other(collection, holding, monkeypatch):
    collection.run()
    original = Run.rewrite

    def overtaken(*arguments):
        monkeypatch.setattr(Run, "rewrite", original)
        collection.forget(photos="photo06x")
        original(*arguments)

    monkeypatch.setattr(Run, "rewrite", overtaken)
    collection.forget(photos="photo05x")
    assert holding("photo05x") == holding("photo06x") == {"takedowns"}


def test_a_passing_fault_of_the_store_costs_no_run_and_damage_blocks_no_takedown(collection, holding, monkeypatch):
    run_id = collection.run().run_id
    original = Files.read

    def failing(files, path):
        if path.endswith(".parquet"):
            raise StoreError("503")
        return original(files, path)

    with monkeypatch.context() as patch:
        patch.setattr(Files, "read", failing)
        with pytest.raises(StoreError, match="503"):
            collection.forget(photos="photo05x")
    assert collection.show("photo04x").tags

    next(Path(f"store/runs/{run_id}/clusters").glob("*")).write_bytes(b"damaged")
    Path("store/raw/2024-01-01/0-owners").mkdir(parents=True)
    Path("store/raw/2024-01-01/0-owners/1.json.gz").write_bytes(b"photo05x")
    assert collection.forget(photos="photo05x").discarded_runs == [run_id]
    assert holding("photo05x") == {"takedowns"}
    assert collection.report().verdict == "failed"
    assert collection.run().photos == 23


def test_an_import_that_writes_after_the_takedown_has_swept_cleans_up(collection, holding, monkeypatch):
    original = Catalog.add

    def overtaken(*arguments):
        collection.forget(photos="latecomer")
        return original(*arguments)

    monkeypatch.setattr(Catalog, "add", overtaken)
    collection.import_files(write_rows("b.jsonl", [photo("latecomer"), photo("other")]))
    assert holding("latecomer") == {"takedowns"}
    assert collection.status().photos == 25


def test_a_takedown_that_was_cut_short_keeps_out_of_new_runs_and_is_finished_by_prune(collection, holding, monkeypatch):
    collection.run()
    with monkeypatch.context() as patch:
        patch.setattr(takedown, "sweep", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            collection.forget(photos="photo05x")
    assert collection.run().photos == 23
    assert holding("photo05x") > {"takedowns"}
    collection.prune()
    assert holding("photo05x") == {"takedowns"}


def test_a_mistyped_id_is_named_and_what_is_no_id_is_refused(collection):
    for wrong in ("photo01x,photo02x", "https://example.org/photos/owner1x/photo01x/", 1000037.0, None):
        with pytest.raises(InputError, match="nothing was forgotten"):
            collection.forget(photos=["photo03x", wrong])
    assert collection.forget(photos=["photo01x", "photo002x"]).unknown_ids == ["photo002x"]
    assert collection.forget(photos="photo01x").unknown_ids == []
    assert collection.table("takedowns")["id"].to_pylist() == ["photo002x", "photo01x"]
    with pytest.raises(InputError, match="--photo"):
        collection.forget(photos=" ")
