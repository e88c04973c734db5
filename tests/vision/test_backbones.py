"""Needs the extra `vision`. Small random models check the arithmetic, and published ones the whole."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

from pipeline.config import VisionSettings
from pipeline.errors import InputError, SettingsError
from pipeline.vision.checkpoints import checkpoint
from pipeline.vision.features import EXTRA, embed_images, embed_names, model_key, reads_text, resolved
from pipeline.vision.views import cut, square
from tests.vision.pictures import blotches, encoded

pytestmark = pytest.mark.skipif(not all(map(find_spec, EXTRA)), reason="needs the extra `vision`")

PICTURES = [encoded(blotches(seed)) for seed in range(3)]
TOWER = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
STAGES = {"embedding_size": 8, "hidden_sizes": [32, 64], "depths": [2, 1]}
SMALL = {
    "resnet": ("ResNetForImageClassification", STAGES),
    "early-stride": ("ResNetModel", STAGES | {"downsample_in_bottleneck": True, "downsample_in_first_stage": True}),
    "dinov2": ("Dinov2Model", TOWER | {"image_size": 518, "patch_size": 14}),
    "siglip": ("SiglipModel", {"vision_config": TOWER | {"image_size": 96}, "text_config": TOWER}),
    "basic": ("ResNetModel", STAGES | {"layer_type": "basic"}),
    "swiglu": ("Dinov2Model", TOWER | {"use_swiglu_ffn": True}),
}
CONVERTED = list(SMALL)[:4]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    import torch
    import transformers

    torch.manual_seed(0)
    root = tmp_path_factory.mktemp("models")
    for name, (class_name, config) in SMALL.items():
        kind = getattr(transformers, class_name)
        model = kind(kind.config_class(**config))
        # Biases start at zero and gains at one, which would hide their being left out.
        for values in model.state_dict().values():
            if values.is_floating_point():
                values += 0.05 * torch.randn_like(values)
        model.save_pretrained(root / name)
    return root


def embedded(backbone, contents=PICTURES, precision="fast", view="whole"):
    settings = VisionSettings(backbone=str(backbone), precision=precision)
    return embed_images(contents, settings, [view])[0][view].astype(float)


def agreement(backbone, contents=PICTURES, view="whole"):
    fast, exact = (embedded(backbone, contents, precision, view) for precision in ("fast", "float32"))
    return (fast * exact).sum(axis=1)


@pytest.mark.parametrize("name", CONVERTED)
def test_the_graph_before_rounding_is_transformers_model(folders, name):
    from pipeline.vision import torch_models
    from pipeline.vision.int8.graph import PIXELS, Graph
    from pipeline.vision.int8.running import WRITERS, session

    model = checkpoint(str(folders / name))
    graph = Graph(model)
    ours = session(graph.serialised(WRITERS[model.kind](graph)))
    for view in ("whole", "centre"):
        batch = np.array([cut(square(blotches(0), model.side), view)])
        theirs = torch_models.image_model(model, "float32")(batch)[0]
        assert ours.run(None, {PIXELS: batch})[0].ravel() == pytest.approx(theirs, abs=2e-4)


def test_the_text_graph_before_rounding_is_transformers_model(folders):
    from pipeline.vision import torch_models
    from pipeline.vision.int8.graph import TOKEN_IDS, Graph
    from pipeline.vision.int8.running import WRITERS, session

    model, ids = checkpoint(str(folders / "siglip")).text, np.random.default_rng(0).integers(32_000, size=(1, 64))
    graph = Graph(model)
    ours = session(graph.serialised(WRITERS[model.kind](graph))).run(None, {TOKEN_IDS: ids})[0]
    assert ours.ravel() == pytest.approx(torch_models.text_model(model)(ids)[0], abs=2e-4)


@pytest.mark.parametrize("name", SMALL)
def test_fast_vectors_are_near_the_exact_ones(folders, name, model_cache):
    for view in ("whole", "top-right"):
        assert agreement(folders / name, view=view) == pytest.approx([1] * 3, abs=0.005)
    assert any(model_cache.glob("models/*.onnx")) == (name in CONVERTED)


@pytest.mark.parametrize("precision", ["fast", "float32"])
@pytest.mark.parametrize("name", ["resnet", "siglip"])
def test_a_vector_does_not_depend_on_its_batch(folders, name, precision):
    together = embedded(folders / name, [b"junk", *PICTURES], precision)
    assert np.array_equal(together[2:3], embedded(folders / name, PICTURES[1:2], precision))


def test_the_key_follows_weights_colours_and_precision_but_not_the_place(folders, tmp_path):
    copy = shutil.copytree(folders / "resnet", tmp_path / "copy")
    settings = VisionSettings(backbone="copy")
    assert resolved(settings).backbone == str(copy.resolve())
    keys = [model_key(settings), model_key(settings.model_copy(update={"precision": "float32"}))]
    assert keys[0] == model_key(VisionSettings(backbone=str(folders / "resnet")))
    (copy / "preprocessor_config.json").write_text('{"image_mean": [0, 0, 0]}')
    keys.append(model_key(settings))
    (copy / "model.safetensors").write_bytes((copy / "model.safetensors").read_bytes()[:-4] + b"\1\2\3\4")
    assert len({*keys, model_key(settings)}) == 4
    assert not reads_text(settings)


@pytest.mark.parametrize(
    ("file", "content"),
    [("config.json", "{"), ("config.json", "[]"), ("config.json", '{"model_type": "bert"}'), ("model.safetensors", "")],
)
def test_a_folder_that_holds_no_backbone_is_refused(folders, tmp_path, file, content):
    (shutil.copytree(folders / "resnet", tmp_path / "copy") / file).write_text(content)
    with pytest.raises(SettingsError, match="is not a ResNet, DINOv2 or SigLIP"):
        model_key(VisionSettings(backbone="copy"))


@pytest.mark.parametrize("precision", ["fast", "float32"])
def test_missing_weights_are_not_made_up(folders, tmp_path, precision):
    from safetensors.numpy import load_file, save_file

    path = shutil.copytree(folders / "dinov2", tmp_path / "copy") / "model.safetensors"
    save_file({key: value for key, value in load_file(path).items() if key != "layernorm.bias"}, path)
    with pytest.raises(SettingsError, match="lacks some of its weights"):
        embedded("copy", precision=precision)


def test_a_missing_folder_or_tokenizer_is_named(folders, tmp_path):
    with pytest.raises(InputError, match="is not a folder"):
        model_key(VisionSettings(backbone=str(tmp_path / "nowhere")))
    with pytest.raises(SettingsError, match="no tokenizer"):
        embed_names(["sky"], VisionSettings(backbone=str(folders / "siglip")))


@pytest.fixture(scope="module")
def photos():
    """A pagoda and a flower. Calibration saw parts of them, so these are whole and mirrored."""
    return [encoded(Image.fromarray(photo[:, ::-1]), "JPEG") for photo in load_sample_images().images]


def test_the_published_resnet_survives_rounding(photos):
    assert agreement("resnet50", photos).min() > 0.97


def test_the_default_backbone_names_what_it_sees_and_prints_nothing(photos, tmp_path):
    for number, photo in enumerate(photos):
        (tmp_path / f"{number}.jpg").write_bytes(photo)
    code = """
import numpy as np
from pipeline.vision.features import VisionSettings, embed_images, embed_names
photos = [open(f"{number}.jpg", "rb").read() for number in (0, 1)]
names, both = ["car", "pagoda", "flower", "{} 猫 " * 99], [VisionSettings(precision=p) for p in ("fast", "float32")]
np.savez("out", *(np.r_[embed_images(photos, each, ["whole"])[0]["whole"], embed_names(names, each)] for each in both))
"""
    from huggingface_hub.constants import HF_HOME

    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "HF_HOME": HF_HOME}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    fast, exact = (rows.astype(float) for rows in np.load("out.npz").values())
    assert (fast * exact).sum(axis=1).min() > 0.99
    assert (fast[:2] @ fast[2:].T).argmax(axis=1).tolist() == [1, 2]
