"""Which rows an export is about."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from typing import TypedDict

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import InputError
from pipeline.store.streaming import is_listed

PHOTO_COLUMNS = ["photo_id", "owner_id", "uploaded_at", "taken_at"]


class FilterOptions(TypedDict, total=False):
    """Filters as the API takes them."""

    min_probability: float | None
    top: int | None
    owners: Iterable[str] | str
    first_day: date | str | None
    last_day: date | str | None
    by_taken: bool


@dataclass(frozen=True)
class Filters:
    min_probability: float | None = None
    top: int | None = None
    """The most suggestions for a photo."""
    owners: tuple[str, ...] = ()
    first_day: date | None = None
    last_day: date | None = None
    """Both are included. A photo's day is that of its upload (UTC), or without one the day it was taken."""
    by_taken: bool = False
    """Go only by the day taken."""

    def __post_init__(self) -> None:
        if self.min_probability is not None and not 0 <= self.min_probability <= 1:
            raise InputError("--min-probability is a number from 0 to 1.")
        if self.top is not None and self.top < 1:
            raise InputError("--top is a number from 1 up.")
        if self.first_day and self.last_day and self.first_day > self.last_day:
            raise InputError("--from is after --to. Swap them.")
        if self.by_taken and not (self.first_day or self.last_day):
            raise InputError("--taken says which day --from and --to mean. Give one of them too.")

    @property
    def chooses_photos(self) -> bool:
        return bool(self.owners or self.first_day or self.last_day)

    @property
    def chooses_suggestions(self) -> bool:
        return self.min_probability is not None or self.top is not None

    def refuse_unknown_owners(self, parts: Iterable[pa.Table]) -> None:
        """`parts` has the `owner_id` of every photo, and is read no further than need be."""
        unknown = set(self.owners)
        for part in parts if unknown else ():
            if not (unknown := unknown.difference(part["owner_id"].unique().to_pylist())):
                return
        for owner in sorted(unknown):
            raise InputError(f"No photo has the owner {owner!r}. The table photos has each one's owner_id.")

    def photos(self, part: pa.Table) -> pa.Table:
        """Of a table with PHOTO_COLUMNS."""
        if self.owners:
            part = part.filter(pc.field("owner_id").isin(self.owners))
        taken, uploaded = (pc.field(name).cast(pa.date32()) for name in ("taken_at", "uploaded_at"))
        day = taken if self.by_taken else pc.coalesce(uploaded, taken)
        part = part.filter(day >= self.first_day) if self.first_day else part
        return part.filter(day <= self.last_day) if self.last_day else part

    def suggestions(self, part: pa.Table) -> pa.Table:
        if self.min_probability is not None:
            part = part.filter(pc.greater_equal(part["probability"], self.min_probability))
        return part if self.top is None else part.filter(pc.less_equal(part["rank"], min(self.top, 2**31 - 1)))


def of_photos(parts: Iterator[pa.Table], photo_ids: set[str]) -> Iterator[pa.Table]:
    return (part.filter(is_listed(part["photo_id"], photo_ids)) for part in parts)
