"""DINOv2 and SigLIP. Their linear layers multiply bytes, on scales found for each input; the rest is float32."""

import cv2
import numpy as np

from pipeline.vision.int8.graph import RUNTIME, TOKEN_IDS, Graph, rounded

# GELU is never lower.
GELU_FLOOR = -0.17

Layer = tuple[np.ndarray, np.ndarray]
"""(outputs, inputs) weights and a bias."""


def write_dinov2(graph: Graph) -> str:
    positions = graph.weight("embeddings.position_embeddings")[0]
    tokens = _patches(graph, "embeddings.patch_embeddings.projection", positions[1:])
    tokens = graph.op("Concat", graph.weight("embeddings.cls_token") + positions[0], tokens, axis=1)
    for number in range(graph.config["num_hidden_layers"]):
        name = f"encoder.layer.{number}"
        gains = [graph.weight(f"{name}.layer_scale{half}.lambda1") for half in (1, 2)]
        heads = [_layer(graph, f"{name}.attention.attention.{part}") for part in ("query", "key", "value")]
        tokens = _attend(
            graph, tokens, f"{name}.norm1", heads, _layer(graph, f"{name}.attention.output.dense", gains[0])
        )
        layers = _layer(graph, f"{name}.mlp.fc1"), _layer(graph, f"{name}.mlp.fc2", gains[1])
        tokens = _feed(graph, tokens, f"{name}.norm2", *layers, "Gelu")
    tokens = _norm(graph, tokens, *_layer(graph, "layernorm"))
    patches = graph.op("ReduceMean", graph.op("Slice", tokens, [1], [2**31], [1]), axes=[1])
    return graph.op("Concat", graph.op("Slice", tokens, [0], [1], [1]), patches, axis=2)


def write_siglip(graph: Graph) -> str:
    positions = graph.weight("vision_model.embeddings.position_embedding.weight")
    tokens = _patches(graph, "vision_model.embeddings.patch_embedding", positions)
    tokens = _siglip_layers(graph, tokens, "vision_model")
    return _pooled(graph, _norm(graph, tokens, *_layer(graph, "vision_model.post_layernorm")), "vision_model.head")


def write_siglip_text(graph: Graph) -> str:
    words, positions = (
        graph.weight(f"text_model.embeddings.{part}_embedding.weight") for part in ("token", "position")
    )
    tokens = _siglip_layers(graph, graph.op("Add", graph.op("Gather", words, TOKEN_IDS), positions), "text_model")
    last = _norm(graph, graph.op("Slice", tokens, [-1], [2**31], [1]), *_layer(graph, "text_model.final_layer_norm"))
    return _exact(graph, last, *_layer(graph, "text_model.head"))


def _siglip_layers(graph: Graph, tokens: str, tower: str) -> str:
    for number in range(graph.config["num_hidden_layers"]):
        name = f"{tower}.encoder.layers.{number}"
        *heads, output = (_layer(graph, f"{name}.self_attn.{part}_proj") for part in ("q", "k", "v", "out"))
        tokens = _attend(graph, tokens, f"{name}.layer_norm1", heads, output)
        layers = _layer(graph, f"{name}.mlp.fc1"), _layer(graph, f"{name}.mlp.fc2")
        tokens = _feed(graph, tokens, f"{name}.layer_norm2", *layers, "FastGelu")
    return tokens


def _pooled(graph: Graph, tokens: str, name: str) -> str:
    """SigLIP's one query is a constant, so tokens are mixed first and projected after, which costs almost nothing."""
    heads, width = graph.config["num_attention_heads"], graph.config["hidden_size"]
    queries, keys, values = graph.weight(f"{name}.attention.in_proj_weight").reshape(3, heads, -1, width)
    query_bias, _, value_bias = graph.weight(f"{name}.attention.in_proj_bias").reshape(3, heads, 1, -1)
    query = (queries @ graph.weight(f"{name}.probe").ravel())[:, None] + query_bias
    scores = graph.op("MatMul", tokens, (query @ keys)[:, 0].T / np.sqrt(width / heads))
    mixed = graph.op("MatMul", graph.op("Softmax", graph.op("Transpose", scores, perm=[2, 0, 1]), axis=2), tokens)
    vector = graph.op("Reshape", graph.op("Add", graph.op("MatMul", mixed, values.mT), value_bias), [1, 1, -1])
    vector = _exact(graph, vector, *_layer(graph, f"{name}.attention.out_proj"))
    hidden = _exact(graph, _norm(graph, vector, *_layer(graph, f"{name}.layernorm")), *_layer(graph, f"{name}.mlp.fc1"))
    hidden = graph.op("FastGelu", hidden, domain=RUNTIME)
    return graph.op("Add", vector, _exact(graph, hidden, *_layer(graph, f"{name}.mlp.fc2")))


def _patches(graph: Graph, name: str, positions: np.ndarray) -> str:
    weights, bias = _layer(graph, name)
    patch, width, trained = weights.shape[-1], len(bias), round(len(positions) ** 0.5)
    planes = graph.op("Conv", graph.normalised_pixels(), weights, bias, strides=[patch] * 2)
    tokens = graph.op("Transpose", graph.op("Reshape", planes, [1, width, -1]), perm=[0, 2, 1])
    # One table serves whole images and crops: the positions for n patches are its rows n to 2n.
    table = np.zeros((2 * (graph.side // patch) ** 2, width))
    for grid in (graph.side // patch, graph.side // 2 // patch):
        maps = positions.T.reshape(width, trained, trained)
        resized = np.array([cv2.resize(each, (grid, grid), interpolation=cv2.INTER_CUBIC) for each in maps])
        table[grid**2 : 2 * grid**2] = resized.reshape(width, -1).T
    count = graph.op("Shape", tokens, start=1, end=2)
    return graph.op("Add", tokens, graph.op("Slice", table, count, graph.op("Add", count, count)))


def _attend(graph: Graph, tokens: str, norm: str, heads: list[Layer], output: Layer) -> str:
    *scored, (weights, bias) = heads
    shift, gains = _evening(graph, f"{norm}.mixed", output[0])
    parts = _after_norm(graph, tokens, norm, [*scored, (weights / gains[:, None], (bias - shift) / gains)])
    mixed = graph.op("MultiHeadAttention", *parts, num_heads=graph.config["num_attention_heads"], domain=RUNTIME)
    return graph.op("Add", tokens, _linear(graph, mixed, f"{norm}.mixed", output, shift, gains))


def _feed(graph: Graph, tokens: str, norm: str, first: Layer, second: Layer, activation: str) -> str:
    hidden = graph.op(activation, *_after_norm(graph, tokens, norm, [first]), domain=RUNTIME)
    if not graph.ranges:
        graph.watched[f"{norm}.hidden"] = hidden
        return graph.op("Add", tokens, _exact(graph, hidden, *second))
    # A few tokens are hundreds of times the size of the others here, so each token has a scale of its own.
    levels, steps, bias = rounded(*second, graph.ranges[f"{norm}.hidden"].mean - GELU_FLOOR)
    raised = graph.op("Sub", hidden, GELU_FLOOR)
    scales = graph.op("Mul", graph.op("ReduceMax", raised, axes=[2]), 1 / 255)
    as_bytes = graph.op("QuantizeLinear", raised, graph.op("Reshape", scales, [-1]), axis=1)
    product = graph.op("MatMulIntegerToFloat", as_bytes, levels.T, 1.0, steps, domain=RUNTIME)
    change = graph.op("Add", graph.op("Mul", product, scales), bias + GELU_FLOOR * second[0].sum(axis=1))
    return graph.op("Add", tokens, change)


def _after_norm(graph: Graph, tokens: str, name: str, layers: list[Layer]) -> list[str]:
    shift, gains = _evening(graph, name, np.concatenate([weights for weights, _ in layers]))
    scale, offset = _layer(graph, name)
    normed = _norm(graph, tokens, scale / gains, (offset - shift) / gains)
    return [_linear(graph, normed, name, layer, shift, gains) for layer in layers]


def _evening(graph: Graph, name: str, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A shift and a gain for each input, which move part of a loud channel's range into the weights (SmoothQuant)."""
    if not graph.ranges:
        return np.zeros(weights.shape[1], np.float32), np.ones(weights.shape[1], np.float32)
    low, high, _ = graph.ranges[name]
    spans, sizes = high - low, np.linalg.norm(weights, axis=0)
    spans, sizes = (values.clip(values.mean() / 10 + 1e-9) for values in (spans, sizes))
    return (low + high) / 2, np.sqrt(spans) / np.sqrt(sizes)


def _linear(graph: Graph, evened: str, name: str, layer: Layer, shift: np.ndarray, gains: np.ndarray) -> str:
    """`evened` is (input - shift) / gains."""
    if not graph.ranges:
        graph.watched[name] = evened
        return _exact(graph, evened, *layer)
    weights, bias = layer
    levels, steps, bias = rounded(weights * gains, bias + weights @ shift, (graph.ranges[name].mean - shift) / gains)
    zeros = np.zeros(len(steps), np.int8)
    return graph.op("DynamicQuantizeMatMul", evened, levels.T, steps, zeros, bias, domain=RUNTIME)


def _exact(graph: Graph, value: str, weights: np.ndarray, bias: np.ndarray) -> str:
    return graph.op("Add", graph.op("MatMul", value, weights.T), bias)


def _norm(graph: Graph, tokens: str, scale: np.ndarray, offset: np.ndarray) -> str:
    return graph.op("LayerNormalization", tokens, scale, offset, epsilon=float(graph.config["layer_norm_eps"]))


def _layer(graph: Graph, name: str, gains: np.ndarray | None = None) -> Layer:
    weights, bias = graph.weight(f"{name}.weight"), graph.weight(f"{name}.bias")
    return (weights, bias) if gains is None else (weights * gains[:, None], bias * gains)
