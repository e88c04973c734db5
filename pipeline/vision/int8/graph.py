"""Writes an ONNX graph from a checkpoint's weights."""

from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

from pipeline.vision.checkpoints import TEXT_KIND, WEIGHTS, Checkpoint

RUNTIME = "com.microsoft"
PIXELS, TOKEN_IDS = "pixels", "token_ids"


class Range(NamedTuple):
    """Of each channel of a value, over the calibration inputs."""

    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray


class Graph:
    """A model is written twice. Without `ranges` it is in float32, and puts out the values that are `watched`."""

    def __init__(self, model: Checkpoint, ranges: dict[str, Range] | None = None) -> None:
        self.config, self.side, self.ranges = model.config, model.side, ranges or {}
        self.watched: dict[str, str] = {}
        self._model = model
        if model.kind == TEXT_KIND:
            given = helper.make_tensor_value_info(TOKEN_IDS, TensorProto.INT64, [1, "tokens"])
        else:
            given = helper.make_tensor_value_info(PIXELS, TensorProto.UINT8, [1, "side", "side", 3])
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(RUNTIME, 1)]
        self._onnx = helper.make_model(
            helper.make_graph([], "backbone", [given], []), opset_imports=versions, ir_version=8
        )
        self._nodes, self._constants = self._onnx.graph.node, self._onnx.graph.initializer
        # A model with a classifier on top has the backbone's weights under a prefix.
        files = [safe_open(path, "pt") for path in model.folder.glob(WEIGHTS)]
        self._weights = {key.removeprefix(f"{model.kind}."): (file, key) for file in files for key in file.keys()}  # noqa: SIM118

    def has(self, name: str) -> bool:
        return name in self._weights

    def weight(self, name: str) -> np.ndarray:
        if not self.has(name):
            raise self._model.incomplete
        file, key = self._weights[name]
        return file.get_tensor(key).float().numpy()

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """An input is a value's name or a constant. Returns the name of the result."""
        names, output = [self._named(value) for value in inputs], f"{kind}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def normalised_pixels(self) -> str:
        """(1, 3, side, side), from the input of (1, side, side, 3) bytes."""
        mean, spread = (255 * np.reshape(self.config[name], (-1, 1, 1)) for name in ("image_mean", "image_std"))
        planes = self.op("Cast", self.op("Transpose", PIXELS, perm=[0, 3, 1, 2]), to=TensorProto.FLOAT)
        return self.op("Mul", self.op("Sub", planes, mean), 1 / spread)

    def serialised(self, vector: str) -> bytes:
        names = [vector, *(self.op("Identity", value) for value in self.watched.values())]
        self._onnx.graph.output.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names)
        return self._onnx.SerializeToString()

    def _named(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array, name = np.asarray(value), f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array.astype("f") if array.dtype.kind == "f" else array, name))
        return name


def rounded(weights: np.ndarray, bias: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(outputs, inputs, ...) weights as bytes, each output's step, and a bias that undoes the rounding at `mean`."""
    rows = weights.reshape(*weights.shape[:2], -1)
    steps = np.abs(rows).max(axis=(1, 2), keepdims=True).clip(1e-7) / 127
    levels = np.rint(rows / steps)
    return levels.astype(np.int8).reshape(weights.shape), steps.ravel(), bias + (rows - levels * steps).sum(2) @ mean
