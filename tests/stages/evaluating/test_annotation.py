import json
import statistics
from pathlib import Path

import numpy as np
import pytest
from distributed import Client
from PIL import Image

from pipeline.annotation.registry import ANNOTATORS
from pipeline.errors import InputError, SettingsError
from pipeline.stages.evaluating.annotation import AnnotationEvaluation
from pipeline.store.store import Store
from tests.annotation_sets import write_inria
from tests.cli.test_commands import output, tagatlas

KINDS = 3
VOCABULARY = [f"{word}{kind}" for kind in range(KINDS) for word in "abcde"]


def labels_of(number):
    """Five, so a method that tells the kinds apart is always right."""
    return VOCABULARY[number % KINDS * 5 :][:5]


@pytest.fixture
def benchmark(tmp_path):
    features = np.eye(KINDS, 8)[np.arange(150) % KINDS] + np.random.default_rng(0).random((150, 8)) / 10
    features[0] = 0
    labels = {f"00/{number}": labels_of(number) for number in range(149)} | {"00/bare": []}
    return write_inria(tmp_path / "set", labels, VOCABULARY, 30, {"Gist.fvec": features.tolist()})


def test_own_images_with_some_missing_or_broken(collect, tmp_path):
    random, (rows, columns) = np.random.default_rng(0), np.indices((48, 48))
    (tmp_path / "mine/images").mkdir(parents=True)
    for number in range(36):
        stripes = [rows, columns, rows + columns][number % KINDS] // 4 % 2 * 200 + random.integers(50, size=(48, 48))
        Image.fromarray(stripes.astype(np.uint8)).save(f"mine/images/{number}.png")
    Path("mine/images/36.png").write_text("no image")
    lines = [f"{number}.png,{' '.join(labels_of(number))},{'train' if number < 18 else 'test'}" for number in range(38)]
    Path("table.csv").write_text("\n".join(["image,labels,split", *lines, "bare.png,,test"]))
    collection = collect(vision={"backbone": "gist"})

    first = collection.evaluate_annotation("mine", labels="table.csv", split="standard")
    assert (first.images, first.labelled, first.without_labels, first.embedded) == (36, 18, 1, 36)
    assert first.problems.keys() == {"36.png", "37.png"}
    assert {name: method.f1 for name, method in first.methods.items()} == {"central-attention": 100, "pixels": 100}
    store = Store(collection.settings.store)
    assert store.files.names(f"features/{first.model}") == ["centre", "whole"]

    second = collection.evaluate_annotation("mine", labels="table.csv", methods="svm")
    assert (second.embedded, second.labelled, second.problems) == (0, 4, first.problems)
    assert store.evaluations.of("annotation", AnnotationEvaluation) == [second, first]
    assert second.settings["vision"]["backbone"] == "gist"
    f1 = [split.f1 for split in second.methods["svm"].splits]
    assert len(f1) == 3
    assert second.methods["svm"].f1 == pytest.approx(statistics.mean(f1))
    assert second.methods["svm"].spread.f1 == pytest.approx(statistics.stdev(f1))


def test_all_methods_on_feature_files_which_are_sent_once(collect, benchmark, monkeypatch):
    sent, scatter = [], Client.scatter
    monkeypatch.setattr(Client, "scatter", lambda *data, **options: sent.append(data) or scatter(*data, **options))
    result = collect().evaluate_annotation(benchmark, features="Gist", all_methods=True, split="standard")
    assert len(sent) == 1
    assert (result.images, list(result.problems)) == (148, ["00/0"])
    left_out = ANNOTATORS.keys() - result.methods.keys()
    assert left_out == {"central-attention", "multi-view"}
    assert all(name in " ".join(result.notes) for name in left_out)
    twice_chance = 2 * 100 / KINDS
    assert [name for name, method in result.methods.items() if method.f1 < twice_chance] == []


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"features": "Gist", "methods": "central-attention"}, SettingsError, "Leave out --features"),
        ({"features": "Gist", "backbone": "gist"}, SettingsError, "only one of them"),
        ({"methods": "best"}, SettingsError, "no annotation method 'best'"),
        ({"split": "half"}, SettingsError, "'10/90' or 'standard'"),
        ({"backbone": "gist"}, InputError, "None of the images .* or use --features"),
        ({"labels": "few.csv"}, InputError, "Of 1 usable images"),
        ({"labels": "few.csv", "split": "standard"}, InputError, "no standard split"),
        ({"labels": "absent.csv"}, InputError, "absent.csv cannot be read: No such"),
    ],
)
def test_a_refusal_leaves_no_store(collect, benchmark, options, error, message):
    Path("few.csv").write_text("image,labels\n1.jpg,sky")
    with pytest.raises(error, match=message):
        collect().evaluate_annotation(benchmark, **options)
    assert not Path("store").exists()


def test_the_command_takes_its_set_from_the_settings(benchmark, scheduler):
    command = ("evaluate", "annotation", "--skip-if-unset", "--method", "whole-graph", "--scheduler", scheduler)
    assert tagatlas(*command).status == 99
    Path("tagatlas.toml").write_text('evaluation = { folder = "set", features = "Gist" }')
    printed = output(*command)
    stored = json.loads(Path("tagatlas-store", printed.split()[-1]).read_text())["methods"]["whole-graph"]
    assert [stored[figure] for figure in ("precision", "recall", "f1", "n_plus")] == [100, 100, 100, 15]
    assert "whole-graph         100.0 ± 0.0" in printed
    assert "00/0: Its features are all zero." in printed
