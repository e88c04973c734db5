"""Assemble the incidence matrix H from photos, the social graph and similar pairs."""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.hypergraph.graph import EDGE_KINDS, VERTEX_KINDS, Hypergraph
from pipeline.numbering import item_offsets, number_distinct, sorted_distinct
from pipeline.parallel import Workers

# So that a part's rows stay in the processor's cache.
MOST_PHOTOS_PER_PART = 20_000
UNKNOWN = -1
LOW_HALF = 0xFFFFFFFF


class Numbering(NamedTuple):
    """The vertices of one kind."""

    first: int
    names: pa.Array

    def of(self, names: pa.Array | pa.ChunkedArray) -> np.ndarray:
        """The vertex number of each name, or `UNKNOWN`."""
        if not len(names):
            return np.empty(0, np.int32)  # Arrow would still hash every vertex's name.
        positions = pc.index_in(names.cast(pa.string()), self.names)
        return pc.add(positions, self.first).fill_null(UNKNOWN).to_numpy().astype(np.int32)


class Edges(NamedTuple):
    """The edges of one kind. One size or weight stands for all."""

    number: int
    sizes: np.ndarray | int
    members: Iterable[np.ndarray]
    """End to end, in any number of pieces."""
    weights: np.ndarray | float = 1.0


def build_hypergraph(
    photos: pa.Table, contacts: pa.Table, memberships: pa.Table, similarities: pa.Table, workers: Workers
) -> Hypergraph:
    """Build all six edge sets. The order of the rows matters only in `photos`, where it numbers the photos.

    photos        `photo_id`, `owner_id`, `tags` (distinct within a photo), `place_id` (null without a position)
    contacts      `owner_id`, `contact_id`: one edge for each unordered pair of two owners of `photos`
    memberships   `owner_id`, `group_id`: one edge for each group
    similarities  `photo_id`, `neighbour_id`, `similarity` (positive): one edge for each row that joins two `photos`
    """
    vertices = {"photo": Numbering(0, photos["photo_id"].cast(pa.string()).combine_chunks())}
    columns = {
        "owner": photos["owner_id"],
        "group": memberships["group_id"],
        "place": photos["place_id"],
        "tag": pc.list_flatten(photos["tags"]),
    }
    nums, first = {}, len(photos)
    for kind in VERTEX_KINDS[1:]:
        vertices[kind], nums[kind] = _number_vertices(columns[kind], first)
        first += len(vertices[kind].names)

    ownerships = np.column_stack([np.arange(len(photos), dtype=np.int32), nums["owner"]])
    offsets = item_offsets(photos["tags"])
    parts = [
        (ownerships[rows], offsets[rows.start : rows.stop + 1], nums["tag"][offsets[rows.start] : offsets[rows.stop]])
        for rows in workers.split(len(photos), MOST_PHOTOS_PER_PART)
    ]
    edges = {
        "friendship": _friendships(contacts, vertices["owner"]),
        "group": _edge_per_hub(nums["group"], vertices["owner"].of(memberships["owner_id"])),
        "ownership": _edge_per_row(ownerships),
        "location": _edge_per_hub(nums["place"], *ownerships.T),
        "tagging": Edges(len(nums["tag"]), 3, workers.map(_taggings, parts, label="assembling the hypergraph")),
        "similarity": _similarities(similarities, vertices["photo"]),
    }
    return _assembled([vertices[kind].names for kind in VERTEX_KINDS], [edges[kind] for kind in EDGE_KINDS])


def _assembled(names: list[pa.Array], edges: list[Edges]) -> Hypergraph:
    """The large arrays are filled in place, since fresh memory costs more than the rest of the work."""
    sizes = [np.broadcast_to(each.sizes, each.number) for each in edges]
    offsets = np.concatenate([[0], *sizes], dtype=np.int64)
    np.cumsum(offsets, out=offsets)
    members, filled = np.empty(offsets[-1], np.int32), 0
    for piece in chain.from_iterable(each.members for each in edges):
        members[filled : filled + len(piece)] = piece
        filled += len(piece)
    return Hypergraph(
        vertex_kinds=_kind_codes([len(each) for each in names]),
        vertex_names=pa.concat_arrays(names),
        edge_kinds=_kind_codes([each.number for each in edges]),
        weights=np.concatenate([np.broadcast_to(each.weights, each.number) for each in edges]),
        offsets=offsets,
        members=members,
    )


def _number_vertices(column: pa.ChunkedArray, first: int) -> tuple[Numbering, np.ndarray]:
    """A vertex for each distinct name, and each row's vertex: `UNKNOWN` for a null."""
    names, nums = number_distinct(column.cast(pa.string()), np.int32)
    nums += first
    if names.null_count:
        nums[column.is_null().to_numpy()] = UNKNOWN
    return Numbering(first, names.drop_null()), nums


def _taggings(part: tuple[np.ndarray, np.ndarray, np.ndarray]) -> np.ndarray:
    """Rows of (photo, owner, tag), sorted and end to end, from rows of (photo, owner) and those photos' tags."""
    ownerships, offsets, tags = part
    rows = np.repeat(np.pad(ownerships, ((0, 0), (0, 1))), np.diff(offsets), axis=0)
    rows[:, 2] = np.sort(_packed(rows[:, 0], tags)) & LOW_HALF
    return rows.ravel()


def _friendships(contacts: pa.Table, owners: Numbering) -> Edges:
    pairs = np.sort(np.column_stack([owners.of(contacts["owner_id"]), owners.of(contacts["contact_id"])]))
    keys = sorted_distinct(_packed(*pairs[_joins_two(pairs)].T))
    return _edge_per_row(np.column_stack([keys >> 32, keys & LOW_HALF]))


def _similarities(similarities: pa.Table, photos: Numbering) -> Edges:
    pairs = np.sort(np.column_stack([photos.of(similarities["photo_id"]), photos.of(similarities["neighbour_id"])]))
    is_kept = _joins_two(pairs)
    pairs, strengths = pairs[is_kept], similarities["similarity"].cast(pa.float64()).to_numpy()[is_kept]
    order = np.lexsort((strengths, pairs[:, 1], pairs[:, 0]))
    return _edge_per_row(pairs[order])._replace(weights=strengths[order] / strengths.max(initial=0))


def _joins_two(sorted_pairs: np.ndarray) -> np.ndarray:
    return (sorted_pairs[:, 0] != UNKNOWN) & (sorted_pairs[:, 0] != sorted_pairs[:, 1])


def _edge_per_row(rows: np.ndarray) -> Edges:
    return Edges(len(rows), rows.shape[1], [rows.ravel()])


def _edge_per_hub(hubs: np.ndarray, *others: np.ndarray) -> Edges:
    """One edge for each vertex in `hubs`, holding every vertex of the rows that have it. Unknown ones void a row."""
    is_known = np.all([column != UNKNOWN for column in (hubs, *others)], axis=0)
    hubs = hubs[is_known]
    distinct = sorted_distinct(hubs)
    spokes = [sorted_distinct(_packed(hubs, column[is_known])) for column in others]
    # A stable sort merges sorted runs in one pass.
    keys = np.sort(np.concatenate([_packed(distinct, distinct), *spokes]), kind="stable")
    sizes = np.diff(np.searchsorted(keys, _packed(distinct, 0)), append=len(keys))
    return Edges(len(distinct), sizes, [keys.astype(np.int32)])


def _packed(first: np.ndarray, second: np.ndarray | int) -> np.ndarray:
    """Pairs as single integers, which sort many times faster than rows. The low half is `second`."""
    keys = first.astype(np.int64)
    keys <<= 32
    keys |= second
    return keys


def _kind_codes(counts: list[int]) -> np.ndarray:
    return np.repeat(np.arange(len(counts), dtype=np.int8), counts)
