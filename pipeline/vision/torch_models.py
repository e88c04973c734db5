"""Backbones as transformers runs them: for float32 and for a GPU. Its tokenizers serve the converted ones too."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from pipeline.errors import SettingsError
from pipeline.vision.checkpoints import Checkpoint

IMAGE_CLASSES = {"resnet": "ResNetModel", "dinov2": "Dinov2Model", "siglip": "SiglipVisionModel"}


@cache
def has_gpu() -> bool:
    import torch

    return torch.cuda.is_available()


@cache
def image_model(model: Checkpoint, precision: str) -> Callable[[np.ndarray], np.ndarray]:
    import torch

    network = _opened(model, IMAGE_CLASSES[model.kind])
    mean, spread = (torch.tensor(model.config[name], device=network.device) for name in ("image_mean", "image_std"))

    def forward(batch: Any) -> Any:
        pixels = ((batch.to(network.device) / 255 - mean) / spread).permute(0, 3, 1, 2)
        if model.kind == "dinov2":
            tokens = network(pixels).last_hidden_state
            return torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1)
        options = {"interpolate_pos_encoding": batch.shape[1] != model.side} if model.kind == "siglip" else {}
        return network(pixels, **options).pooler_output.flatten(1)

    def describe(images: np.ndarray) -> np.ndarray:
        # On a CPU, batches gain little and would let an image's company decide its last digits.
        batches = torch.from_numpy(images).split(len(images) if has_gpu() else 1)
        with torch.inference_mode(), torch.autocast(network.device.type, enabled=has_gpu() and precision == "fast"):
            return torch.cat([forward(batch) for batch in batches]).float().cpu().numpy()

    return describe


@cache
def text_model(model: Checkpoint) -> Callable[[np.ndarray], np.ndarray]:
    import torch

    network = _opened(model, "SiglipTextModel")

    def describe(token_ids: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            return network(torch.from_numpy(token_ids).to(network.device)).pooler_output.cpu().numpy()

    return describe


@cache
def tokeniser(model: Checkpoint) -> Callable[[list[str]], np.ndarray]:
    from transformers import AutoTokenizer

    try:
        tokenizer = AutoTokenizer.from_pretrained(model.folder, trust_remote_code=False)
    except (OSError, ValueError, TypeError):
        raise SettingsError(
            f"The backbone in {model.folder} has no tokenizer. Copy the model's whole folder."
        ) from None
    # The model reads its last position, so it must get as much padding as it was trained with.
    padding = {"padding": "max_length", "max_length": model.config["max_position_embeddings"], "truncation": True}
    return lambda texts: tokenizer([text.lower() for text in texts], return_tensors="np", **padding).input_ids


def _opened(model: Checkpoint, class_name: str) -> Any:
    import torch
    import transformers

    network, report = getattr(transformers, class_name).from_pretrained(
        model.folder, dtype=torch.float32, use_safetensors=True, output_loading_info=True
    )
    # transformers would fill them with random numbers.
    if report["missing_keys"]:
        raise model.incomplete
    return network.to("cuda" if has_gpu() else "cpu")
