import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from pipeline.api import Collection
from pipeline.config import Settings
from pipeline.demo.stand_in.pictures import picture
from pipeline.errors import SettingsError
from pipeline.evaluation.flickr import published as paper
from pipeline.evaluation.flickr.splits import SPLITS
from pipeline.parallel import Workers
from pipeline.stages.evaluating import flickr
from pipeline.stages.evaluating.protocols import batches_of, leak_free
from pipeline.stages.evaluating.rebuilding import rebuilt
from pipeline.stages.running.caller import Caller
from pipeline.store.store import Store
from tests.cli.test_commands import output
from tests.samples import photo, write_rows

SIGHTS = [[f"{word}{letter * 3}" for word in ("tower", "river", "garden", "market", "castle")] for letter in "bcdfgh"]


def visits():
    """40 owners upload two photos of one sight on each of 8 days."""
    random = np.random.default_rng(0)
    for owner, day in np.ndindex(40, 8):
        sight = random.integers(len(SIGHTS))
        for twin in range(2):
            latitude = 40 + sight + random.random() / 1000
            tags = [*random.permutation(SIGHTS[sight])[:4].tolist(), f"geo:lat={latitude:.5f}"]
            when = f"2020-03-{day + 1:02}T10:00:00Z"
            known = {"latitude": latitude, "longitude": 5, "uploaded_at": when, "views": owner * 8 + day}
            yield photo(f"pic-{owner}-{day}-{twin}", f"who-{owner}", tags=tags, **known)


@pytest.fixture(scope="module")
def visited(tmp_path_factory, scheduler):
    folder = tmp_path_factory.mktemp("visited")
    collection = Collection(folder / "store", Settings(compute={"scheduler": scheduler}, tags={"block": ["unwanted"]}))
    collection.import_files(write_rows(folder / "photos.jsonl", visits()))
    return collection


@pytest.fixture(scope="module")
def selected(visited):
    return flickr.selection(Caller(Store(visited.settings.store)), visited.settings, None, Workers())


def exercises(protocol, selected):
    return list(SPLITS[protocol](selected.read("photos"), batches_of(selected), 0))


def with_other_answers(selected, questions):
    """Hidden tags become new ones, which are common enough to be learnt. Hidden positions move, with their tags."""
    rows = {row["photo_id"]: row for row in selected.read("photos").to_pylist()}
    for question in questions.to_pylist():
        row = rows[question["photo_id"]]
        row["tags"] = [f"planted{tag[::-1]}" if tag in question["keys"] else tag for tag in row["tags"]]
        if question["task"] == "place":
            row["latitude"], row["tags"][-1] = 43.0, "geo:lat=43.00000"
    photos = pa.Table.from_pylist(list(rows.values()), selected.read("photos").schema)
    return replace(selected, tables=selected.tables | {"photos": photos})


@pytest.mark.parametrize(
    ("protocol", "round_", "methods"),
    [
        ("batches", 0, flickr.DEFAULT_METHODS),
        ("owners", 0, ["ith", "language-model"]),
        *(("time", round_, ["ith", "recent"]) for round_ in range(3)),
    ],
)
def test_changing_the_hidden_answers_changes_no_suggestion(selected, protocol, round_, methods):
    changed = with_other_answers(selected, exercises(protocol, selected)[round_].questions)
    own = slice(round_ * len(methods), (round_ + 1) * len(methods))
    before, after = (list(leak_free(protocol, each, methods))[own] for each in (selected, changed))
    for one, other in zip(before, after, strict=True):
        assert one.questions != other.questions
        assert one.suggestions == other.suggestions
    assert len(before[0].suggestions["tags"])
    if "fused" in methods:
        assert before[0].suggestions["tags"]["probability"].null_count == 0


def test_a_batch_loses_its_answers_together(selected):
    [exercise] = exercises("batches", selected)
    before, shown = (
        {row["photo_id"]: row for row in each.to_pylist()} for each in (selected.read("photos"), exercise.photos)
    )
    for question in exercise.questions.to_pylist():
        twins = [question["photo_id"][:-1] + twin for twin in "01"]
        had, left = ({tag for twin in twins for tag in rows[twin]["tags"]} for rows in (before, shown))
        if question["task"] == "place":
            assert [shown[twin]["latitude"] for twin in twins] == [None, None]
            assert left == {tag for tag in had if ":" not in tag}
        elif question["task"] == "complete":
            assert question["keys"] == [*(had - left)]
        else:
            assert (left, len(question["keys"])) == (set(), 4)
    totals = exercise.questions.group_by("task").aggregate([("weight", "sum")])
    assert totals["weight_sum"].to_pylist() == [32, 32, 32]


def test_a_test_owner_has_no_other_batch(selected):
    [exercise] = exercises("owners", selected)
    tested = {photo_id.split("-")[1] for photo_id in exercise.questions["photo_id"].to_pylist()}
    theirs = [each[:-1] for each in exercise.photos["photo_id"].to_pylist() if each.split("-")[1] in tested]
    assert len(set(theirs)) == len(tested) == 12


def test_only_the_latest_days_are_asked_about(selected):
    for exercise in exercises("time", selected):
        assert {photo_id.split("-")[2] for photo_id in exercise.questions["photo_id"].to_pylist()} == {"7"}


def test_the_papers_test_agrees_with_dense_algebra(selected):
    [(context, material)] = rebuilt(selected, ["ith"])
    graph, test = material.graph, paper.PaperTest.of(material, 0)
    photos, owners, _, places, tags = test.kinds
    h = np.zeros((tags.stop, len(graph.weights)))
    h[graph.members, np.repeat(np.arange(h.shape[1]), np.diff(graph.offsets))] = 1
    h = h / np.sqrt(h.sum(axis=1, keepdims=True) * h.sum(axis=0))
    a = h @ h.T
    a[photos, tags] *= 1 - test.hidden.toarray()
    a[photos, places] = 0
    a = np.minimum(a, a.T)
    y, owner = np.zeros(len(a)), owners.start + len({*material.read("photos")["owner_id"][:100].to_pylist()}) - 1
    y[[99, owner]], y[tags], y[places] = 1, a[99, tags], a[owner, places]
    assert test.hidden.sum(axis=1).tolist() == [1] * photos.stop

    # As printed, Algorithm 1 stops at its first step, which is ITH with θ = μ.
    for method, theta in {"ith": 2, "algorithm-1": 1e-6}.items():
        f = np.linalg.solve((1 + theta) * np.eye(len(a)) - a, theta * y)
        found = paper.rank(method, test, context.settings).tags
        best = np.sort(f[tags][y[tags] == 0])[::-1][:15]
        assert found.scores[found.photo_nums == 99] == pytest.approx(best, rel=1e-5)


def test_every_protocol_is_printed_and_stored(visited, scheduler):
    store = visited.settings.store
    options = ["--protocol", "all", "--scheduler", scheduler]
    options += [f"--method={name}" for name in ("vote-plus", "language-model", "algorithm-1")]
    text = output("evaluate", "flickr", "--store", store.url, *options)
    assert "Protocol published: LEAKS" in text
    assert text.count("Left out: algorithm-1") == 3
    result = Store(store).evaluations.of("flickr", flickr.FlickrEvaluation)[0]
    assert (result.photos, result.owners, result.batches) == (640, 40, 320)
    for protocol in map(result.protocols.get, SPLITS):
        # Of a sight's five tags a photo lacks two, and one of them is the answer.
        assert protocol.tasks["complete"]["vote-plus"].figures["recall@2"]["value"] == 1
        assert protocol.tasks["place"]["language-model"].figures["within_1km@1"]["value"] == 1


def test_the_preset_keeps_the_most_viewed_and_results_hold_no_names(visited, monkeypatch):
    monkeypatch.setattr(flickr, "PAPER_PHOTOS", 160)
    result = flickr.evaluate_flickr(Store(visited.settings.store), visited.settings, ["published"], "paper", Workers())
    assert (result.photos, result.owners, result.settings["places"]["count"]) == (160, 10, 125)
    photos = flickr.selection(Caller(Store(visited.settings.store)), visited.settings, "paper", Workers()).read(
        "photos"
    )
    assert min(photos["views"].to_pylist()) == 240
    assert list(result.protocols["published"].tasks["place"]) == ["ith", "qgso", "algorithm-1", "geonames"]
    stored = Path(visited.settings.store.url, f"evaluations/flickr/{result.evaluation_id}.json").read_text()
    assert json.loads(stored)["protocols"]["published"]["leaks"]
    assert not [word for word in ("pic-", "who-", "tower", "unwanted") if word in stored]


def test_a_protocol_that_cannot_apply_says_why(collect):
    collect().import_files(write_rows("a.jsonl", [photo(number, tags=["sea"]) for number in range(5)]))
    notes = [" ".join(each.notes) for each in collect().evaluate_flickr("all").protocols.values()]
    causes = ["10 upload batches", "10 owners, and there is 1", "different days", "4 tags"]
    assert all(cause in note for cause, note in zip(causes, notes, strict=True))


def test_pixels_are_judged_on_the_catalogs_images(collect):
    # Each photo has an owner of its own, so only pixels can tell the untagged ones apart.
    scenes = {"sea": 10, "desert": 20, "forest": 30}
    rows = [photo(f"{t}{n}x", f"{t}{n}", tags=[t], latitude=scenes[t], longitude=5) for t in scenes for n in range(12)]
    Path("images").mkdir()
    for row in rows:
        Path(f"images/{row['photo_id']}.jpg").write_bytes(picture(row))
    collect().import_files(write_rows("a.jsonl", [row | {"latitude": None, "longitude": None} for row in rows]))
    collect().import_images("images")
    result = collect(similarity={"source": "off"}).evaluate_flickr(methods=["ith", "pixels"]).protocols["batches"]
    assert [each.figures["precision@1"]["value"] for each in result.tasks["untagged"].values()] == [0, 1]
    assert "the task place" in result.notes[-1]


@pytest.mark.parametrize("asked", [{"protocols": "batch"}, {"methods": "best"}, {"preset": "journal"}])
def test_unknown_names_are_refused(visited, asked):
    with pytest.raises(SettingsError, match="Use one of"):
        visited.evaluate_flickr(**asked)
