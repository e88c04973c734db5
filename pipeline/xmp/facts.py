"""Keywords, title, time and position, and how XMP spells them."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from pipeline.tags.normalising import tag_key
from pipeline.xmp.packet import Packet

Keyword = tuple[str, ...]
"""Its parents, if it has any, and last the keyword itself."""
Position = tuple[float, float]

FLAT, TREE, LIGHTROOM_TREE = "dc:subject", "digiKam:TagsList", "lr:hierarchicalSubject"
# Each list of keywords, and what stands between a parent and its child there.
LISTS = {FLAT: None, TREE: "/", LIGHTROOM_TREE: "|"}
# A slash that is part of a keyword must not make a parent of its first half.
FRACTION_SLASH = "\u2044"
PROGRAMS_OWN = ("darktable", "_Digikam_Internal_Tags_")
GPS = ("exif:GPSLatitude", "exif:GPSLongitude")
# Validation refuses it, and no estimate is written over it.
UNREADABLE: Position = (math.inf, math.inf)
TIME = re.compile(r"(\d{4})[-:](\d\d)[-:](\d\d)(?:[T ](\d\d):(\d\d)(?::(\d\d))?)?")
NUMBER = r"\d{1,3}(?:\.\d+)?"
DEGREES = re.compile(rf"([-+]?)({NUMBER})(?:, ?({NUMBER})(?:, ?({NUMBER}))?)? ?([NSEW]?)")


@dataclass(frozen=True)
class Facts:
    keywords: tuple[Keyword, ...] = ()
    title: str | None = None
    taken_at: datetime | None = None
    position: Position | None = None

    @property
    def tags(self) -> list[str]:
        return sorted({keyword[-1] for keyword in self.keywords})


SINGLE_FACTS = ("title", "taken_at", "position")


def combined(sources: Iterable[Facts]) -> Facts:
    """All their keywords, and each other fact from the first that has it."""
    every = list(sources)
    firsts = {name: next(filter(None, (getattr(facts, name) for facts in every)), None) for name in SINGLE_FACTS}
    return Facts(tuple(dict.fromkeys(keyword for facts in every for keyword in facts.keywords)), **firsts)


def single_facts(packet: Packet) -> Facts:
    times = (read_time(packet.value(name)) for name in ("exif:DateTimeOriginal", "photoshop:DateCreated"))
    return Facts((), packet.value("dc:title"), next(filter(None, times), None), read_position(packet))


@lru_cache(maxsize=2**16)
def key(tag: str) -> str:
    """Programs change a keyword's case to match one that they know."""
    return tag_key(tag) or tag


def entries(packet: Packet, name: str) -> dict[str, Keyword]:
    """The texts of a list, each with the keyword that it stands for."""
    texts = packet.values(name)
    whole = set(packet.values(FLAT)) if texts and name != FLAT else ()
    found = {text: (text,) if text in whole else keyword_of(text, name) for text in texts}
    return {text: keyword for text, keyword in found.items() if not (keyword[1:] and keyword[0] in PROGRAMS_OWN)}


def keyword_of(text: str, name: str) -> Keyword:
    if name == FLAT:
        return (text,)
    parts = (part.strip().replace(FRACTION_SLASH, "/") for part in text.split(LISTS[name]))
    return tuple(filter(None, parts)) or (text,)


def entry_of(keyword: Keyword, name: str) -> str:
    """For FLAT or TREE."""
    return keyword[-1] if name == FLAT else "/".join(part.replace("/", FRACTION_SLASH) for part in keyword)


def read_time(text: object) -> datetime | None:
    """The clock as it was set, without its zone. Cameras write zeros or blanks for a time that they do not know."""
    if isinstance(text, str) and (found := TIME.match(text)):
        with suppress(ValueError):
            return datetime(*map(int, found.groups("0")))  # type: ignore[arg-type]
    return None


def read_position(packet: Packet) -> Position | None:
    latitude, longitude = map(packet.value, GPS)
    return position_of(_degrees(latitude, "NS"), _degrees(longitude, "EW")) if latitude or longitude else None


def position_of(latitude: float, longitude: float) -> Position | None:
    """A camera with no fix writes zeros, or zero over zero."""
    if math.isnan(latitude + longitude) or latitude == longitude == 0:
        return None
    return UNREADABLE if math.isinf(latitude + longitude) else (round(latitude, 8), round(longitude, 8))


def write_position(packet: Packet, position: Position) -> None:
    for name, degrees, sides in zip(GPS, position, ("NS", "EW"), strict=True):
        whole, minutes = divmod(round(abs(degrees) * 60, 7), 60)
        packet.set(name, f"{whole:.0f},{minutes:.7f}{sides[degrees < 0]}")


def _degrees(text: str | None, sides: str) -> float:
    found = DEGREES.fullmatch((text or "").upper())
    # Without a side, `48,51` could have a decimal comma.
    if not found or found[5] not in sides or (found[3] and not found[5]):
        return math.inf
    size = sum(float(part or 0) / 60**place for place, part in enumerate(found.group(2, 3, 4)))
    return -size if found[1] == "-" or found[5] == sides[1] else size
