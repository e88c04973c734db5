"""From the bytes of a file to an upright RGB image, as a viewer would show it."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from io import BytesIO
from typing import BinaryIO

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from pipeline.errors import InputError

# Pillow knows others, and starts an outside program for some.
FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "TIFF", "BMP", "AVIF", "HEIF")
UNKNOWN = "The file is not a JPEG, PNG, GIF, WebP, TIFF, BMP, AVIF or HEIC image. Replace or convert it."
BROKEN = "The image is damaged or cut short. Replace it."
OVERSIZED = "The image has more pixels than vision.max_megapixels allows. Shrink it."
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
STDERR = 2

pillow_heif.register_heif_opener(depth_images=False, aux_images=False, decode_threads=1)
# It logs damage that it then raises.
logging.getLogger("PIL.TiffImagePlugin").setLevel(logging.CRITICAL)


def decoded(content: bytes, side: int, max_megapixels: float) -> Image.Image:
    """A large JPEG is decoded at a half, a quarter or an eighth, while both its sides stay at least `side`."""
    with opened(BytesIO(content), max_megapixels) as image:
        image.draft(None, (side, side))
        with _no_stderr() if image.format == "TIFF" else nullcontext():
            image.load()
        return _upright(_rgb(image), image)


@contextmanager
def opened(file: BinaryIO, max_megapixels: float = 1e12) -> Iterator[Image.Image]:
    """The image with only its header read. Whatever goes wrong within the block is an InputError."""
    # Pillow's only limit is this global. It also guards frames and tiles that outgrow the header's size.
    usual_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, int(max_megapixels * 1e6)
    with warnings.catch_warnings(action="ignore"):
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        try:
            yield Image.open(file, formats=FORMATS)
        except (Image.DecompressionBombWarning, Image.DecompressionBombError):
            raise InputError(OVERSIZED) from None
        except UnidentifiedImageError:
            raise InputError(UNKNOWN) from None
        except MemoryError:
            # The machine's fault, which must not be recorded as the image's.
            raise
        except Exception:
            # Decoders report damage with errors of many classes.
            raise InputError(BROKEN) from None
        finally:
            Image.MAX_IMAGE_PIXELS = usual_limit


@contextmanager
def _no_stderr() -> Iterator[None]:
    """libtiff prints its complaints from C."""
    with open(os.dup(STDERR), "wb") as usual, open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), STDERR)
        try:
            yield
        finally:
            os.dup2(usual.fileno(), STDERR)


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _eight_bits(image)
    if image.has_transparency_data:
        image = image if image.mode == "RGBA" else image.convert("RGBA")
        page = Image.new("RGB", image.size, "white")
        page.paste(image, mask=image)
        return page
    return image if image.mode == "RGB" else image.convert("RGB")


def _eight_bits(image: Image.Image) -> Image.Image:
    """Pillow would clip deep greys at 255. Integers and floats of 32 bits have no agreed white but their brightest."""
    levels = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(0)
    white = 65535 if image.mode.startswith("I;16") else max(levels.max(), 1)
    levels[levels == image.info.get("transparency")] = white
    return Image.fromarray(np.rint(levels * (255 / white)).astype(np.uint8))


def _upright(image: Image.Image, original: Image.Image) -> Image.Image:
    # Damaged EXIF data is no reason to lose good pixels.
    with suppress(Exception):
        return image.transpose(TURNS[original.getexif()[ExifTags.Base.Orientation]])
    return image
