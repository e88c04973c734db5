"""What tagatlas wrote into an XMP document. It is kept there, so it travels with the values that it describes."""

import math
from dataclasses import replace
from typing import NamedTuple, Self

from pydantic import BaseModel

from pipeline.errors import InputError
from pipeline.xmp.facts import Facts, Position, key
from pipeline.xmp.packet import Packet

TAGS, ESTIMATE, NOTES, SEAL = (f"tagatlas:{name}" for name in ("Tags", "EstimatedPosition", "Notes", "Seal"))
# About two metres. Programs round a position when they save it again.
SAME_DEGREES = 2e-5


class Estimate(NamedTuple):
    latitude: float
    longitude: float
    radius_m: float

    def is_at(self, position: Position | None) -> bool:
        return position is not None and math.dist(self[:2], position) < SAME_DEGREES


class Record(BaseModel):
    tags: list[str] = []
    estimate: Estimate | None = None
    declined_tags: list[str] = []
    """The person deleted these, so they are not written again."""
    is_estimate_declined: bool = False
    is_our_file: bool = False
    copied_lists: dict[str, list[str]] = {}
    """The lists of keywords that we made, each with the person's keywords that we put in it."""
    copied_facts: dict[str, str] = {}

    @classmethod
    def read(cls, packet: Packet) -> Self:
        try:
            record = cls.model_validate_json(packet.value(NOTES) or "{}")
            record.tags = packet.values(TAGS)
            record.estimate = Estimate(*map(float, text.split(","))) if (text := packet.value(ESTIMATE)) else None
        except (ValueError, TypeError):
            raise InputError("Its record of what tagatlas wrote is damaged.") from None
        return record

    def write(self, packet: Packet) -> None:
        for name in (TAGS, ESTIMATE, NOTES, SEAL):
            packet.delete(name)
        if self.tags:
            packet.set(TAGS, *self.tags)
        if self.estimate:
            packet.set(ESTIMATE, ",".join(map(str, self.estimate)))
        if (notes := self.model_dump_json(exclude={"tags", "estimate"}, exclude_defaults=True)) != "{}":
            packet.set(NOTES, notes)

    def without_ours(self, facts: Facts) -> Facts:
        ours = set(map(key, self.tags))
        keywords = tuple(keyword for keyword in facts.keywords if not ours or key(keyword[-1]) not in ours)
        is_estimate = self.estimate and self.estimate.is_at(facts.position)
        return replace(facts, keywords=keywords, position=None if is_estimate else facts.position)
