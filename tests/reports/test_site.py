"""The site's files: what is written, what is spared, and what must go."""

from hashlib import sha256
from pathlib import Path

import pytest

from pipeline.config import StoreSettings
from pipeline.errors import InputError
from pipeline.reports import gallery, places, vocabulary
from pipeline.reports.pages import PAGES
from pipeline.stages import report
from pipeline.stages.features import image_of
from pipeline.stages.upkeep import takedown
from pipeline.store.store import Store
from tests.reports.sites import PHOTOS, data_of, import_into
from tests.samples import files_in, photo, write_rows


@pytest.fixture
def collection(collect, tmp_path):
    import_into(collection := collect(), tmp_path)
    collection.run()
    return collection


def thumbnails(site):
    return {path.name for path in Path(site).rglob("*.jpg")}


def shown(site):
    return {row[0]: row[7] for row in data_of(f"{site}/gallery.html")["rows"]}


def test_a_takedown_leaves_no_thumbnail_and_a_folder_loses_only_what_was_ours(collection):
    collection.report("out")
    collection.report(run_id=collection.status().run.run_id)
    gone, before = Path(shown("out")["2"]).name, thumbnails("out")
    assert len(before) == 4
    assert not any(b"secret comment" in content for content in files_in("out").values())
    own = [Path("out", name) for name in ("notes.txt", "tagatlas-files/a.js", "tagatlas-files/thumbnails/me.jpg")]
    for path in own:
        path.write_text("mine")

    for image in Path("images").iterdir():  # The others' thumbnails are not made again.
        image.unlink()
    collection.forget(photos="2")
    collection.report("out")
    assert thumbnails("store/reports") == before - {gone} == thumbnails("out") - {"me.jpg"}
    for site in ("store/reports", "out"):
        assert not any(b"IMG_4821" in content for content in files_in(site).values())
        assert len(shown(site)) == PHOTOS - 1
    assert [path.read_text() for path in own] == ["mine"] * 3


def test_a_report_that_races_a_takedown_shows_nothing_of_it(collection, monkeypatch):
    """It reads after the takedown is on record and before the run is rewritten, and writes after all that."""
    render, erase = report.render, []
    with monkeypatch.context() as patch:
        patch.setattr(
            takedown, "erase", lambda *arguments: erase.append(arguments) or takedown.Erasure.model_construct()
        )
        collection.forget(photos="2")

    def render_slowly(*arguments):
        rendered = render(*arguments)
        if erase:
            assert b"IMG_4821" in rendered[1]["vocabulary.html"]
            takedown.erase(*erase.pop())
        return rendered

    monkeypatch.setattr(report, "render", render_slowly)
    collection.report()
    assert not erase
    assert not any(b"IMG_4821" in content for content in files_in("store/reports").values())


def test_pages_of_a_large_catalog_are_bounded_and_say_so(collection, collect, monkeypatch):
    monkeypatch.setattr(vocabulary, "MOST_SPELLINGS", 2)
    monkeypatch.setattr(places, "MOST_BYTES", 1)
    collect(report={"gallery_photos": 6}).report("out")
    for name, rows in {"gallery": 6, "vocabulary": 2, "map": 1}.items():
        assert len(data_of(f"out/{name}.html")["rows"]) == rows
        assert "sample" in Path(f"out/{name}.html").read_text(encoding="utf-8")
        assert "sample" not in Path(f"store/reports/{name}.html").read_text(encoding="utf-8")
    assert sum(map(bool, shown("out").values())) == 4
    assert not data_of("out/gallery.html")["has_probabilities"]

    monkeypatch.setattr(gallery, "LEAST_BYTES", 0)
    monkeypatch.setattr(gallery, "BYTES_A_PHOTO", 0)
    collection.report("out")
    assert thumbnails("out") == set()

    monkeypatch.undo()
    store = Path(collection.settings.store.url)
    assert data_of(store / "reports/gallery.html")["has_flickr"]
    (store / report.DEMO_MARKER).write_text("0")
    assert "Generated data" in Path(collection.report().page).read_text(encoding="utf-8")
    assert not data_of(store / "reports/gallery.html")["has_flickr"]

    next(store.glob("runs/*/clusters/*")).write_bytes(b"broken")
    damaged = collection.report()
    assert (damaged.verdict, ".parquet is missing or damaged" in damaged.findings[0].text) == ("failed", True)
    assert data_of(store / "reports/vocabulary.html")["rows"]


@pytest.mark.parametrize("name", ["index.html", "quality.json"])
def test_a_page_of_the_users_is_never_overwritten(collect, name):
    collect().import_files(write_rows("photos.jsonl", [photo(1)]))
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    with pytest.raises(InputError, match=f"{name} is not from a report"):
        collect().report("out")
    assert files_in("out") == {Path("out", name): b"mine"}

    Path("out", name).unlink()
    collect().report("out")
    assert collect().report("out").verdict == "warning"
    assert {path.name for path in Path("out").glob("*.html")} == set(PAGES)
    assert "No run is live yet" in Path("out/gallery.html").read_text(encoding="utf-8")


def test_a_run_with_nothing_to_show_says_so(collect):
    collection = collect()
    collection.import_files(write_rows("photos.jsonl", [photo(1), photo(2)]))
    collection.run()
    assert "No photo has a tag" in Path("store/reports/vocabulary.html").read_text(encoding="utf-8")
    assert "No photo has a position" in Path("store/reports/map.html").read_text(encoding="utf-8")
    collection.forget(owners="ann")
    assert "The gallery is empty" in Path("store/reports/gallery.html").read_text(encoding="utf-8")


def test_a_download_that_was_replaced_is_not_taken_for_the_runs_image():
    store = Store(StoreSettings(url="store"))
    image = {"photo_id": "1", "path": None, "digest": sha256(b"first").hexdigest()}
    store.images.write("1", b"first")
    assert image_of(store, [image]) == b"first"
    store.images.write("1", b"second")
    with pytest.raises(InputError, match="gone or damaged"):
        image_of(store, [image])
