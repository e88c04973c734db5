from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pytest
from PIL import Image

from pipeline.api import Collection
from pipeline.config import Settings
from pipeline.errors import InputError
from pipeline.parallel import Workers
from pipeline.stages.upkeep.takedown import purge
from pipeline.store.catalog import CRAWLED_ONLY, Catalog
from pipeline.store.schemas import PHOTOS
from pipeline.store.store import Store
from pipeline.tags.cleaning import clean_tags
from tests.importers.reading import export_photo, workbook, yfcc_line, zipped
from tests.samples import files_in, photo, write_rows


@pytest.fixture
def collection(store_settings):
    return Collection(settings=Settings(store=store_settings))


def column(collection, name, table="photos"):
    return collection.table(table)[name].to_pylist()


def test_importing_a_then_b_then_a_keeps_the_edits_of_b(collection):
    a = write_rows("a.jsonl", [photo(1, title="from a"), photo(2, title="only in a"), photo("")])
    b = write_rows("b.jsonl", [photo(1, title="from b")])
    results = [collection.import_files(path)[0] for path in (a, b, a)]
    assert [result.is_new for result in results] == [True, True, False]
    assert column(collection, "title") == ["from b", "only in a"]
    assert column(collection, "source") == [str(Path(path).resolve()) for path in (b, a)]
    assert column(collection, "row", "quarantine") == [3]


def test_a_file_read_again_with_other_settings_keeps_its_age():
    Path("a.csv").write_text("photo_id,owner_id,title,taken_at\n1,ann,from a,01/02/2020\n")
    Collection("store", Settings(files={"date_order": "month-first"})).import_files("a.csv")
    collection = Collection("store", Settings(files={"date_order": "day-first"}))
    collection.import_files(write_rows("b.jsonl", [photo(1, title="from b")]), "a.csv")
    assert column(collection, "title") == ["from b"]
    assert column(collection, "taken_at")[0].month == 2


def test_a_file_with_only_tags_blanks_no_titles(collection):
    collection.import_files(write_rows("a.jsonl", [photo(1, title="kept", tags=["old"])]))
    Path("b.csv").write_text("photo_id,owner_id,tags\n1,ann,new\n")
    collection.import_files("b.csv")
    assert (column(collection, "title"), column(collection, "tags")) == (["kept"], [["new"]])


def test_a_bad_value_is_recorded_and_replaces_no_good_one(collection):
    collection.import_files(write_rows("a.jsonl", [photo(1, latitude=10, longitude=20)]))
    collection.import_files(write_rows("b.jsonl", [photo(1, latitude=0, longitude=0, title="new")]))
    assert (column(collection, "latitude"), column(collection, "title")) == ([10], ["new"])
    [fault] = collection.table("quarantine").to_pylist()
    assert (Path(fault["source"]).name, fault["row"], fault["photo_id"], fault["dropped"]) == (
        "b.jsonl",
        1,
        "1",
        "value",
    )


@pytest.mark.parametrize("unreadable", ["missing.csv", "broken.parquet", "."])
def test_one_unreadable_file_leaves_the_store_as_it_was(unreadable):
    Path("broken.parquet").write_bytes(b"PAR1 and no more")
    good = write_rows("good.jsonl", [photo(2)])
    collection = Collection("store")
    with pytest.raises(InputError):
        collection.import_files(good, unreadable)
    assert not Path("store").exists()
    collection.import_files(write_rows("first.jsonl", [photo(1)]))
    before = files_in("store")
    with pytest.raises(InputError):
        collection.import_files(good, unreadable)
    assert files_in("store") == before


def test_an_import_cut_short_is_completed_by_the_next_and_undoes_no_later_edit(collection, monkeypatch):
    def fail(*_):
        raise OSError("disk full")

    a = write_rows("a.jsonl", [photo(1, title="from a"), photo("")])
    with monkeypatch.context() as patch:
        patch.setattr(Catalog, "_put_in_quarantine", fail)
        with pytest.raises(OSError, match="disk full"):
            collection.import_files(a)
    collection.import_files(write_rows("b.jsonl", [photo(1, title="from b")]))
    assert collection.import_files(a)[0].is_new
    assert (column(collection, "title"), column(collection, "row", "quarantine")) == (["from b"], [2])


EDITS = [
    photo(1, title="2020", views=2020, updated_at="2020-01-01"),
    photo(1, tags=["2024"], updated_at="2024-01-01"),
    photo(1, license="undated"),
    photo(1, title="2022", license="2022", tags=["2022"], updated_at="2022-01-01"),
    photo(1, views=0, taken_at="1999-01-01", updated_at="2020-02-30"),
]


@pytest.mark.parametrize("cut", range(1, len(EDITS) + 1))
def test_the_newest_value_wins_however_rows_are_spread_over_files(cut):
    collection = Collection("store")
    collection.import_files(
        *(write_rows(f"{len(rows)}-{n}.jsonl", rows) for n, rows in enumerate((EDITS[:cut], EDITS[cut:])) if rows)
    )
    [row] = collection.table("photos").to_pylist()
    assert (row["title"], row["tags"], row["license"], row["views"]) == ("2022", ["2024"], "undated", 2020)
    assert row["taken_at"].year == 1999


def test_a_json_null_clears_a_value_and_an_empty_csv_column_is_named(collection):
    collection.import_files(write_rows("a.jsonl", [photo(1, title="kept", latitude=1, longitude=2)]))
    Path("b.csv").write_text("photo_id,owner_id,title\n1,ann,\n")
    results = collection.import_files("b.csv", write_rows("c.jsonl", [photo(1, latitude=None, longitude=None)]))
    assert (column(collection, "title"), column(collection, "latitude")) == (["kept"], [None])
    assert results[0].ignored_columns == ["title (empty)"]


def test_reading_a_file_a_better_way_clears_its_faults():
    Path("a.csv").write_text("photo_id,owner_id,taken_at\n1,ann,13/02/2020\n")
    for order, faults in (("month-first", 1), ("day-first", 0)):
        collection = Collection("store", Settings(files={"date_order": order}))
        collection.import_files("a.csv", write_rows("other.jsonl", [photo("")]))
        assert len(collection.table("quarantine")) == faults + 1


def test_each_sheet_and_file_of_a_folder_is_an_import_and_the_rest_is_named(caplog):
    Path("in").mkdir()
    Path("in/book.xlsx").write_bytes(
        workbook([["Notes"]], [["id", "owner"], [1, "ann"]], [["owner", "contact"], ["ann", "bo"]])
    )
    Path("in/more.zip").write_bytes(zipped({"../outside.csv": "id,owner\n9,x", "b.csv": "id,owner\n2,bo"}))
    collection = Collection("in/store")
    assert [result.dataset for result in collection.import_files("in")] == ["photos", "contacts", "photos"]
    assert "(sheet 1) lacks a required column. It has 'Notes'" in caplog.text
    assert [result.is_new for result in collection.import_files("in")] == [False] * 3
    assert column(collection, "photo_id") == ["1", "2"]


def test_an_account_exports_images_are_no_new_photos_but_other_images_are():
    for name in ("export/pier_1_o.jpg", "download/pier_1_o.jpg", "download/secret_2_o.jpg", "mine/IMG_1.jpg"):
        Path(name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (8, 8)).save(name)
    Path("export/photo_1.json").write_text(export_photo(1))
    Path("export/photo_2.json").write_text(export_photo(2, privacy="private"))
    Path("images.zip").write_bytes(zipped({"secret_2_o.jpg": ""}))
    Path("mine/budget.csv").write_text("item,price\nlens,300\n")
    collection = Collection("store")
    with pytest.raises(InputError, match="only images"):
        collection.import_files("images.zip")
    [result] = collection.import_files("download", "images.zip", "export")
    assert (column(collection, "photo_id"), result.private_photos) == (["1"], 1)
    assert collection.import_files("mine")[0].counts.kept == 1


def test_an_account_exports_images_wait_for_its_json():
    for name in ("download/secret_2_o.jpg", "mine/IMG_1.jpg"):
        Path(name).parent.mkdir()
        Image.new("RGB", (8, 8)).save(name)
    collection = Collection("store")
    with pytest.raises(InputError, match="JSON files first"):
        collection.import_files("mine", "download")
    assert not Path("store").exists()
    Path("photo_1.json").write_text(export_photo(1))
    collection.import_files("download", "photo_1.json")
    assert column(collection, "photo_id") == ["1"]


def test_a_link_gives_the_format_and_any_file_name_can_be_recorded():
    Path("a.jsonl").symlink_to(write_rows("blob\udce9", [photo(1)]))
    assert Path(Collection("store").import_files("a.jsonl")[0].source).name == "blob\ufffd"


def test_a_name_is_kept_and_replaces_no_owner_id():
    collection = Collection("store")
    collection.import_files(
        write_rows("a.jsonl", [photo(1, "1@N0")]), write_rows("b.jsonl", [{"id": 1, "ownername": "Ann"}])
    )
    stored = Store(collection.settings.store).catalog.select(PHOTOS, ["owner_id", "owner_name"], "true")
    assert stored.to_pylist() == [{"owner_id": "1@N0", "owner_name": "Ann"}]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_an_export_of_a_crawl_stays_in_the_recheck_and_keeps_its_turn(name):
    collection, other, seen = Collection("store"), Collection("other"), datetime(2024, 1, 2, tzinfo=UTC)
    collection.import_files(write_rows("a.jsonl", [photo("mine", source="flickr")]))
    crawled = pa.Table.from_pylist([photo(1, observed_at=seen)], PHOTOS.observation_schema)
    Store(collection.settings.store).catalog.observe(PHOTOS, crawled, "flickr/0123456789ab/2024-01-01", is_crawled=True)
    collection.export("photos", name)

    def due(importer):
        importer.import_files(name)
        return Store(importer.settings.store).catalog.select(PHOTOS, ["photo_id", "observed_at"], CRAWLED_ONLY)

    assert due(collection).to_pylist() == [{"photo_id": "1", "observed_at": seen}]
    assert due(other)["photo_id"].to_pylist() == ["1"]


def test_an_old_export_of_a_crawl_brings_back_no_purged_photo_and_no_withdrawn_position():
    collection, source = Collection("store"), "flickr/0123456789ab/2024-01-01"
    collection.import_files(write_rows("a.jsonl", [photo(n, source=source, latitude=1, longitude=2) for n in (1, 2)]))
    collection.export("photos", "old.csv")
    store, now = Store(collection.settings.store), datetime.now(UTC)
    unplaced = pa.Table.from_pylist([photo(1, observed_at=now, position_observed_at=now)], PHOTOS.observation_schema)
    store.catalog.observe(PHOTOS, unplaced, source, is_crawled=True)
    purge(store, ["2"], collection.settings)
    assert collection.import_files("old.csv")[0].withheld == 1
    assert (column(collection, "photo_id"), column(collection, "latitude")) == (["1"], [None])


def test_three_sources_spell_one_tag_and_people_see_the_readable_one():
    Path("a.csv").write_text("id,owner,tags\n1,ann,eiffeltower paris\n2,bo,eiffeltower\n3,cy,eiffel+tower\n")
    Path("b.tsv").write_text(yfcc_line(4, tags="eiffel+tower,paris"))
    Path("photo_5.json").write_text(export_photo(5, tags=[{"tag": "Eiffel Tower"}]))
    collection = Collection("store")
    collection.import_files("a.csv", "b.tsv", "photo_5.json")
    cleaned = clean_tags(collection.table("photos"), collection.settings.tags, Workers())
    assert cleaned.photo_tags.to_pylist() == [["eiffel tower"]] * 5
