"""Small copies of the gallery's images. They are named by content, so one that is there is never made again."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from io import BytesIO
from typing import Any

from pipeline.errors import InputError
from pipeline.reports.assets import ASSETS
from pipeline.store.files import Files

THUMBNAILS = f"{ASSETS}/thumbnails"
NAME = re.compile(r"[0-9a-f]{24}\.jpg")
SIDE, QUALITY = 320, 72


def thumbnail_name(digest: str) -> str:
    return f"{digest[:24]}.jpg"


class Thumbnails:
    """Those of the site in `folder`. `make` gives the JPEG for a row of `images`, or raises an `InputError`."""

    def __init__(self, files: Files, folder: str, make: Callable[[dict[str, Any]], bytes]) -> None:
        self._files, self._folder, self._make = files, folder, make
        self._present = set(files.names(folder + THUMBNAILS))
        self.used: set[str] = set()

    def address(self, image: dict[str, Any]) -> str | None:
        if (name := thumbnail_name(image["digest"])) not in self._present:
            with suppress(InputError):
                self._files.write(f"{self._folder}{THUMBNAILS}/{name}", self._make(image))
                self._present.add(name)
        if name not in self._present:
            return None
        self.used.add(name)
        return f"{THUMBNAILS}/{name}"


def delete_thumbnails(files: Files, folder: str, but: Iterable[str]) -> None:
    """A file with another kind of name is not ours."""
    for name in set(files.names(folder + THUMBNAILS)).difference(but):
        if NAME.fullmatch(name):
            files.delete(f"{folder}{THUMBNAILS}/{name}")


def shrunk(content: bytes, max_megapixels: float) -> bytes:
    """Only the pixels: a position or a name in the original's metadata must not travel with the site."""
    from pipeline.vision.decoding import decoded

    image, buffer = decoded(content, SIDE * 2 // 3, max_megapixels), BytesIO()
    image.thumbnail((SIDE, SIDE))
    image.info.clear()
    image.save(buffer, "JPEG", quality=QUALITY)
    return buffer.getvalue()
