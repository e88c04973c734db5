"""`fused` from import to export, on the generated world."""

import json
import shutil
from collections import Counter
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from pipeline.api import Collection
from pipeline.cli.commands import app
from pipeline.config import Settings
from pipeline.demo.world import LANDMARKS, generate_world
from pipeline.errors import InputError, RunError, SettingsError
from pipeline.fusion.corpus import Corpus
from pipeline.fusion.fitting import fit_fused
from pipeline.fusion.lessons import Lesson
from pipeline.fusion.practice import practise
from pipeline.fusion.questions import UNTAGGED, Batches
from pipeline.material import Material
from pipeline.parallel import Workers
from pipeline.places.sphere import haversine
from pipeline.ranking import KEPT
from pipeline.stages.materials import StoredImages
from pipeline.tags.normalising import tag_key
from tests.samples import photo, write_rows

WORLD = generate_world(seed=3, owners=220)
PHOTOS = list({row["photo_id"]: row for row in WORLD.photos if row["photo_id"] and row["owner_id"]}.values())
FUSED = {"method": "fused"}


def upload_of(row):
    return f"{row['owner_id']}/{row['uploaded_at'][:10]}"


def task_of(row):
    return Random(upload_of(row)).choice(["untagged", "place", None, None, None])


def shown(row):
    blanks = {"untagged": {"tags": []}, "place": {"latitude": None, "longitude": None}}
    return row | blanks.get(task_of(row), {})


SPAM = [
    PHOTOS[n % 300]
    | {"photo_id": f"spam{n}", "owner_id": "spammer", "tags": [*PHOTOS[n % 300]["tags"], "buy prints"][: 9 * n]}
    for n in range(900)
]


# They share a word with a landmark, and another that no placed photo has.
STRANGERS = [photo(f"far{n}", f"far{n}", title="Buy prints", tags=["parthenon", "nashville"]) for n in range(12)]


@pytest.fixture(scope="module")
def fused(tmp_path_factory, scheduler):
    folder = tmp_path_factory.mktemp("fused")
    collection = Collection(folder / "store", Settings(compute={"scheduler": scheduler}, tags={"block": ["paris"]}))
    tables = {
        "photos": [*map(shown, PHOTOS), *SPAM, *STRANGERS],
        "contacts": WORLD.contacts,
        "groups": WORLD.memberships,
    }
    collection.import_files(*(write_rows(folder / f"{name}.jsonl", rows) for name, rows in tables.items()))
    collection.run()
    collection.run("ith", publish=False)
    return collection


def marked(collection, name, run_id=None):
    """The suggestions for the photos whose answers the test kept from the product."""
    task = "untagged" if name == "tags" else "place"
    truth = pd.DataFrame(
        [row for row in PHOTOS if task_of(row) == task and row["tags" if name == "tags" else "latitude"]]
    )
    rows = collection.table(name, run_id).to_pandas().merge(truth, on="photo_id", suffixes=("", "_true"))
    if name == "tags":
        return rows.assign(
            right=[tag_key(tag) in map(tag_key, own) for tag, own in zip(rows.tag, rows.tags, strict=True)]
        )
    errors = haversine(rows.latitude, rows.longitude, rows.latitude_true, rows.longitude_true)
    return rows.assign(right=errors <= 1000, is_inside=errors <= rows.radius_m)


@pytest.mark.parametrize(("name", "ranks"), [("tags", 5), ("places", 1)])
def test_it_beats_ith_and_is_right_as_often_as_it_claims(name, ranks, fused):
    ours, ith = (marked(fused, name, run.run_id) for run in reversed(fused.status().runs))
    assert ours.right[ours["rank"] <= ranks].sum() > ith.right[ith["rank"] <= ranks].sum()
    for least in (0, 0.4):
        likely = ours[ours.probability >= least]
        assert likely.right.mean() == pytest.approx(likely.probability.mean(), abs=0.07)
    assert name == "tags" or 0.5 < ours.is_inside[ours["rank"] == 1].mean() < 0.95


def test_no_tag_is_blocked_held_repeated_or_from_one_stranger_and_each_is_in_its_owners_spelling(fused):
    tag_of = dict(zip(*fused.table("vocabulary").select(["spelling", "tag"]).to_pydict().values(), strict=True))
    photos = {row["photo_id"]: row for row in fused.table("photos").to_pylist()}
    typed = {(row["owner_id"], spelling) for row in photos.values() for spelling in row["tags"] or ()}
    used = {(owner, tag_of[spelling]) for owner, spelling in typed}
    rows = fused.table("tags").to_pylist()
    offers = [(row["photo_id"], tag_of.get(row["tag"], row["tag"])) for row in rows]
    assert len(set(offers)) == len(offers)
    assert Counter(Counter(photo_id for photo_id, _ in offers).values()).most_common(1)[0][0] == 10
    for row, (photo_id, tag) in zip(rows, offers, strict=True):
        owner = photos[photo_id]["owner_id"]
        assert tag not in ("paris", None, *(tag_of[spelling] for spelling in photos[photo_id]["tags"] or ()))
        assert (owner, row["tag"]) in typed or (owner, tag) not in used
    assert {photos[photo_id]["owner_id"] for photo_id, tag in offers if tag == "buy prints"} == {"spammer"}


def test_a_reasons_count_of_photographers_is_true(fused):
    photos, checked = fused.table("photos").to_pandas(), 0
    keys = photos.tags.map(lambda tags: {tag_key(tag) for tag in tags})
    rows = fused.table("tags").to_pandas()
    assert rows.reason.str.len().min() > 10
    assert not pd.concat([rows, fused.table("places").to_pandas()]).reason.str.contains('"(?:img|in|a day)"').any()
    said = rows.join(rows.reason.str.extract(r'^(?P<count>\d+) photographers used it with "(?P<other>\w+)"$')).dropna()
    for row in said.drop_duplicates(["tag", "other"]).head(30).itertuples():
        owners = photos.owner_id[keys.map({tag_key(row.tag), row.other}.issubset)].nunique()
        assert owners <= int(row.count) <= owners + 2  # Misspellings count too.
        checked += 1
    assert checked == 30


def test_a_photo_from_somewhere_unknown_gets_no_confident_place(fused):
    places = fused.table("places").to_pandas()
    assert places.probability[places.photo_id.str.startswith("far")].max() < 0.1


def test_distant_places_are_not_both_likely(fused):
    torn = [photo(n, f"new{n}", tags=[a.name, b.name]) for n, (a, b) in enumerate(combinations(LANDMARKS, 2))]
    places = fused.suggest(write_rows("new.jsonl", torn)).places.to_pandas()
    pairs = places.query("rank == 1").merge(places, on="photo_id")
    pairs = pairs[haversine(pairs.latitude_x, pairs.longitude_x, pairs.latitude_y, pairs.longitude_y) > 2000]
    assert 0.8 < (pairs.probability_x + pairs.probability_y).max() <= 1 + 1e-9


def test_a_mistyped_filter_is_refused(fused):
    with pytest.raises(SettingsError, match="no filter 'owner'"):
        fused.table("tags", owner="spammer")


def test_a_least_probability_filters_an_export_and_is_refused_without_any(fused):
    expected = (fused.table("tags")["probability"].to_numpy() >= 0.5).sum()
    assert 0 < fused.export("tags", "likely.csv", min_probability=0.5) == expected < len(fused.table("tags"))
    with pytest.raises(InputError, match="no probabilities"):
        fused.export("tags", "likely.csv", fused.status().runs[0].run_id, min_probability=0.5)
    assert len(pd.read_csv("likely.csv")) == expected


def test_one_undated_archive_learns_passes_the_gate_and_is_stopped_by_a_real_fall(collect):
    archive = [photo(row["photo_id"], tags=row["tags"], title=row["title"]) for row in PHOTOS[:1500]]
    collect().import_files(write_rows("a.jsonl", archive[:1400]))
    counts = collect(run=FUSED).run().stages["rank"].counts
    assert counts["held_out_untagged"] > 1.5 * counts["held_out_untagged_by_ith"]

    collect().import_files(write_rows("b.jsonl", archive[1400:]))
    live = collect(run=FUSED, fused={"min_probability": 0.1}, compute={"partitions": 5}).run()
    assert 0.1 <= collect().table("tags")["probability"].to_numpy().min() < 0.11
    gutted = collect(run=FUSED, fused={"without": ["time", "title", "cooccurrence", "owner"]})
    with pytest.raises(RunError, match="held-out uploads"):
        gutted.run()
    with pytest.raises(RunError, match="too little to learn"):
        collect(run=FUSED, tags={"min_photos": 10_000}, gates={"coverage": "off"}).run()
    assert gutted.status().run == live


def test_a_small_catalog_falls_back_to_ith_and_says_so(collect, caplog):
    rows = [photo(n, f"owner{n % 4}", tags=["sea", "sun", *["mine"] * (n % 4 == 0)][: 1 + n // 4]) for n in range(24)]
    collection = collect(run=FUSED)
    collection.import_files(write_rows("a.jsonl", rows))
    collection.run()
    assert "falls back to ITH" in caplog.text
    assert any("too little to learn" in finding.text for finding in collection.report().findings)
    ith = collection.table("tags", collection.run("ith", publish=False).run_id).to_pylist()
    allowed = [(row["photo_id"], row["tag"]) for row in ith if row["tag"] != "mine" or int(row["photo_id"]) % 4 == 0]
    assert [(row["photo_id"], row["tag"]) for row in collection.table("tags").to_pylist()] == allowed
    assert len(allowed) < len(ith)
    with pytest.raises(InputError, match="no probabilities"):
        collection.table("tags", min_probability=0)
    with pytest.raises(RunError, match="no probabilities"):
        collect(run=FUSED, fused={"min_probability": 0.5}).run()


@pytest.fixture
def copy(fused, tmp_path):
    shutil.copytree(fused.settings.store.url, tmp_path / "copy")
    return Collection(tmp_path / "copy", fused.settings)


def files_of(collection):
    return {path: path.read_bytes() for path in Path(collection.settings.store.url).rglob("*") if path.is_file()}


def test_new_photos_are_scored_as_the_run_would_and_nothing_is_stored(fused):
    before = files_of(fused)
    result = fused.suggest(write_rows("new.jsonl", [shown(row) for row in PHOTOS if task_of(row)]))
    assert files_of(fused) == before
    for name in ("tags", "places"):
        new, stored = getattr(result, name).to_pandas(), fused.table(name).to_pandas()
        assert list(new.columns) == list(stored.columns)
        sure = stored[(stored.probability > 0.5) & stored.photo_id.isin(result.photos["photo_id"].to_pylist())]
        both = sure.merge(new, on=["photo_id", "tag"] if name == "tags" else "photo_id")
        if name == "places":  # Neighbouring places stand for each other.
            both = both[haversine(both.latitude_x, both.longitude_x, both.latitude_y, both.longitude_y) <= 1000]
        assert len(both) > 0.95 * len(sure) > 50
        assert (both.probability_x - both.probability_y).abs().mean() < 0.1


def test_a_stranger_with_new_spellings_and_a_bad_position_gets_suggestions(fused, caplog):
    rows = [
        photo("n1", "nobody", tags=["PARTHENON!", "unheard of"], latitude=0.0, longitude=0.0),
        photo("n2", "nobody"),
    ]
    result = fused.suggest(write_rows("new.jsonl", rows))
    assert "left out: 1. The first is row 1 (n1)" in caplog.text
    [best, *_], tags = result.places.to_pylist(), result.tags.to_pandas().query("photo_id == 'n1'").tag
    assert haversine(best["latitude"], best["longitude"], 37.9715, 23.7257) < 1000
    assert len(tags) == 10
    assert not {"parthenon", "paris", "buy prints"} & set(tags)

    def command(*arguments):
        return CliRunner().invoke(app, ["suggest", "new.jsonl", "--store", fused.settings.store.url, *arguments])

    assert best["name"] in command().output
    assert json.loads(command("--json", "--tags", "out.csv").output)["tags"] == result.tags.to_pylist()
    assert pd.read_csv("out.csv").tag.tolist() == result.tags["tag"].to_pylist()
    assert "different files" in command("--tags", "new.jsonl").output
    with pytest.raises(RunError, match="no model for new photos"):
        fused.suggest("new.jsonl", fused.status().runs[0].run_id)


def test_a_takedown_keeps_the_others_suggestions_and_leaves_no_trace_in_the_model(fused, copy):
    def names_them():
        lores = Path(copy.settings.store.url).glob("runs/*/lore/*")
        return any(b"spammer" in content for path in lores for content in pd.read_parquet(path).content)

    assert names_them()
    copy.forget(owners="spammer")
    assert not names_them()
    before = fused.table("tags").to_pandas()
    assert np.array_equal(copy.table("tags")["tag"], before.tag[~before.photo_id.str.startswith("spam")])
    new = write_rows("new.jsonl", [PHOTOS[0] | {"photo_id": "new", "tags": []}])
    assert copy.suggest(new).tags["tag"][0] == fused.suggest(new).tags["tag"][0]


def test_a_night_with_little_new_keeps_the_trees_and_refreshes_every_photo(copy):
    def trees(run):
        return run.stages["rank"].tables["judges"].digest

    first = copy.status().run
    copy.import_files(write_rows("night.jsonl", [row | {"photo_id": f"night{n}"} for n, row in enumerate(PHOTOS[:20])]))
    second = copy.run()
    assert trees(second) == trees(first)
    assert "night0" in copy.table("tags")["photo_id"].to_pylist()
    held_out = [run.stages["rank"].counts["held_out_untagged"] for run in (first, second)]
    assert held_out[1] == pytest.approx(held_out[0], abs=0.03)

    copy.import_files(write_rows("edits.jsonl", [shown(row) | {"tags": [*row["tags"], "sun"]} for row in PHOTOS[::8]]))
    assert trees(copy.run()) != trees(first)


def test_losing_a_whole_source_to_a_takedown_does_not_upset_the_model(fused, copy):
    new = write_rows("new.jsonl", [row | {"photo_id": f"new{n}", "tags": []} for n, row in enumerate(PHOTOS[::40])])
    ties = {row["owner_id"] for row in WORLD.contacts}
    # Only these photos go, so their owner's ties stay in the run.
    copy.forget(photos=[row["photo_id"] for row in PHOTOS if row["owner_id"] == min(ties)])
    run = copy._store.run(copy.status().run.run_id)
    run.rewrite("memberships", lambda table: table[:0])
    before, after = (each.suggest(new).tags.to_pandas().query("rank == 1") for each in (fused, copy))
    assert after.probability.mean() == pytest.approx(before.probability.mean(), abs=0.05)


@pytest.fixture(scope="module")
def material(fused):
    run = fused._store.run(fused.status().run.run_id)
    return Material(run.read, StoredImages(fused._store.files, run.read), {name: run.read(name) for name in KEPT})


def test_a_photos_suggestions_do_not_depend_on_the_others_in_its_part(material, fused):
    ranker = fit_fused(material, fused.settings, Workers())
    everyone = np.arange(len(ranker.facts))
    whole, some = ranker.rank(everyone), ranker.rank(everyone[5:900:7])
    for kind in ("tags", "places"):
        is_some = np.isin(getattr(whole, kind).photo_nums, everyone[5:900:7])
        assert getattr(whole, kind).item_nums[is_some].tolist() == getattr(some, kind).item_nums.tolist() != []
        assert whole.details[kind].filter(is_some) == some.details[kind]


def test_practice_sees_nothing_of_the_answers_that_it_hides(material, fused):
    corpus = Corpus.of(material, ())
    batches = Batches.of(corpus.facts, 0)

    def lesson(facts):
        pages = practise(0, replace(corpus, facts=facts), None, batches, fused.settings, ("learn",))
        return Lesson.of(pages["tags", "learn"])

    first = lesson(corpus.facts)
    asked, rows = first.questions.photo_nums[first.questions.tasks == UNTAGGED], np.arange(len(corpus.facts))
    rows[asked] = np.roll(asked, len(asked) // 2)
    second = lesson(replace(corpus.facts, spellings=corpus.facts.spellings[rows]))
    assert np.array_equal(first.candidates.features, second.candidates.features)
    assert first.is_right.sum() > second.is_right.sum()


def test_an_upload_counts_as_changed_only_if_its_own_photos_have(material):
    def prints(first, last):
        photos = material.read("photos")
        titled = photos.set_column(2, "title", [[first, *photos["title"].to_pylist()[1:-1], last]])
        edited = replace(material, read=lambda name: titled if name == "photos" else material.read(name))
        return set(np.concatenate(list(Batches.of(Corpus.of(edited, ()).facts, 0).prints.values())))

    # A word becomes a term when a second title has it.
    assert len(prints("Zugspitze", "Matterhorn") - prints("Zugspitze", "Zugspitze")) == 1


@pytest.mark.parametrize(("tagged", "placed"), [(1_000_000, 5_000), (20_000, 20_000), (500, 50)])
def test_each_kind_gets_enough_practice_however_rare_it_is(tagged, placed):
    keys = np.random.default_rng(0).integers(0, 2**56, tagged)
    batches = Batches(keys, {"tags": keys, "places": keys[:placed]})
    asked = {
        kind: batches.is_drawn(kind)[: len(own)].sum() * len(batches.rounds("learn")) / 12
        for kind, own in batches.prints.items()
    }
    assert asked["tags"] == pytest.approx(min(tagged, 12_000), rel=0.05)
    assert asked["places"] >= min(placed, 2_000) if placed >= 100 else asked["places"] == 0
