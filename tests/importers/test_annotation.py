from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipeline.config import FileSettings
from pipeline.errors import InputError
from pipeline.importers.annotation.images import find_images
from pipeline.importers.annotation.inria import read_vectors
from pipeline.importers.annotation.layouts import read_features, read_set
from tests.annotation_sets import CODES, write_inria, write_samples
from tests.importers.reading import workbook

LABELS = {"a/1.jpg": ["polar bear", "snow"], "a/2.jpg": [], "007": ["snow"]}
VOCABULARY = ["snow", "unused", "polar bear"]


def read(source):
    return read_set(Path(source), FileSettings())


def lists(labelled):
    rows = zip(labelled.images, labelled.labels.toarray(), strict=True)
    return {image: sorted(labelled.vocabulary[column] for column in np.flatnonzero(row)) for image, row in rows}


@pytest.mark.parametrize("write", [write_inria, write_samples])
def test_a_benchmark_keeps_its_vocabulary_and_split(write, tmp_path):
    labelled = read(write(tmp_path / "set", LABELS, VOCABULARY, train=2))
    assert (lists(labelled), labelled.vocabulary) == (LABELS, VOCABULARY)
    assert labelled.is_train.tolist() == [True, True, False]


@pytest.mark.parametrize("suffix", CODES)
def test_feature_files_of_every_type(suffix, tmp_path):
    rows = [[1, 60000], [0, 2], [3, 4]]
    write_inria(tmp_path, LABELS, VOCABULARY, 2, {f"Hue{suffix}": rows})
    assert read_features(tmp_path, "Hue").tolist() == rows
    for name in ("Gist", "annot"):
        with pytest.raises(InputError, match=r"Use one of the features Hue\."):
            read_features(tmp_path, name)


@pytest.mark.parametrize(
    ("write", "name", "damage", "message"),
    [
        (write_inria, "set_train_annot.hvecs", lambda content: content[:-1], "cut short"),
        (write_inria, "set_train_annot.hvecs", lambda content: b"", "cut short"),
        (write_inria, "set_train_annot.hvecs", lambda content: content[:8], "has 1 rows, and its list 2"),
        (write_inria, "set_dictionary.txt", lambda content: content + b"more", "has 4 words"),
        (write_inria, "set_test_list.txt", lambda content: b"a/1.jpg", "stands twice"),
        (write_inria, "set_test_list.txt", None, "set_test_list.txt cannot be read: No such file"),
        (write_samples, "test.json", lambda content: content[:-3], "Invalid JSON"),
        (write_samples, "test.json", lambda content: content.replace(b"image_name", b"x"), "at samples.0.image_name"),
        (write_samples, "test.json", lambda content: content.replace(b"snow", b"ice"), "lacks the label 'ice'"),
        (write_samples, "test.json", lambda content: content.replace(b"007", b"a/1.jpg"), "stands twice"),
    ],
)
def test_a_damaged_benchmark_is_refused(write, name, damage, message, tmp_path):
    path = write(tmp_path, LABELS, VOCABULARY, train=2) / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    with pytest.raises(InputError, match=message):
        read(tmp_path)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels.csv", 'image,labels\na/1.jpg,"Polar bear, snow"\na/2.jpg,\n007,snow\n'),
        ("x.CSV", "\ufeffMine;;\r\n\r\nID;File name;Tags\r\n1;a\\1.jpg;polar bear|snow\r\n2;a/2.jpg;\r\n3;007;snow"),
        ("long.tsv", "image\tlabel\na/1.jpg\tpolar bear\na/2.jpg\t\n./a/1.jpg\tsnow\n007\tsnow\n"),
        ("printed.csv", "path,tags\na/1.jpg,\"['polar bear', 'snow']\"\na/2.jpg,[]\n007,['snow']\n"),
        (
            "labels.jsonl",
            '{"image": "a/1.jpg", "labels": ["polar\xa0bear", " snow "]}\n{"image": "a/2.jpg"}\n\n'
            '{"image": "007", "labels": "snow"}',
        ),
    ],
)
def test_a_table_as_people_save_it(name, text, tmp_path):
    Path(name).write_text(text, encoding="utf-8", newline="")
    labelled = read(tmp_path)
    assert (lists(labelled), labelled.is_train) == (LABELS, None)


def test_a_spreadsheet_of_labels(tmp_path):
    rows = [["Mine"], ["File name", "Labels"], *([image, ";".join(labels)] for image, labels in LABELS.items())]
    Path("labels.xlsx").write_bytes(workbook(rows))
    assert lists(read(tmp_path)) == LABELS


def test_an_object_is_no_label():
    Path("labels.jsonl").write_text('{"image": "1.jpg", "labels": ["sky"]}\n\n{"image": "2.jpg", "labels": {"a": 1}}')
    with pytest.raises(InputError, match="row 3: 'labels' is not text"):
        read("labels.jsonl")


def test_a_parquet_table_with_a_split():
    columns = {"image": list(LABELS), "labels": [["snow", " polar bear"], None, ["snow", None]]}
    pq.write_table(pa.table(columns | {"split": ["Train", "train", "test"]}), "mine.parquet")
    labelled = read("mine.parquet")
    assert (lists(labelled), labelled.is_train.tolist()) == (LABELS, [True, True, False])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,sky,sea\n1.jpg,1,0", "has 'image', 'sky', 'sea'. Name one column"),
        ("image,labels\n1.jpg,sky\n2.jpg,sky,sea\n3.jpg,sea", "row 3: the row has 3 cells"),
        ("image,labels\n1.jpg,sky\n,sea", "row 3: the image's name is empty"),
        ("image,labels\n1.jpg,['sky'", "row 2: the list of labels is broken"),
        ("image,tags,Tags\n1.jpg,a,b", "more than one labels column"),
        ("", "is empty"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(text, message):
    Path("labels.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read("labels.csv")


def files(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.mark.parametrize(
    ("name", "file", "is_flattened"),
    [
        pytest.param("1000/1001", "1000/1001.jpeg", True, id="Corel5K"),
        pytest.param("97/15097", "ESP-ImageSet/images/15097.jpg", True, id="ESP Game"),
        pytest.param("00/26", "iaprtc12/images/00/26.jpg", True, id="IAPR TC-12"),
        pytest.param("26.jpg", "images/00/26.jpg", False, id="JSON"),
        pytest.param("caf\u00e9.v2", "cafe\u0301.v2.PNG", False, id="from a Mac"),
    ],
)
def test_images_are_found_where_each_archive_has_them(name, file, is_flattened, tmp_path):
    files(tmp_path, file, "labels/15097.txt")
    assert find_images(tmp_path, [name], is_flattened) == ({name: tmp_path / file}, {})


def test_no_name_leads_outside_the_folder_or_to_another_image(tmp_path):
    folder = tmp_path / "set"
    files(tmp_path, "outer.jpg", "set/1.jpg", "set/cats/1.jpg", "set/cats/2.jpg", "set/dogs/2.jpg", "set/dogs/3.jpg")
    (folder / "link.jpg").symlink_to(tmp_path / "outer.jpg")
    (folder / "up").symlink_to(tmp_path)
    outside = ["../outer.jpg", "cats/../../outer.jpg", "..\\outer.jpg", str(tmp_path / "outer.jpg"), "link.jpg"]
    inside = {"1.jpg": folder / "1.jpg", str(folder / "cats/2.jpg"): folder / "cats/2.jpg"}
    paths, problems = find_images(folder, [*outside, *inside, "up/outer.jpg", "cats/3.jpg", "2.jpg", "1"], False)
    assert paths == inside
    assert problems == dict.fromkeys(outside, "It leads outside the folder.") | {
        "up/outer.jpg": "There is no such file.",
        "cats/3.jpg": "There is no such file.",
        "2.jpg": "2 files have this name.",
        "1": "It is the same file as 1.jpg.",
    }


@pytest.mark.real_data
def test_the_real_benchmarks(real_data):
    root = real_data / "data/annotation"
    sets = [read(root / "labels-json" / name) for name in ("Corel-5k", "ESP-Game", "IAPR-TC-12")]
    assert [(*each.labels.shape, each.is_train.sum()) for each in sets] == [
        (4999, 260, 4500),
        (20770, 268, 18689),
        (19627, 291, 17665),
    ]
    inria = read(root / "corel5k")
    paths = [find_images(root / "corel5k", each.images, each is inria)[0] for each in (inria, sets[0])]
    assert list(paths[0].values()) == list(paths[1].values())
    assert (inria.labels != sets[0].labels).nnz == 0
    assert np.count_nonzero(inria.labels.sum(axis=1)) == 4992
    assert read_vectors(root / "corel5k/corel5k_test_DenseSift.hvecs", 499).shape == (499, 1000)
