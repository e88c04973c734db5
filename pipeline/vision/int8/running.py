"""Converts a backbone once for each user, and runs it."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np
from PIL import Image

from pipeline.vision.caching import made_once
from pipeline.vision.checkpoints import TEXT_KIND, Checkpoint
from pipeline.vision.int8 import resnet, vit
from pipeline.vision.int8.graph import Graph, Range
from pipeline.vision.torch_models import tokeniser
from pipeline.vision.views import square

WRITERS = {
    "resnet": resnet.write,
    "dinov2": vit.write_dinov2,
    "siglip": vit.write_siglip,
    TEXT_KIND: vit.write_siglip_text,
}
# The others find their scales as they run, and need only a rough idea of each channel.
CALIBRATION_IMAGES = {"resnet": 36, "dinov2": 12, "siglip": 12}
CALIBRATION_NAMES = ("dog", "goldengatebridge", "old red barn", "2019", "münchen", "sunset")
FATAL_ONLY = 4
# What the writers take for granted.
VARIANTS: dict[str, dict[str, Any]] = {
    "resnet": {"layer_type": "bottleneck", "hidden_act": "relu"},
    "dinov2": {"use_swiglu_ffn": False, "qkv_bias": True, "hidden_act": "gelu"},
    "siglip": {"hidden_act": "gelu_pytorch_tanh"},
    TEXT_KIND: {"hidden_act": "gelu_pytorch_tanh"},
}
# An ONNX graph holds 2 GB, and calibration needs one in float32.
MOST_WEIGHTS = 450e6


def can_convert(model: Checkpoint) -> bool:
    config = model.config
    if model.kind == "resnet":
        fits = config.get("embedding_size", 64) != config["hidden_sizes"][0]
    else:
        words = config["vocab_size"] if model.kind == TEXT_KIND else 0
        fits = (12 * config["num_hidden_layers"] * config["hidden_size"] + words) * config["hidden_size"] < MOST_WEIGHTS
    return fits and all(config.get(name, usual) == usual for name, usual in VARIANTS[model.kind].items())


@cache
def converted_model(model: Checkpoint, key: str) -> Callable[[np.ndarray], np.ndarray]:
    opened = session(made_once(f"{key}.onnx", lambda: converted(model)))
    # One at a time, since inputs in a batch would share their scales.
    return lambda batch: np.stack([_outputs(opened, one)[0].ravel() for one in batch])


def converted(model: Checkpoint) -> bytes:
    graph = Graph(model, _ranges(model))
    return graph.serialised(WRITERS[model.kind](graph))


def session(graph: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, FATAL_ONLY
    # Without VNNI, x86 adds pairs of signed products in 16 bits, which overflow. This makes weights unsigned there.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _outputs(opened: Any, one: np.ndarray) -> list[np.ndarray]:
    return opened.run(None, {opened.get_inputs()[0].name: one[None]})


def _ranges(model: Checkpoint) -> dict[str, Range]:
    graph = Graph(model)
    written = graph.serialised(WRITERS[model.kind](graph))
    seen: dict[str, list[Range]] = {name: [] for name in graph.watched}
    # It holds a copy of the weights, and the session makes two more.
    del graph
    exact = session(written)
    for one in _calibration_inputs(model):
        for name, value in zip(seen, _outputs(exact, one)[1:], strict=True):
            rows = value.reshape(-1, value.shape[-1])
            seen[name].append(Range(rows.min(axis=0), rows.max(axis=0), rows.mean(axis=0)))
    stacked = {name: np.stack(ranges, axis=1) for name, ranges in seen.items()}
    return {name: Range(low.min(0), high.max(0), mean.mean(0)) for name, (low, high, mean) in stacked.items()}


def _calibration_inputs(model: Checkpoint) -> Iterable[np.ndarray]:
    if model.kind == TEXT_KIND:
        return tokeniser(model)([start + name for name in CALIBRATION_NAMES for start in ("", "a photo of ")])
    return _calibration_images(CALIBRATION_IMAGES[model.kind], model.side)


def _calibration_images(count: int, side: int) -> Iterator[np.ndarray]:
    """Recoloured parts of scikit-learn's two photos. The user's own would make vectors depend on which came first."""
    from sklearn.datasets import load_sample_images

    photos, random = load_sample_images().images, np.random.RandomState(0)
    for number in range(count):
        photo = photos[number % 2]
        size = random.randint(100, len(photo))
        top, left = (random.randint(length - size) for length in photo.shape[:2])
        part = photo[top : top + size, left : left + size, random.permutation(3) if number > 3 else slice(None)]
        yield square(Image.fromarray(part), side // 2 if number % 3 == 2 else side)
