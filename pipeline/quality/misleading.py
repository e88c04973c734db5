"""Tables of photos whose rows would pass every rule, and yet be read wrongly."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import InputError
from pipeline.store.keys import Keys, hashes_of

MOST_STRAY_PHOTOS = 2
SHARE_OF_STRAY_LATITUDES = 0.1


@dataclass(frozen=True)
class Signs:
    """What one chunk shows."""

    latitudes: int
    latitudes_past_90: int
    longitudes_past_90: int
    lone_tags: np.ndarray | None
    """The hashes of the ids and of their tags, as two rows. None if a photo has several tags, or an update time."""

    @classmethod
    def of(cls, values: Mapping[str, pa.Array]) -> Self:
        latitudes, longitudes, tags = pc.abs(values["latitude"]), pc.abs(values["longitude"]), values["tags"]
        odd = pc.and_(pc.greater(latitudes, 90), pc.less_equal(latitudes, 180)).true_count
        lone_tags = None
        if not pc.greater(pc.list_value_length(tags), 1).true_count and values["updated_at"].null_count == len(tags):
            ids = values["photo_id"].take(pc.list_parent_indices(tags))
            lone_tags = np.stack([hashes_of(ids), hashes_of(tags.flatten())])
        return cls(pc.count(latitudes).as_py(), odd, pc.greater(longitudes, 90).true_count, lone_tags)


def refuse_misleading_layouts(chunks: Sequence[Signs], name: str) -> None:
    if _has_a_row_for_each_tag(chunks):
        raise InputError(f"{name} has a row for each tag of a photo. Put all of a photo's tags in one cell.")
    if _has_swapped_coordinates(chunks):
        raise InputError(
            f"{name} seems to have latitude and longitude swapped: many latitudes are past 90, and no longitude is. "
            "Swap the two names in its header, or with files.columns."
        )


def _has_swapped_coordinates(chunks: Sequence[Signs]) -> bool:
    """Dropping only the impossible positions would keep the others, at the wrong place."""
    odd, latitudes = sum(each.latitudes_past_90 for each in chunks), sum(each.latitudes for each in chunks)
    is_common = odd > max(MOST_STRAY_PHOTOS, SHARE_OF_STRAY_LATITUDES * latitudes)
    return is_common and not any(each.longitudes_past_90 for each in chunks)


def _has_a_row_for_each_tag(chunks: Sequence[Signs]) -> bool:
    """Read as duplicates, such rows would leave each photo only its last tag."""
    pairs = [each.lone_tags for each in chunks if each.lone_tags is not None]
    if len(pairs) < len(chunks):
        return False
    repeated = Keys.of(each[0] for each in pairs).repeated()
    ids, tags = np.hstack([each[:, repeated.positions(each[0]) >= 0] for each in pairs])
    order = np.argsort(ids)
    ids, tags = ids[order], tags[order]
    return len(np.unique(ids[1:][(ids[1:] == ids[:-1]) & (tags[1:] != tags[:-1])])) > MOST_STRAY_PHOTOS
