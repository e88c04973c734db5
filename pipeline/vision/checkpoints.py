"""Finds a backbone's files, in a folder or on the model hub, and reads what kind of model they hold."""

import hashlib
import json
import os
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from pipeline.errors import InputError, SettingsError
from pipeline.vision.caching import made_once

# The libraries read these when they are imported, which is always after this module.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
os.environ.setdefault("HF_HUB_VERBOSITY", "error")
os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")

HUB_NAMES = {
    "resnet50": "microsoft/resnet-50",
    "dinov2": "facebook/dinov2-small",
    "siglip": "google/siglip-base-patch16-224",
}
KINDS = ("resnet", "dinov2", "siglip")
TEXT_KIND = "siglip-text"
WEIGHTS = "model*.safetensors"
# Data only: neither code nor pickles.
PATTERNS = ("*config.json", "model*.safetensors*", "*.model", "tokenizer.json", "special_tokens_map.json")
IMAGENET_COLOURS = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
SIGLIP_COLOURS = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
# Published files leave out the values that are the architecture's defaults.
DEFAULTS = {
    "hidden_size": 768,
    "num_attention_heads": 12,
    "num_hidden_layers": 12,
    "layer_norm_eps": 1e-6,
    "image_size": 224,
    "max_position_embeddings": 64,
    "vocab_size": 32_000,
}
Versions = tuple[tuple[Path, int, int], ...]
"""Files, each with its time and size."""


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    kind: str
    digest: str
    config: dict[str, Any] = field(compare=False)
    """That of the image model, with its `image_mean` and `image_std`."""

    @property
    def text(self) -> "Checkpoint":
        """The half of a SigLIP that reads text."""
        config = json.loads((self.folder / "config.json").read_bytes())
        return replace(self, kind=TEXT_KIND, config=DEFAULTS | config.get("text_config", {}))

    @property
    def incomplete(self) -> SettingsError:
        return SettingsError(f"The backbone in {self.folder} lacks some of its weights. Fetch it again.")

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.digest[:16]}"

    @property
    def side(self) -> int:
        return int(self.config["image_size"]) if self.kind == "siglip" else 224

    @property
    def length(self) -> int:
        if self.kind == "resnet":
            return int(self.config["hidden_sizes"][-1])
        return int(self.config["hidden_size"]) * (2 if self.kind == "dinov2" else 1)


def named_folder(backbone: str) -> Path | None:
    # Unlike Path's, these do not raise on a name that could be no path.
    path = os.path.expanduser(backbone)  # noqa: PTH111
    return Path(path).resolve() if backbone not in HUB_NAMES and os.path.isdir(path) else None  # noqa: PTH112


def checkpoint(backbone: str) -> Checkpoint:
    from safetensors import SafetensorError

    folder = named_folder(backbone) or _downloaded(HUB_NAMES.get(backbone, backbone))
    try:
        return _read(folder, _versions(folder))
    except (OSError, ValueError, TypeError, AttributeError, SafetensorError):
        raise SettingsError(
            f"The backbone {backbone!r} is not a ResNet, DINOv2 or SigLIP model with an intact config.json "
            "and model.safetensors. Check vision.backbone."
        ) from None


def _versions(folder: Path) -> Versions:
    paths = sorted({path for pattern in PATTERNS for path in folder.glob(pattern) if path.exists()})
    return tuple((path, path.stat().st_mtime_ns, path.stat().st_size) for path in paths)


@cache
def _digest(versions: Versions) -> str:
    digest = hashlib.sha256()
    for path, *_ in versions:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


@cache
def _read(folder: Path, versions: Versions) -> Checkpoint:
    from safetensors import safe_open

    config = json.loads((folder / "config.json").read_bytes())
    weights = [key for path in folder.glob(WEIGHTS) for key in safe_open(path, "np").keys()]  # noqa: SIM118
    if (kind := config.get("model_type")) not in KINDS or not weights:
        raise ValueError(kind)
    colours = SIGLIP_COLOURS if kind == "siglip" else IMAGENET_COLOURS
    if (preprocessing := folder / "preprocessor_config.json").exists():
        colours = {name: json.loads(preprocessing.read_bytes()).get(name, usual) for name, usual in colours.items()}
    return Checkpoint(folder, kind, _digest(versions), DEFAULTS | config.get("vision_config", config) | colours)


@cache
def _downloaded(name: str) -> Path:
    """The hub is asked only until a download is complete, so later runs work offline and keep the same weights."""
    from huggingface_hub import snapshot_download

    is_damaged = False

    def is_intact(note: bytes) -> bool:
        nonlocal is_damaged
        folder, digest = json.loads(note)
        is_damaged = _digest(_versions(Path(folder))) != digest
        return not is_damaged

    def download() -> bytes:
        # The hub's library trusts whatever is in its own cache.
        folder = snapshot_download(name, allow_patterns=list(PATTERNS), force_download=is_damaged)
        return json.dumps([folder, _digest(_versions(Path(folder)))]).encode()

    try:
        note = made_once(f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.download", download, is_intact)
    except Exception as error:
        raise InputError(
            f"The backbone {name!r} is not a folder, and could not be fetched from the model hub "
            f"({type(error).__name__}). Check vision.backbone, the network and the free space."
        ) from None
    return Path(json.loads(note)[0])
