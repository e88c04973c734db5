"""Tables of photos whose rows would pass every rule, and yet be read wrongly."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import InputError

MOST_STRAY_PHOTOS = 2
SHARE_OF_STRAY_LATITUDES = 0.1


def refuse_misleading_layouts(values: Mapping[str, pa.Array], name: str) -> None:
    if _has_a_row_for_each_tag(values):
        raise InputError(f"{name} has a row for each tag of a photo. Put all of a photo's tags in one cell.")
    if _has_swapped_coordinates(values):
        raise InputError(
            f"{name} seems to have latitude and longitude swapped: many latitudes are past 90, and no longitude is. "
            "Swap the two names in its header, or with files.columns."
        )


def _has_swapped_coordinates(values: Mapping[str, pa.Array]) -> bool:
    """Dropping only the impossible positions would keep the others, at the wrong place."""
    latitudes, longitudes = pc.abs(values["latitude"]), pc.abs(values["longitude"])
    odd = pc.and_(pc.greater(latitudes, 90), pc.less_equal(latitudes, 180)).true_count
    is_common = odd > max(MOST_STRAY_PHOTOS, SHARE_OF_STRAY_LATITUDES * pc.count(latitudes).as_py())
    return is_common and not pc.greater(longitudes, 90).true_count


def _has_a_row_for_each_tag(values: Mapping[str, pa.Array]) -> bool:
    """Read as duplicates, such rows would leave each photo only its last tag."""
    lengths = pc.list_value_length(values["tags"])
    if pc.max(lengths).as_py() != 1 or values["updated_at"].null_count < len(lengths):
        return False
    ids = values["photo_id"].take(pc.list_parent_indices(values["tags"]))
    tags = pa.table({"id": ids, "tag": values["tags"].flatten()}).group_by("id").aggregate([("tag", "count_distinct")])
    return int((tags["tag_count_distinct"].to_numpy() > 1).sum()) > MOST_STRAY_PHOTOS
