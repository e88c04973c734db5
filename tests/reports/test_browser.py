"""The site in a real browser, from file://."""

import shutil
import tomllib
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from playwright.sync_api import expect, sync_playwright

from pipeline.api import Collection
from pipeline.config import Settings
from pipeline.evaluation.flickr.metrics import calibration
from pipeline.reports.pages import PAGES
from pipeline.store.store import Store
from tests.conftest import QUICK
from tests.reports.sites import FLICKR_OWNER, MARKUP, PHOTOS, import_into


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def with_probabilities(table):
    """`fused` would need a far larger catalog. Photo 7 is sure of its first tag, and no other is of any."""
    is_sure = pc.and_(pc.equal(table["photo_id"], "7"), pc.equal(table["rank"], 1))
    table = table.append_column("probability", pc.if_else(is_sure, 0.9, 0.25))
    return table.append_column("reason", pa.repeat(MARKUP, len(table)))


def with_a_tag_that_no_name_holds(clusters):
    rows = [row | {"tags": row["tags"] + ["oldtown"] * (row["latitude"] < 50)} for row in clusters.to_pylist()]
    return pa.Table.from_pylist(rows, clusters.schema)


@pytest.fixture(scope="module")
def collection(browser, tmp_path_factory, scheduler):
    folder = tmp_path_factory.mktemp("site")
    settings = Settings(store={"url": str(folder / "store")}, compute={"scheduler": scheduler}, **QUICK)
    settings = settings.overridden(crawl={"bbox": (10, 40, 13, 60)})
    collection, store = Collection(settings=settings), Store(settings.store)
    import_into(collection, folder)
    collection.run()
    run = store.run(collection.run().run_id)
    for table in ("tags", "places"):
        run.rewrite(table, with_probabilities)
    run.rewrite("clusters", with_a_tag_that_no_name_holds)
    evaluation = collection.evaluate_flickr(methods=["popularity"])
    methods = evaluation.protocols["batches"].tasks["untagged"]
    bins = calibration(np.repeat([0.2, 0.8], 50), np.arange(100) >= 40, np.ones(100))
    methods["popularity"] = replace(methods["popularity"], calibration={"first": bins})
    store.evaluations.add(evaluation)
    return collection


@pytest.fixture(scope="module")
def site(collection):
    return Path(collection.report().page).parent


@pytest.fixture
def page(browser, site):
    """Whatever the test does, nothing may go wrong in the console, leave the folder, or run."""
    page, troubles = browser.new_page(viewport={"width": 1200, "height": 800}), []
    page.on("console", lambda message: troubles.append(message.text))
    page.on("pageerror", troubles.append)
    page.on("request", lambda request: request.url.startswith(site.as_uri()) or troubles.append(request.url))
    yield page
    assert page.evaluate("window.ran") is None
    assert page.locator("[onerror], a[href^=javascript]").count() == 0
    page.close()
    assert troubles == []


def test_every_page_opens_from_the_menu_and_fits_a_phone(page, site):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto((site / "index.html").as_uri())
    expect(page.locator("h1")).to_have_text("Passed with warnings")
    for name in PAGES:
        page.click(f"nav a[href='{name}']")
        page.wait_for_url(f"**/{name}")
        assert page.evaluate("document.documentElement.scrollWidth") == 375, name
        assert page.locator("[onerror]").count() == 0


def test_charts_have_labelled_axes_and_the_stored_figures(page, site):
    drawn = """() => Object.values(Chart.instances).map(chart => ({
        axes: [chart.options.scales.x.title.text, chart.options.scales.y.title.text],
        first: chart.data.datasets[0].data.map(({x, y}) => [x, Math.round(y)]),
    }))"""
    page.goto((site / "quality.html").as_uri())
    assert [y for _, y in page.evaluate(drawn)[0]["first"]] == [PHOTOS, PHOTOS]
    page.goto((site / "accuracy.html").as_uri())
    charts = {tuple(chart["axes"]): chart["first"] for chart in page.evaluate(drawn)}
    assert [x for x, _ in charts["Tags suggested (k)", "F1 (0 to 1)"]] == [1, 2, 5, 10, 15]
    assert [x for x, _ in charts["Places suggested", "One within 1 km (%)"]] == ["1", "2", "3"]
    assert len(charts["Recall (0 to 1)", "Precision (0 to 1)"]) == 15
    np.testing.assert_allclose(charts["Probability claimed (%)", "Right (%)"], [[20, 20], [80, 100]])


def test_a_search_finds_a_dropped_spelling_and_the_setting_that_overrules_it(page, site):
    page.goto((site / "vocabulary.html").as_uri())
    page.get_by_label("Search").fill("img_48")
    expect(page.locator("#results tr")).to_have_count(1)
    expect(page.locator("#results tr")).to_contain_text("Junk")
    page.get_by_label("Search").fill("onerror")
    page.get_by_text("Overrule", exact=True).click()
    expect(page.locator(".spelling")).to_have_text(MARKUP)
    assert Settings(**tomllib.loads(page.locator("pre").first.inner_text())).tags.block == (MARKUP,)


def test_a_click_on_the_map_describes_the_place_and_leads_to_its_photos(page, site, collection):
    rome = next(row for row in collection.table("clusters").to_pylist() if row["latitude"] < 50)
    firsts = collection.table("places").filter((pc.field("rank") == 1) & (pc.field("place_id") == rome["place_id"]))
    page.goto((site / "map.html").as_uri())
    expect(page.locator(".label.town").first).to_be_attached()
    page.click("#map", position=page.evaluate("({...map.latLngToContainerPoint([41.9, 12.5])})"))
    expect(page.locator("#chosen h3")).to_have_text(rome["name"])
    expect(page.locator("#chosen")).to_contain_text("18 photos by")
    expect(page.locator("#chosen")).to_contain_text(f"First suggestion for {len(firsts)} photos")
    page.get_by_label("Find a place").fill("fjord")
    expect(page.locator("#results li")).to_have_count(1)
    page.get_by_label("Find a place").fill("Old Town")
    expect(page.locator("#results li")).to_contain_text(["near Rome"])
    page.get_by_text("Look for it in the gallery").click()
    expect(page.locator("#count")).to_contain_text("18 photos at one place")
    page.get_by_text("Show all suggestions").click()
    offered = collection.table("places").filter(pc.field("place_id") == rome["place_id"])
    expect(page.locator("#count")).to_contain_text(f"{18 + len(offered)} photos at one place")


def test_the_gallery_pages_filters_credits_and_shows_look_alikes(page, site):
    page.goto((site / "gallery.html").as_uri())
    cards = page.locator("#results article")
    expect(cards).to_have_count(24)
    page.get_by_text("Next").click()
    expect(cards).to_have_count(PHOTOS - 24)

    page.get_by_label("Owner").fill(MARKUP)
    expect(cards).to_have_count(5)
    expect(cards.get_by_text("On Flickr")).to_have_count(0)
    page.get_by_label("Tag").fill("img_4821")
    expect(cards.locator("h3")).to_have_text([f"{MARKUP} 2"])

    page.get_by_label("Tag").fill("")
    page.get_by_label("Owner").fill(FLICKR_OWNER)
    expect(cards.get_by_text("On Flickr")).to_have_attribute("href", "https://www.flickr.com/photos/12345@N01/0")
    expect(cards.get_by_text("CC BY 2.0")).to_have_attribute("href", "https://creativecommons.org/licenses/by/2.0/")
    expect(cards.locator(".credit")).to_contain_text(f"By Ann {MARKUP} · ")
    cards.locator("img").click()
    expect(page.locator(".alike b")).to_have_text([f"{MARKUP} {number}" for number in (2, 3, 4)])
    expect(page.locator(".alike img").first).to_have_js_property("naturalWidth", 320)


def test_the_gallery_opens_with_likely_suggestions_and_the_overview_counts_them(page, site):
    page.goto((site / "index.html").as_uri())
    expect(page.locator(".lede")).to_contain_text("for 1 of them a tag is at least 50% likely")
    expect(page.locator(".lede")).to_contain_text("for 0 of them a place is at least 50% likely")
    page.goto((site / "gallery.html").as_uri())
    cards = page.locator("#results article")
    expect(page.locator("#count")).to_contain_text(f"{PHOTOS} photos. Suggestions under 50% are hidden")
    expect(cards.locator("h3").first).to_have_text(f"{MARKUP} 7")
    expect(cards.locator(".suggestions li")).to_have_text([f"{cards.locator('li a').inner_text()}90%{MARKUP}"])
    page.get_by_text("Show all suggestions").click()
    cards.get_by_text("oslo", exact=True).first.click()
    expect(page.get_by_label("Tag")).to_have_value("oslo")
    expect(page.get_by_label("Probability")).to_have_value("0")
    expect(cards.get_by_text("25%").first).to_be_visible()


def test_suggestions_without_probabilities_are_never_hidden(page, site, collection):
    first_run = collection.status().runs[-1].run_id
    ordered = Path(collection.report(run_id=first_run).page)
    page.goto(ordered.as_uri())
    expect(page.locator(".lede")).not_to_contain_text("likely")
    page.goto(ordered.with_name("gallery.html").as_uri())
    expect(page.locator("#count")).to_have_text(f"{PHOTOS} photos.")
    expect(page.locator(".suggestions li").first).to_be_visible()


def test_the_gallery_finds_a_place_by_its_city_or_tags_and_a_photo_by_id_or_title(page, site):
    page.goto((site / "gallery.html").as_uri())
    for text, photos in {"ROME": 18, "nowhere": 0, "Old Town": 18}.items():
        page.get_by_label("Place").fill(text)
        expect(page.locator("#results article")).to_have_count(photos)
    page.get_by_text("Clear the filters").click()
    for text, number in {"3": 3, "&AMP; 12": 12}.items():
        page.get_by_label("Photo").fill(text)
        expect(page.locator("#results h3")).to_have_text([f"{MARKUP} {number}"])


def test_tables_that_lack_the_runs_method_say_so(page, site, collection):
    page.goto((site / "accuracy.html").as_uri())
    expect(page.locator(".protocol .notice")).to_contain_text(f"leave out {collection.settings.run.method}")


def test_ages_are_as_of_the_day_of_reading(page, site):
    page.goto((site / "index.html").as_uri())
    expect(page.locator(".month .missing").first).to_have_text("?")
    expect(page.locator("#outdated")).to_be_hidden()
    page.clock.set_fixed_time(datetime.now(UTC) + timedelta(days=3, hours=1))
    page.reload()
    expect(page.locator("#outdated")).to_be_visible()
    expect(page.locator(".tiles time")).to_have_text(["3 days ago"] * 2)


def test_tiles_are_shown_when_set(browser, collection, site, tmp_path):
    shutil.copy(next(site.rglob("*.jpg")), tmp_path / "tile.jpg")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/tile.jpg?at={{z}}/{{x}}/{{y}}"
        settings = collection.settings.overridden(report={"tiles_url": url, "tiles_credit": MARKUP})
        Collection(settings=settings).report(tmp_path / "site")
        with browser.new_page() as page:
            page.goto((tmp_path / "site/map.html").as_uri())
            expect(page.locator(".leaflet-tile-loaded").first).to_be_attached()
            expect(page.locator("main")).to_contain_text(f"Tiles: {MARKUP}")
        server.shutdown()
