"""Who counts as independent evidence. A thousand photos tagged in one go are one opinion, not a thousand."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.numbering import number_distinct, number_pairs, rows_of_items, sorted_distinct

# All that `witnesses` reads of a run's photos.
WITNESS_COLUMNS = ["photo_id", "owner_id", "uploaded_at", "taken_at", "tags"]
# With this many owners there are witnesses enough, and splitting a prolific one would only let them outvote the rest.
ENOUGH_OWNERS = 200
# Among fewer, an owner of more than this share of the photos is too much of the evidence to count only once.
LARGE_SHARE = 0.05


def upload_batches(photos: pa.Table) -> np.ndarray:
    """Number each photo's batch, from 0 with no gaps: one owner's uploads of one day (UTC).

    Without an upload date the day taken stands in, then the photo's folder, and last its set of tags. The folder is
    that of its id or else, if there is such a column, of its `image_path`. The numbers do not depend on the order of
    the rows. The tags may be dictionary-encoded, which saves spelling out those that are never looked at.
    """
    owners, occasion = owner_numbers(photos), _day_numbers(photos["uploaded_at"])
    basis = (occasion < 0).astype(np.int8)
    occasion[basis == 1] = _day_numbers(photos["taken_at"])[basis == 1]
    basis[undated := occasion < 0] = 2
    occasion[undated] = _folder_numbers(photos.filter(undated), owners[undated])
    basis[unfiled := occasion < 0] = 3
    occasion[unfiled] = _tag_set_numbers(photos["tags"].filter(unfiled))
    return number_pairs(owners, occasion * 4 + basis)


def witnesses(photos: pa.Table) -> np.ndarray:
    """Number each photo's witness, from 0 with no gaps: its owner or, where owners are few, its upload batch.

    Only large owners are split, so one archive among a few dozen visitors has many voices and each visitor has one.
    The numbers do not depend on the order of the rows.
    """
    owners = owner_numbers(photos)
    sizes = np.bincount(owners)
    if len(sizes) >= ENOUGH_OWNERS:
        return owners
    is_large = sizes > LARGE_SHARE * len(owners)
    return number_pairs(owners, np.where(is_large[owners], upload_batches(photos), 0))


def rows_by_owner(photos: pa.Table) -> np.ndarray:
    """The rows in the order of their owners, and then of their ids."""
    keys = pa.table({"owner": owner_numbers(photos), "photo": photos["photo_id"].combine_chunks()})
    return pc.sort_indices(keys, [("owner", "ascending"), ("photo", "ascending")]).to_numpy()


def owner_numbers(photos: pa.Table) -> np.ndarray:
    """Number each photo's owner, from 0 with no gaps, in the order of their ids."""
    return number_distinct(photos["owner_id"])[1]


def _day_numbers(times: pa.ChunkedArray) -> np.ndarray:
    """The rank of each time's day, or -1 for a null."""
    days = times.cast(pa.date32())
    return np.where(days.is_valid().to_numpy(), number_distinct(days)[1], -1)


def _folder_numbers(photos: pa.Table, owners: np.ndarray) -> np.ndarray:
    """Equal numbers for equal folders. -1 without one, or if it is the owner's only one and so tells nothing."""
    numbers = np.full(len(photos), -1)
    for column in [name for name in ("image_path", "photo_id") if name in photos.column_names]:
        # A web address has no folder: its last but one part may well be the photo's own.
        paths = pc.if_else(pc.match_substring(photos[column], "://"), None, photos[column])
        folders = pc.struct_field(pc.extract_regex(paths, r"(?s)^(?P<folder>.+)[/\\][^/\\]+$"), "folder")
        is_filed, found = folders.is_valid().to_numpy(), number_distinct(folders)[1]
        firsts = np.unique(number_pairs(owners, found)[is_filed], return_index=True)[1]
        has_several = np.bincount(owners[is_filed][firsts], minlength=owners.max(initial=0) + 1) > 1
        numbers = np.where(is_filed & has_several[owners], numbers.max(initial=-1) + 1 + found, numbers)
    return numbers


def _tag_set_numbers(tags: pa.ChunkedArray) -> np.ndarray:
    """Equal numbers for equal sets, whatever their order, repeats and empty strings."""
    spellings = pc.list_flatten(tags).cast(pa.large_string()).fill_null("")
    is_tag = pc.not_equal(spellings, "").to_numpy()
    width = max(len(spellings), 1)
    cells = sorted_distinct((rows_of_items(tags) * width + number_distinct(spellings)[1])[is_tag])
    # Each set's sorted numbers, read as one string of bytes, can be ranked like any other value.
    members = (cells % width).astype(np.int64)
    offsets = np.searchsorted(cells, np.arange(len(tags) + 1) * width).astype(np.int64) * members.itemsize
    sets = pa.Array.from_buffers(pa.large_binary(), len(tags), [None, *map(pa.py_buffer, (offsets, members))])
    return number_distinct(sets)[1]
