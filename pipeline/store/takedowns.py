"""The record of takedowns: the one place where an erased photo's or owner's id remains."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.store.delta import Table
from pipeline.store.files import Files
from pipeline.store.records import NEVER
from pipeline.store.schemas import UTC_TIME
from pipeline.store.streaming import is_listed

TAKEDOWNS = pa.schema(
    {
        "kind": pa.string(),
        "id": pa.string(),
        # A photo that was only purged comes back if its owner makes it public again.
        "is_permanent": pa.bool_(),
        "requested_at": UTC_TIME,
        "requests": pa.int64(),
    }
)
KINDS = ("photo", "owner", "image")
CELL_BREAKS = re.compile(r"""[\s,;|"':{}\[\]]+""")


class Request(NamedTuple):
    kind: str
    id: str
    is_permanent: bool
    requested_at: datetime
    requests: int


@dataclass(frozen=True)
class Erased:
    """Photos and owners that the store must not hold."""

    photo_ids: frozenset[str] = frozenset()
    owner_ids: frozenset[str] = frozenset()
    image_digests: frozenset[str] = frozenset()

    @classmethod
    def of(cls, requests: Iterable[Request]) -> "Erased":
        listed = list(requests)
        return cls(*(frozenset(each.id for each in listed if each.kind == kind) for kind in KINDS))

    def __bool__(self) -> bool:
        return bool(self.photo_ids or self.owner_ids or self.image_digests)

    def with_photos(self, photo_ids: Iterable[str]) -> "Erased":
        return replace(self, photo_ids=self.photo_ids.union(photo_ids))

    def named_in(self, table: pa.Table) -> pa.Array:
        """For each row, whether it names one of them."""
        named = pa.repeat(False, len(table))
        columns = {"photo_id": self.photo_ids, "neighbour_id": self.photo_ids}
        columns |= {"owner_id": self.owner_ids, "contact_id": self.owner_ids}
        for column in columns.keys() & table.column_names:
            named = pc.or_(named, is_listed(table[column], columns[column]))
        return named

    def named_in_faults(self, faults: pa.Table) -> pa.Array:
        """A refused row may also show an id in its value, where that is an id's cell or the whole damaged line."""
        ids = self.photo_ids | self.owner_ids
        shows_id = [
            bool(value) and (column or "_id").endswith("_id") and not ids.isdisjoint([value, *CELL_BREAKS.split(value)])
            for column, value in zip(faults["column"].to_pylist(), faults["value"].to_pylist(), strict=True)
        ]
        return pc.or_(self.named_in(faults), pa.array(shows_id, pa.bool_()))

    def found_in(self, table: pa.Table) -> pa.Table:
        return table.filter(self.named_in(table))

    def removed_from(self, table: pa.Table) -> pa.Table:
        return table.filter(pc.invert(self.named_in(table))) if self else table


class Takedowns:
    """It lies outside the catalog, so that it outlives a rebuild."""

    def __init__(self, files: Files) -> None:
        self.table = Table(files, "takedowns", TAKEDOWNS)

    def version(self) -> int:
        """It grows with every request. The table's own version also grows when it is compacted."""
        return sum(self.table.read(["requests"])["requests"].to_pylist())

    def record(self, erased: Erased, is_permanent: bool) -> None:
        rows = [
            {"kind": kind, "id": name, "is_permanent": is_permanent, "requested_at": datetime.now(UTC), "requests": 1}
            for kind, ids in zip(KINDS, vars(erased).values(), strict=True)
            for name in sorted(ids)
        ]
        updates = {
            "is_permanent": "old.is_permanent OR new.is_permanent",
            "requested_at": "new.requested_at",
            "requests": "old.requests + 1",
        }
        self.table.merge(pa.Table.from_pylist(rows, TAKEDOWNS), ["kind", "id"], updates)

    def requests(self) -> set[Request]:
        return {Request(**row) for row in self.table.read().to_pylist()}

    def forgotten(self, since: datetime = NEVER) -> Erased:
        """Those that may never come back, or only those asked for after `since`."""
        rows = self.table.read(where="is_permanent").to_pylist()
        return Erased.of(Request(**row) for row in rows if row["requested_at"] > since)
