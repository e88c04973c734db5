"""Images and names as vectors, whichever backbone makes them."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec

import numpy as np

from pipeline.config import VisionSettings
from pipeline.errors import InputError, SettingsError
from pipeline.vision.checkpoints import Checkpoint, checkpoint, named_folder

# Raise it with any change that moves the vectors, so that stored ones are not mixed with new ones.
RECIPE = 1
WITHOUT_WEIGHTS = ("gist", "sift")
EXTRA = ("torch", "transformers", "onnx", "onnxruntime", "sentencepiece")
PROMPTS = ("a photo of {}", "{}")


def resolved(settings: VisionSettings) -> VisionSettings:
    """With the backbone filled in."""
    has_extra = all(map(find_spec, EXTRA))
    backbone = settings.backbone or ("siglip" if has_extra else "gist")
    if not has_extra and backbone not in WITHOUT_WEIGHTS:
        raise SettingsError(
            f"The backbone {backbone!r} needs the extra `vision`. "
            "Install it (`make install EXTRAS=vision`), or set vision.backbone to `gist`."
        )
    # Workers need not share this working folder.
    folder = None if backbone in WITHOUT_WEIGHTS else named_folder(backbone)
    return settings.model_copy(update={"backbone": str(folder or backbone)})


def model_key(settings: VisionSettings) -> str:
    """A folder's name, which follows the weights' content wherever they lie. Downloads them if need be."""
    backbone = _backbone(settings)
    if backbone in WITHOUT_WEIGHTS:
        return f"{backbone}-v{RECIPE}"
    return f"{checkpoint(backbone).name}-{settings.precision}-v{RECIPE}"


def reads_text(settings: VisionSettings) -> bool:
    backbone = _backbone(settings)
    return backbone not in WITHOUT_WEIGHTS and checkpoint(backbone).kind == "siglip"


def embed_images(
    contents: Sequence[bytes], settings: VisionSettings, views: Sequence[str]
) -> tuple[dict[str, np.ndarray], list[str | None]]:
    """Each view's float16 unit rows (bytes for `sift`), and each image's problem. An image with one gets zeros."""
    from pipeline.vision.decoding import decoded
    from pipeline.vision.views import cut, square

    if _backbone(settings) == "sift":
        return _sift_rows(contents, settings)
    side, length, describe = _describer(settings)
    squares, problems = _each(lambda content: square(decoded(content, side, settings.max_megapixels), side), contents)
    vectors = {view: np.zeros((len(contents), length), np.float16) for view in views}
    for view in views if squares else ():
        vectors[view][list(squares)] = _unit(describe(np.stack([cut(pixels, view) for pixels in squares.values()])))
    return vectors, problems


def embed_names(names: Sequence[str], settings: VisionSettings) -> np.ndarray:
    """Float16 unit rows in the space of the images, for a backbone that `reads_text`."""
    from pipeline.vision import torch_models
    from pipeline.vision.int8 import running

    model = checkpoint(_backbone(settings))
    tokenise = torch_models.tokeniser(text := model.text)
    if _is_converted(text, settings):
        describe = running.converted_model(text, f"{model_key(settings)}-text")
    else:
        describe = torch_models.text_model(text)
    rows = [_unit(describe(tokenise([prompt.format(name) for prompt in PROMPTS]))).mean(axis=0) for name in names]
    return _unit(np.reshape(rows, (-1, model.length))).astype(np.float16)


def _backbone(settings: VisionSettings) -> str:
    return str(resolved(settings).backbone)


def _describer(settings: VisionSettings) -> tuple[int, int, Callable[[np.ndarray], np.ndarray]]:
    """The side that it wants, the length of its vectors, and the function from (n, side, side, 3) bytes to them."""
    if (backbone := _backbone(settings)) == "gist":
        from pipeline.vision import gist

        return 2 * gist.SIDE, gist.LENGTH, lambda batch: np.stack([gist.describe(pixels) for pixels in batch])

    from pipeline.vision import torch_models
    from pipeline.vision.int8 import running

    model = checkpoint(backbone)
    if _is_converted(model, settings):
        return model.side, model.length, running.converted_model(model, model_key(settings))
    return model.side, model.length, torch_models.image_model(model, settings.precision)


def _is_converted(model: Checkpoint, settings: VisionSettings) -> bool:
    from pipeline.vision.int8.running import can_convert
    from pipeline.vision.torch_models import has_gpu

    return settings.precision == "fast" and can_convert(model) and not has_gpu()


def _sift_rows(contents: Sequence[bytes], settings: VisionSettings) -> tuple[dict[str, np.ndarray], list[str | None]]:
    from pipeline.vision import sift
    from pipeline.vision.decoding import decoded

    side = sift.LONGEST_SIDE
    found, problems = _each(lambda content: sift.describe(decoded(content, side, settings.max_megapixels)), contents)
    rows = np.zeros((len(contents), sift.LENGTH), np.uint8)
    for position, row in found.items():
        rows[position] = row
    return {"whole": rows}, problems


def _each(
    function: Callable[[bytes], np.ndarray], contents: Sequence[bytes]
) -> tuple[dict[int, np.ndarray], list[str | None]]:
    results, problems = {}, list[str | None]([None] * len(contents))
    for position, content in enumerate(contents):
        try:
            results[position] = function(content)
        except InputError as error:
            problems[position] = str(error)
    return results, problems


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)
