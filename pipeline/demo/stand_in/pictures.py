"""Generated images. Photos of like subjects or places look alike."""

from io import BytesIO
from random import Random

from PIL import Image, ImageDraw

from pipeline.demo.stand_in.site import cleaned_tags, number_of
from pipeline.demo.world import Row

WIDTH, HEIGHT = 160, 120
PLACE_DECIMALS = 2
JITTER_PIXELS = 4
SHARE_IN_VIEW = 0.7


def picture(row: Row) -> bytes:
    """A JPEG: the place sets sky and ground, each subject adds its own shape, and the id shifts them a little."""
    own = Random(ascii(row.get("photo_id")))
    place, subjects = _scene(row, own)
    scenery = Random(ascii(place))
    image = Image.new("RGB", (WIDTH, HEIGHT), _colour(scenery))
    draw = ImageDraw.Draw(image)
    horizon = scenery.randrange(HEIGHT // 3, 2 * HEIGHT // 3) + own.randint(-JITTER_PIXELS, JITTER_PIXELS)
    draw.rectangle((0, horizon, WIDTH, HEIGHT), _colour(scenery))
    for subject in subjects:
        shape = Random(ascii(subject))
        x, y = (shape.randrange(size) + own.randint(-JITTER_PIXELS, JITTER_PIXELS) for size in (WIDTH, HEIGHT))
        circle = (x, y, shape.randint(10, 25))
        draw.regular_polygon(circle, shape.randint(3, 8), shape.randrange(360), _colour(shape))
    return _saved(image, "JPEG")


def placeholder() -> bytes:
    """A valid PNG that stands for a photo that is gone."""
    return _saved(Image.new("RGB", (WIDTH, HEIGHT), "lightgrey"), "PNG")


def _scene(row: Row, random: Random) -> tuple[object, list[str]]:
    """Of a real photo, only the position and the tags are known."""
    if scene := row.get("scene"):
        place, _, subjects = scene.partition("/")
        return place, [subject for subject in subjects.split() if random.random() < SHARE_IN_VIEW]
    place = [round(number_of(row.get(name)), PLACE_DECIMALS) for name in ("latitude", "longitude")]
    return place, sorted(cleaned_tags(row))


def _colour(random: Random) -> tuple[int, ...]:
    return tuple(random.randbytes(3))


def _saved(image: Image.Image, kind: str) -> bytes:
    buffer = BytesIO()
    image.save(buffer, kind)
    return buffer.getvalue()
