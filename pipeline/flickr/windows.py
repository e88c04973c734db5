"""A window is the part of a day's search that one series of pages asks for. Here are the ways to cut one."""

import hashlib
from dataclasses import astuple, dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple

from pipeline.config import Box
from pipeline.flickr.queries import Query

FUZZ_S = 300
"""How loose Flickr's upload bounds are. A narrower window returns no fewer photos."""
EDGE_DEGREES = 1e-6
"""Boxes reach this far past their edges, which Flickr may leave out. It is the last digit of a position."""
EXTRAS = "date_upload,date_taken,geo,tags,views,license,owner_name,url_m"
_SPOT_DEGREES = 10 * EDGE_DEGREES


class Sighting(NamedTuple):
    """When and where a row of a reply puts its photo."""

    uploaded_s: int | None
    position: tuple[float, float] | None
    """Longitude and latitude."""


@dataclass(frozen=True)
class Window:
    start_s: int
    end_s: int
    """Both bounds are inclusive, in Unix time."""
    box: Box | None = None
    tags: tuple[str, ...] = ()
    read_after_s: int | None = None
    """The window before this one claims to have shown every photo uploaded after this time..."""
    read_until_s: int | None = None
    """...and up to this one."""

    @property
    def is_brief(self) -> bool:
        return self.end_s - self.start_s <= FUZZ_S

    def name(self, query: Query) -> str:
        digest = hashlib.sha256(repr((query.id, *astuple(self))).encode()).hexdigest()[:12]
        return f"{self.start_s}-{self.end_s}-{digest}"

    def arguments(self, query: Query) -> dict[str, object]:
        arguments: dict[str, object] = {"min_upload_date": self.start_s, "max_upload_date": self.end_s}
        if self.box:
            west, south, east, north = self.box
            low, high = -EDGE_DEGREES, EDGE_DEGREES
            edges = (max(west + low, -180), max(south + low, -90), min(east + high, 180), min(north + high, 90))
            # Accuracy is a least value, and by default only positions at street level pass.
            arguments |= {"bbox": ",".join(f"{edge:.7f}" for edge in edges), "accuracy": 1}
        if self.tags:
            arguments |= {"tags": ",".join(self.tags), "tag_mode": "any"}
        return arguments | {"text": query.text, "user_id": query.owner_id, "group_id": query.group_id, "extras": EXTRAS}

    def describe(self) -> str:
        start, end = (datetime.fromtimestamp(time_s, UTC) for time_s in (self.start_s, self.end_s))
        box = f" in the box {','.join(f'{edge:.6f}' for edge in self.box)}" if self.box else ""
        tags = f" tagged {','.join(self.tags)}" if self.tags else ""
        return f"uploads from {start:%Y-%m-%d %H:%M:%S} to {end:%H:%M:%S} UTC{box}{tags}"

    def holds(self, sighting: Sighting) -> bool:
        if sighting.uploaded_s is None or not self.start_s <= sighting.uploaded_s <= self.end_s:
            return False
        return not self.box or bool(sighting.position and _is_inside(sighting.position, self.box))

    def between(self, start_s: int, end_s: int) -> "Window":
        return Window(start_s, end_s, self.box, self.tags)

    def cut_at(self, time_s: int) -> list["Window"]:
        return [self.between(time_s, self.end_s), self.between(self.start_s, time_s - 1)]

    def cut_by_tags(self) -> list["Window"]:
        half = len(self.tags) // 2
        whole = self.between(self.start_s, self.end_s)
        return [replace(whole, tags=tags) for tags in (self.tags[:half], self.tags[half:])] if half else []

    def cut_in_space(self, sightings: list[Sighting]) -> list["Window"]:
        """Parts that cover the box, or none if it is one spot.

        Positions are clumped, so the cut goes between the photos seen, not through the middle of the box.
        """
        if not self.box:
            return []
        positions = [position for _, position in sightings if position and _is_inside(position, self.box)]
        boxes = _cut_between(self.box, positions) or _cut_around(self.box, positions[0]) if positions else []
        return [replace(self.between(self.start_s, self.end_s), box=box) for box in boxes]


def _is_inside(position: tuple[float, float], box: Box) -> bool:
    return box[0] <= position[0] <= box[2] and box[1] <= position[1] <= box[3]


def _cut_between(box: Box, positions: list[tuple[float, float]]) -> list[Box]:
    """Two boxes that share the positions as evenly as can be."""
    gaps = [
        (abs(2 * count - len(positions)), axis, (low + high) / 2)
        for axis in (0, 1)
        for count, (low, high) in enumerate(pairwise(sorted(position[axis] for position in positions)), start=1)
        if high - low > _SPOT_DEGREES / 2
    ]
    return list(_cut(box, *min(gaps)[1:])) if gaps else []


def _cut_around(box: Box, spot: tuple[float, float]) -> list[Box]:
    """The spot alone, and the rest of the box."""
    rest = []
    for axis in (0, 1):
        if spot[axis] - box[axis] > _SPOT_DEGREES:
            outside, box = _cut(box, axis, spot[axis] - _SPOT_DEGREES / 2)
            rest.append(outside)
        if box[axis + 2] - spot[axis] > _SPOT_DEGREES:
            box, outside = _cut(box, axis, spot[axis] + _SPOT_DEGREES / 2)
            rest.append(outside)
    return [*rest, box] if rest else []


def _cut(box: Box, axis: int, at: float) -> tuple[Box, Box]:
    west, south, east, north = box
    if axis == 0:
        return (west, south, at, north), (at, south, east, north)
    return (west, south, east, at), (west, at, east, north)
