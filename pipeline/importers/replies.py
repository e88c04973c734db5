"""The photos in a saved reply of Flickr's API, as flat rows."""

from typing import Any

from pipeline.flickr.photos import as_search_row, at, listed
from pipeline.quality.parsed import Damage

LISTINGS = ("photos", "photoset")


def is_reply(found: dict[str, Any]) -> bool:
    """Some clients save a reply without `stat`, or only what is within its envelope."""
    if found.keys().isdisjoint(("stat", "photo", *LISTINGS)):  # As nearly every line of a table.
        return False
    is_listing = isinstance(found.get("photo"), list | dict) and not found.keys() & {"photo_id", "id"}
    return found.get("stat") in ("ok", "fail") or is_listing or any(at(found, key, "photo") for key in LISTINGS)


def photo_rows(found: dict[str, Any]) -> list[Any]:
    """The rows that an object stands for: a reply's photos, or else the object itself."""
    if not is_reply(found):
        return [_flat(found)]
    if found.get("stat") == "fail":
        return [Damage("the reply is an error", f"{found.get('code')}: {found.get('message')}")]
    listing = next((found[key] for key in LISTINGS if isinstance(found.get(key), dict)), found)
    if listing is found and "photo" not in found:
        # Lists of contacts and groups do not say whose they are.
        return [Damage("the reply is not about photos", ", ".join(found))]
    owner = {key: listing[key] for key in ("owner", "ownername") if key in listing}  # An album names it once.
    return [
        _flat(owner | row, is_search=True) if isinstance(row, dict) else row for row in listed(listing.get("photo"))
    ]


def _flat(row: dict[str, Any], is_search: bool = False) -> dict[str, Any]:
    if isinstance(row.get("owner"), dict) and "nsid" in row["owner"]:
        flat = {key: value for key, value in as_search_row(row, "raw").items() if value is not None}
        return flat if at(row, "location") else flat | {"latitude": None, "longitude": None}
    if not is_search:
        return row
    row = {key: at(value) for key, value in row.items()}
    if row.get("latitude") == row.get("longitude") == "0":
        row |= {"latitude": None, "longitude": None}
    if isinstance(row.get("tags"), str):
        row["tags"] = row["tags"].split(" ")
    return row
