"""The catalog's datasets: their columns and keys."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa

UTC_TIME = pa.timestamp("us", tz="UTC")


@dataclass(frozen=True)
class Dataset:
    """Something that is imported or crawled.

    `facts` groups the columns outside the key into what is observed, and replaced, as one: half a position means
    nothing.
    """

    name: str
    key: tuple[str, ...]
    schema: pa.Schema
    facts: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    extras: tuple[pa.Field, ...] = ()
    """Observed and stored like the other columns, but read only by name, since no method needs them."""

    @property
    def all_columns(self) -> pa.Schema:
        return pa.schema([*self.schema, *self.extras])

    @property
    def observation_schema(self) -> pa.Schema:
        """What a source hands to the catalog.

        Each fact has the time at which it was observed. Where that is null the row says nothing about the fact, and
        the stored value stays. Otherwise a null value clears it. `observed_at` is the row's latest.
        """
        times = ["observed_at", *(f"{fact}_observed_at" for fact in self.facts)]
        return pa.schema([*self.all_columns, *((name, UTC_TIME) for name in times)])


PHOTOS = Dataset(
    "photos",
    key=("photo_id",),
    schema=pa.schema(
        {
            "photo_id": pa.string(),
            "owner_id": pa.string(),
            "title": pa.string(),
            "tags": pa.list_(pa.string()),
            "latitude": pa.float64(),
            "longitude": pa.float64(),
            "uploaded_at": UTC_TIME,
            "taken_at": pa.timestamp("us"),  # The owner's clock, which has no zone.
            "views": pa.int64(),
            "license": pa.string(),
        }
    ),
    facts={
        "position": ("latitude", "longitude"),
        **{name: (name,) for name in ("owner_id", "title", "tags", "uploaded_at", "taken_at", "views", "license")},
        "owner_name": ("owner_name",),
    },
    extras=(pa.field("owner_name", pa.string()),),
)
CONTACTS = Dataset(
    "contacts", key=("owner_id", "contact_id"), schema=pa.schema({"owner_id": pa.string(), "contact_id": pa.string()})
)
MEMBERSHIPS = Dataset(
    "memberships", key=("owner_id", "group_id"), schema=pa.schema({"owner_id": pa.string(), "group_id": pa.string()})
)
SIMILARITIES = Dataset(
    "similarities",
    key=("photo_id", "neighbour_id"),
    schema=pa.schema({"photo_id": pa.string(), "neighbour_id": pa.string(), "similarity": pa.float64()}),
    facts={"similarity": ("similarity",)},
)
DATASETS = {dataset.name: dataset for dataset in (PHOTOS, CONTACTS, MEMBERSHIPS, SIMILARITIES)}
# Only crawled. The three numbers are null while they are unknown.
OWNERS = Dataset(
    "owners",
    key=("owner_id",),
    schema=pa.schema(
        {
            "owner_id": pa.string(),
            "is_gone": pa.bool_(),
            "uploads": pa.int64(),
            "contacts": pa.int64(),
            "groups": pa.int64(),
        }
    ),
    facts={"uploads": ("uploads", "is_gone"), "contacts": ("contacts",), "groups": ("groups",)},
)
# `path` is a file of the user's, or null for a download in the store. `stamp` tells whether the file has changed.
IMAGES = Dataset(
    "images",
    key=("photo_id",),
    schema=pa.schema(dict.fromkeys(("photo_id", "digest", "path", "stamp"), pa.string())),
    facts={"file": ("digest", "path", "stamp")},
)

# One row for each row that was refused (`dropped` is "row") and each value that was (`dropped` is "value").
FAULTS = pa.schema(
    {
        "row": pa.int64(),
        "photo_id": pa.string(),
        "reason": pa.string(),
        "dropped": pa.string(),
        "column": pa.string(),
        "value": pa.string(),
    }
)
