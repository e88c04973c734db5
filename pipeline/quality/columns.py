"""Tells from its column names which dataset a table holds."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from pipeline.config import FileSettings
from pipeline.errors import InputError, SettingsError
from pipeline.store.schemas import DATASETS, PHOTOS, SIMILARITIES, Dataset

# Where a table has several names for a column, the earliest here is read.
ALIASES = {
    "photo_id": ("flickr_id", "flickr_photo_id", "photo_video_identifier", "id", "image_id", "img_id"),
    "owner_id": ("owner_nsid", "user_id", "user_nsid", "nsid", "owner", "uid", "author_id", "photographer_id", "user"),
    "owner_name": ("user_name", "user_nickname", "unickname", "nickname", "photographer", "author"),
    "title": ("photo_title",),
    "tags": ("user_tags", "photo_tags", "tag_list", "keywords"),
    "latitude": ("lat", "gps_latitude", "geo_latitude", "location_latitude", "decimal_latitude"),
    "longitude": ("lon", "lng", "long", "gps_longitude", "geo_longitude", "location_longitude", "decimal_longitude"),
    "uploaded_at": (
        "date_upload",
        "date_uploaded",
        "upload_date",
        "date_posted",
        "date_imported",
        "uploaded",
        "posted",
    ),
    "taken_at": ("date_taken", "taken_date", "date_time_original", "taken"),
    "updated_at": ("last_update", "last_updated", "date_updated"),
    "views": ("count_views", "view_count"),
    "license": ("licence", "license_name", "licence_name"),
    "contact_id": ("contact_nsid", "friend_id", "contact"),
    "group_id": ("group_nsid", "group"),
    "neighbour_id": ("neighbor_id", "neighbour", "neighbor"),
    "similarity": ("weight",),
    "is_public": ("visibility_is_public", "public"),
    "is_private": ("private",),
    "privacy": ("visibility",),
    "geo_is_public": ("geoperms_is_public",),
    "date_taken_unknown": ("dates_taken_unknown",),
    "source": (),
}
# These are not stored. They say how to take a photo's other values.
REMARKS = ("is_public", "is_private", "privacy", "geo_is_public", "date_taken_unknown", "source")
REQUIRED = {name: dataset.key for name, dataset in DATASETS.items()} | {
    PHOTOS.name: ("photo_id", "owner_id"),
    SIMILARITIES.name: tuple(SIMILARITIES.schema.names),
}
NAMES_SHOWN = 40


class NoDatasetError(InputError):
    """A file or sheet holds no table that can be imported. Among others that do, it is passed over."""


def plain_column(name: str) -> str:
    """`Photo ID`, `photoId` and `Photo id (required)` are all `photoid`."""
    return re.sub(r"\([^()]*\)|[\W_]", "", name.casefold())


def ranked(aliases: Mapping[str, Sequence[str]]) -> dict[str, tuple[int, str]]:
    """Each plain name, with its rank and its column. A column's own name is first."""
    return {
        plain_column(name): (rank, column)
        for column, others in aliases.items()
        for rank, name in enumerate((column, *others))
    }


_KNOWN = ranked(ALIASES)


def columns_of(dataset: Dataset) -> list[str]:
    return [*dataset.all_columns.names, "updated_at"]


def recognise(names: Iterable[str], settings: FileSettings) -> dict[str, list[str]]:
    """Each known column, with the best of `names` for it: several if they are equally good."""
    if unknown := set(settings.columns.values()) - {"", *ALIASES}:
        raise SettingsError(f"Setting files.columns: there is no field {quoted(unknown)}. Use {', '.join(ALIASES)}.")
    mapped = {name.strip().casefold(): (-1, column) for name, column in settings.columns.items()}
    found = best_names(names, lambda name: mapped.get(name.strip().casefold()) or _KNOWN.get(plain_column(name)))
    if "owner_name" in found:
        found.setdefault("owner_id", found["owner_name"])
    return found


def best_names(names: Iterable[str], meaning_of: Callable[[str], tuple[int, str] | None]) -> dict[str, list[str]]:
    """By column, the names of the lowest rank."""
    best: dict[str, int] = {}
    found: dict[str, list[str]] = {}
    for rank, column, name in sorted((*meaning, name) for name in names if (meaning := meaning_of(name))):
        if column and best.setdefault(column, rank) == rank:
            found.setdefault(column, []).append(name)
    return found


def possible_datasets(names: Sequence[str], settings: FileSettings) -> list[Dataset]:
    """Of the datasets whose required columns are all there, those that explain the most columns."""
    recognised = recognise(names, settings)
    found = recognised.keys() - {"owner_name"}
    explained = {
        name: len(found & set(columns_of(DATASETS[name]))) for name in DATASETS if found >= set(REQUIRED[name])
    }
    # Any table may have an `id` and a `title`, so they cannot make photos of contacts or memberships.
    is_vague = any(plain_column(name) == "id" for name in recognised.get("photo_id", []))
    return [DATASETS[name] for name, count in explained.items() if is_vague or count == max(explained.values())]


def match_columns(names: Sequence[str], source: str, settings: FileSettings) -> tuple[Dataset, dict[str, str]]:
    """The dataset, and for each of its columns and remarks that is there, the name that it has in `names`."""
    datasets = possible_datasets(names, settings)
    if not datasets:
        present = recognise(names, settings).keys()
        nearest = max(REQUIRED, key=lambda name: len(present & set(columns_of(DATASETS[name]))))
        missing = " and ".join(column for column in REQUIRED[nearest] if column not in present)
        raise NoDatasetError(
            f"{source} lacks a required column. It has {quoted(names)}. "
            f"To be {nearest} it needs {missing}: rename columns in its header, or map them with files.columns."
        )
    if len(datasets) > 1:
        kinds = " or ".join(dataset.name for dataset in datasets)
        raise InputError(f"{source} could hold {kinds}: it has {quoted(names)}. Keep the columns of only one.")
    wanted = {*columns_of(datasets[0]), *(REMARKS if datasets[0] is PHOTOS else ())}
    found = {column: best for column, best in recognise(names, settings).items() if column in wanted}
    return datasets[0], only_names(found, source)


def only_names(found: Mapping[str, Sequence[str]], source: str) -> dict[str, str]:
    for column, best in found.items():
        if len(best) > 1:
            raise InputError(f"{source} has more than one {column} column: {quoted(best)}. Remove or rename one.")
    return {column: best[0] for column, best in found.items()}


def quoted(names: Iterable[str]) -> str:
    shown = [repr(name[:40]) for name in names if name]
    return ", ".join(shown[:NAMES_SHOWN]) + (", ..." if len(shown) > NAMES_SHOWN else "") or "no columns"
