"""Photos out of Flickr's replies. Nothing here judges a value: what cannot be read is passed on to validation."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from math import isfinite
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.quality.cells.text import text_array
from pipeline.quality.parsed import Origin, Parsed
from pipeline.store.records import Reply
from pipeline.store.schemas import PHOTOS, UTC_TIME

PhotoRecord = dict[str, Any]

COLUMNS = PHOTOS.all_columns.append(pa.field("updated_at", UTC_TIME))
READ_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("photo_id", "owner_id", "owner_name", "title", "license"), (str,)),
    **dict.fromkeys(("latitude", "longitude"), (float, int)),
    **dict.fromkeys(("uploaded_at", "taken_at", "updated_at"), (datetime,)),
    "tags": (list,),
    "views": (int,),
}
WHOLE_NUMBER = re.compile(r"-?[0-9]{1,15}")
CLOCK_TIME = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d")
OFF, ON = (0, "0"), (1, "1")


class Unreadable(str):
    """The raw text of a value that cannot be read."""


def photo_records(reply: Reply) -> list[PhotoRecord]:
    """The photos of a search or `photos.getInfo` reply, under the catalog's column names, and `image_url`.

    A key is absent where the reply says nothing, and None where it says that there is no value.
    """
    if reply.body.get("stat") == "fail":
        return []
    if reply.method.endswith("photos.getInfo"):
        rows = [as_search_row(photo) for photo in listed(reply.body.get("photo"))]
    else:
        rows = listed(at(reply.body, "photos", "photo"))
    return [_record(row if isinstance(row, dict) else {"id": [row]}, reply.fetched_at) for row in rows]


def to_parsed(records: Sequence[PhotoRecord], name: str) -> Parsed:
    """Records for `validate`. An absent key keeps the stored value, and None clears it."""
    values, absent, unread = {}, {}, {}
    for column, kind in zip(COLUMNS.names, COLUMNS.types, strict=True):
        cells, types = [record.get(column) for record in records], READ_TYPES[column]
        absent[column] = np.array([column not in record for record in records], bool)
        texts = [None if cell is None or type(cell) in types else str(cell) for cell in cells]
        unread[column] = text_array(texts, pa.string())
        values[column] = text_array([cell if type(cell) in types else None for cell in cells], kind)
    parsed = Parsed.from_table(pa.table(values), origin=Origin(name, row_word="photo", absent=absent))
    # Added afterwards: the readers of files would guess at such text, or refuse the whole table for it.
    columns = {key: replace(each, text=pc.coalesce(unread[key], each.text)) for key, each in parsed.columns.items()}
    return replace(parsed, columns=columns)


def at(node: Any, *path: str) -> Any:
    """What stands at `path` in a body, or None. Flickr wraps some values as `{"_content": value}`."""
    for key in path:
        node = node.get(key) if isinstance(node, dict) else None
    return node.get("_content", node) if isinstance(node, dict) else node


def listed(node: Any) -> list[Any]:
    return node if isinstance(node, list) else [node] if node else []


def whole_number(value: object) -> int | None:
    return int(str(value)) if WHOLE_NUMBER.fullmatch(str(value)) else None


def as_search_row(photo: Any, spelling: str = "_content") -> dict[str, Any]:
    """The photo of a `photos.getInfo` reply under a search's keys. The `spelling` `raw` gives its tags as typed."""
    tags = at(photo, "tags")
    # An empty tag, read from XML, has no content. No `location` is how this method says that there is no position.
    words = [
        tag.get(spelling, tag.get("_content", "")) if isinstance(tag, dict) else tag for tag in listed(at(tags, "tag"))
    ]
    location = at(photo, "location") or {"latitude": 0, "longitude": 0}
    return {
        **{key: at(photo, key) for key in ("id", "title", "views", "license")},
        **{key: at(location, key) for key in ("latitude", "longitude", "accuracy")},
        "geo_is_public": at(photo, "geoperms", "ispublic"),
        "ispublic": at(photo, "visibility", "ispublic"),
        "owner": at(photo, "owner", "nsid"),
        "ownername": at(photo, "owner", "username"),
        "tags": words if isinstance(tags, dict) else tags,
        "dateupload": at(photo, "dates", "posted") or at(photo, "dateuploaded"),
        "datetaken": at(photo, "dates", "taken"),
        "datetakenunknown": at(photo, "dates", "takenunknown"),
    }


def _record(row: dict[str, Any], fetched_at: datetime) -> PhotoRecord:
    record = {name: _read(read, row[key]) for key, (name, read) in FIELDS.items() if row.get(key) is not None}
    if row.get("datetakenunknown") in ON:
        record["taken_at"] = None
    record |= _position(row)
    record["updated_at"] = fetched_at
    return record


def _position(row: dict[str, Any]) -> PhotoRecord:
    raw, is_hidden = (row.get("latitude"), row.get("longitude")), row.get("geo_is_public") in OFF
    if raw == (None, None) and not is_hidden:
        return {}
    latitude, longitude = (None if value is None else _read(_degrees, value) for value in raw)
    if is_hidden or (latitude == longitude == 0 and not whole_number(row.get("accuracy"))):
        latitude = longitude = None
    return {"latitude": latitude, "longitude": longitude}


def _read(read: Callable[[Any], Any], value: Any) -> Any:
    value = at(value) if isinstance(value, dict) else value
    try:
        return None if value == "" and read not in (_text, _tags) else read(value)
    except (ValueError, OverflowError, OSError):
        return Unreadable(value)


def _text(value: Any) -> str:
    if type(value) not in (str, int):
        raise ValueError
    return str(value).replace("\0", "")


def _tags(value: Any) -> list[str]:
    # Only a plain space separates tags.
    text = " ".join(map(_text, value)) if isinstance(value, list) else _text(value)
    return [tag for tag in text.split(" ") if tag]


def _count(value: Any) -> int:
    if (number := whole_number(value)) is None:
        raise ValueError
    return number


def _degrees(value: Any) -> float:
    if not isfinite(number := float(str(value))):
        raise ValueError
    return number


def _upload_time(value: Any) -> datetime:
    return datetime.fromtimestamp(_count(value), UTC)


def _clock_time(value: Any) -> datetime | None:
    if not CLOCK_TIME.fullmatch(text := _text(value)):
        raise ValueError
    return None if text.startswith("0000") else datetime.fromisoformat(text)


FIELDS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "id": ("photo_id", _text),
    "owner": ("owner_id", _text),
    "ownername": ("owner_name", _text),
    "title": ("title", _text),
    "tags": ("tags", _tags),
    "dateupload": ("uploaded_at", _upload_time),
    "datetaken": ("taken_at", _clock_time),
    "views": ("views", _count),
    "license": ("license", _text),
    "url_m": ("image_url", _text),
}
