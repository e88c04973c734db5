"""A Flickr account export: a `photo_<id>.json` for each photo, and `account_profile.json`."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from pipeline.errors import InputError
from pipeline.flickr.photos import at, listed
from pipeline.importers.json_files import decode, rows_of
from pipeline.importers.lines import open_text, read_document
from pipeline.importers.objects import read_objects
from pipeline.importers.replies import is_reply
from pipeline.importers.sources import Source
from pipeline.importers.wanted import Wanted
from pipeline.quality.columns import NoDatasetError
from pipeline.quality.parsed import Chunk, Damage

PHOTO_FILE = re.compile(r"photo_\d+\.json", re.IGNORECASE)
PROFILE_FILE = "account_profile.json"
KEYS = {
    "id": "photo_id",
    "name": "title",
    "date_taken": "taken_at",
    "date_imported": "uploaded_at",
    "count_views": "views",
    "license": "license",
}
ACCOUNT_IN_URL = re.compile(r"flickr\.com/(?:photos|people)/([^/]+)")
MILLIONTHS = re.compile(r"\s*[-+]?\d{1,9}\s*")
# Flickr publishes no schema, so any key about who may see something is heeded.
AUDIENCE_KEY = re.compile(r"priva|perm|public|visib|hidden|hide", re.IGNORECASE)
EVERYONE = re.compile(r"\s*(public|anyone|everyone|1|true|)\s*", re.IGNORECASE)
NEGATED_KEY = re.compile(r"private|hidden|hide", re.IGNORECASE)
OFF = re.compile(r"\s*(0|false|no|)\s*", re.IGNORECASE)


def is_export_file(source: Source) -> bool:
    return source.within.name == PROFILE_FILE or bool(PHOTO_FILE.fullmatch(source.within.name))


def read_account_export(name: str, sources: Sequence[Source], wanted: Wanted) -> Iterator[Chunk]:
    """Rows are numbered in the order of the files' names."""
    profiles = {}
    for source in sources:
        if source.within.name == PROFILE_FILE:
            if isinstance(profile := _object(source, wanted), Damage):  # It may say that positions are private.
                raise InputError(f"{source.name} is not a JSON object. Download the export again.")
            profiles[_account(profile.get("profile_url"))] = profile

    def rows() -> Iterator[dict[str, Any] | Damage]:
        for source in sources:
            if source.within.name == PROFILE_FILE:
                continue
            if isinstance(photo := _object(source, wanted), Damage):
                yield photo
            elif is_reply(photo) or "owner_id" in wanted.recognise(photo):  # Crawlers use these file names too.
                yield from rows_of(photo)
            else:
                yield _row(photo, profiles, wanted.settings.owner)

    return read_objects(name, enumerate(rows(), 1), "photo", wanted)


def _object(source: Source, wanted: Wanted) -> dict[str, Any] | Damage:
    """Damage names the file and shows none of it, since it may be private."""
    try:
        with open_text(source, wanted.settings.encoding) as text:
            found = decode(read_document(text, source.name))
    except (ValueError, NoDatasetError):
        found = None
    return found if isinstance(found, dict) else Damage("the file is not a JSON object", source.within.name)


def _row(photo: dict[str, Any], profiles: dict[str | None, dict[str, Any]], default_owner: str) -> dict[str, Any]:
    account = _account(photo.get("photopage"))
    profile = next(iter(profiles.values())) if len(profiles) == 1 else profiles.get(account, {})
    row = {column: photo[key] for key, column in KEYS.items() if key in photo}
    row["owner_id"] = profile.get("nsid") or account or default_owner
    if name := profile.get("screen_name") or profile.get("real_name"):
        row["owner_name"] = name
    row["is_public"] = "1" if _is_everyone(photo.get("privacy")) else "0"
    if "tags" in photo:
        row["tags"] = [tag.get("tag") if isinstance(tag, dict) else tag for tag in listed(photo["tags"])]
    if "geo" in photo:
        geo = next(iter(listed(photo["geo"])), None)
        row |= {axis: _degrees(at(geo, axis)) for axis in ("latitude", "longitude")}
        # The profile has only the default.
        verdicts = list(_is_position_shown(photo)) or _is_position_shown(profile)
        row["geo_is_public"] = "1" if all(verdicts) else "0"
    return row


def _account(url: Any) -> str | None:
    """The NSID, or the alias that the owner chose."""
    found = ACCOUNT_IN_URL.search(str(url))
    return found[1] if found else None


def _degrees(value: Any) -> Any:
    """With no decimal point they are millionths, however small: `-75` is 0.000075 degrees west."""
    return str(int(value) / 10**6) if isinstance(value, str) and MILLIONTHS.fullmatch(value) else value


def _is_position_shown(node: Any, path: str = "") -> Iterator[bool]:
    """What each key about the position says."""
    if isinstance(node, dict):
        for key, value in node.items():
            if not key.lower().endswith(("isfriend", "isfamily", "iscontact", "is_friend", "is_family", "is_contact")):
                yield from _is_position_shown(value, f"{path}.{key}")
    elif isinstance(node, list):
        for value in node:
            yield from _is_position_shown(value, path)
    elif node not in (None, "") and re.search("geo|location", path, re.IGNORECASE) and AUDIENCE_KEY.search(path):
        yield bool(OFF.fullmatch(str(node))) if NEGATED_KEY.search(path.rpartition(".")[2]) else _is_everyone(node)


def _is_everyone(audience: Any) -> bool:
    return audience is None or bool(EVERYONE.fullmatch(str(audience)))
