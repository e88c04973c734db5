"""A small collection with images, in which every kind of users' text holds markup."""

import json
import re
from pathlib import Path

from PIL import Image

from tests.samples import photo, write_rows

MARKUP = "</script><!--<img src=x onerror=window.ran=1><script>window.ran=1</script>\"'&amp;"
FLICKR_OWNER = "12345@N01"
PHOTOS = 40


def rows():
    """Even photos are in Rome and odd ones in Oslo. The last four have no position. Photo 0 has Flickr's ids."""
    for number in range(PHOTOS):
        city, latitude, longitude = [("rome", 41.9, 12.5), ("oslo", 59.9, 10.7)][number % 2]
        tags = [city, *[MARKUP] * (city == "rome" and number % 8 > 0), *["fjord"] * (city == "oslo" and number % 3 > 0)]
        yield photo(
            number if number != 1 else MARKUP,
            FLICKR_OWNER if number == 0 else MARKUP if number < 6 else f"owner{number % 6}",
            owner_name=f"Ann {MARKUP}" if number == 0 else None,
            title=f"{MARKUP} {number}",
            tags=[*tags, *["IMG_4821"] * (number == 2)],
            uploaded_at=f"2024-01-{1 + number // 2:02}T12:00:00Z",
            license="4" if number < 3 else "javascript:window.ran=1",
            views=MARKUP if number == 3 else 1,
            **({"latitude": latitude, "longitude": longitude} if number < PHOTOS - 4 else {}),
        )


def import_into(collection, folder):
    (folder / "images").mkdir()
    for number in (0, 2, 3, 4):
        image = Image.effect_mandelbrot((640, 480), (-2, -1.5 + number / 10, 1, 1.5), 20).convert("RGB")
        image.save(folder / "images" / f"{number}.jpg", comment="secret comment")
    collection.import_files(write_rows(folder / "<img src=x onerror=window.ran=1>.jsonl", rows()))
    collection.import_images(folder / "images")


def data_of(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', Path(page).read_text(encoding="utf-8"), re.DOTALL)[1])
