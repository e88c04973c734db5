"""Assemble the incidence matrix H from photos, the social graph and similar pairs."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.hypergraph.graph import EDGE_KINDS, VERTEX_KINDS, Hypergraph, offsets_of
from pipeline.parallel import Workers

MOST_PHOTOS_PER_PART = 500_000
UNKNOWN = -1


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
    sizes: np.ndarray
    members: np.ndarray
    weights: np.ndarray


def build_hypergraph(
    photos: pa.Table, contacts: pa.Table, memberships: pa.Table, similarities: pa.Table, workers: Workers
) -> Hypergraph:
    """Build all six edge sets. The order of the rows matters only in `photos`, where it numbers the photos.

    photos        `photo_id`, `owner_id`, `tags` (distinct within a photo), `place_id` (null without a position)
    contacts      `owner_id`, `contact_id`: one edge for each unordered pair of two owners of `photos`
    memberships   `owner_id`, `group_id`: one edge for each group
    similarities  `photo_id`, `neighbour_id`, `similarity` (positive): one edge for each row that joins two `photos`
    """
    vertices = _number_vertices(photos, memberships)
    # `take` copies, where a pickled slice would carry the whole table's buffers.
    parts = [
        (rows.start, photos.select(["owner_id", "tags", "place_id"]).take(np.arange(rows.start, rows.stop)))
        for rows in workers.split(len(photos), MOST_PHOTOS_PER_PART)
    ]
    shared = vertices["owner"], vertices["place"], vertices["tag"]
    assembled = list(workers.map(_photo_rows, parts, *shared, label="Assembling the hypergraph"))
    ownerships, locations, taggings = (
        np.concatenate([np.empty((0, width), np.int32), *(part[index] for part in assembled)])
        for index, width in enumerate((2, 3, 3))
    )
    edges = {
        "friendship": _friendships(contacts, vertices["owner"]),
        "group": _groups(memberships, vertices["owner"], vertices["group"]),
        "ownership": _edge_per_row(ownerships),
        "location": _edge_per_last_column(locations),
        "tagging": _edge_per_row(taggings),
        "similarity": _similarities(similarities, vertices["photo"]),
    }
    ordered = [edges[kind] for kind in EDGE_KINDS]
    return Hypergraph(
        vertex_kinds=_kind_codes([len(vertices[kind].names) for kind in VERTEX_KINDS]),
        vertex_names=pa.concat_arrays([vertices[kind].names for kind in VERTEX_KINDS]),
        edge_kinds=_kind_codes([len(each.sizes) for each in ordered]),
        weights=np.concatenate([each.weights for each in ordered]),
        offsets=offsets_of(np.concatenate([each.sizes for each in ordered])),
        members=np.concatenate([each.members for each in ordered]).astype(np.int32, copy=False),
    )


def _number_vertices(photos: pa.Table, memberships: pa.Table) -> dict[str, Numbering]:
    columns = {
        "owner": photos["owner_id"],
        "group": memberships["group_id"],
        "place": photos["place_id"],
        "tag": pc.list_flatten(photos["tags"]),
    }
    vertices = {"photo": Numbering(0, photos["photo_id"].cast(pa.string()).combine_chunks())}
    first = len(photos)
    for kind in VERTEX_KINDS[1:]:
        vertices[kind] = Numbering(first, columns[kind].cast(pa.string()).unique().drop_null().sort())
        first += len(vertices[kind].names)
    return vertices


def _photo_rows(
    part: tuple[int, pa.Table], owners: Numbering, places: Numbering, tags: Numbering
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows of vertex numbers for some photos: (photo, owner), (photo, owner, place) and (photo, owner, tag)."""
    first, photos = part
    ownerships = np.column_stack([np.arange(first, first + len(photos), dtype=np.int32), owners.of(photos["owner_id"])])
    locations = _known(np.column_stack([ownerships, places.of(photos["place_id"])]))
    tagged = np.repeat(ownerships, pc.list_value_length(photos["tags"]).to_numpy(), axis=0)
    tag_nums = tags.of(pc.list_flatten(photos["tags"]))
    return ownerships, locations, np.column_stack([tagged, _distinct_pairs(tagged[:, 0], tag_nums)[:, 1]])


def _friendships(contacts: pa.Table, owners: Numbering) -> Edges:
    pairs = np.sort(_known(np.column_stack([owners.of(contacts["owner_id"]), owners.of(contacts["contact_id"])])))
    return _edge_per_row(_distinct_pairs(*pairs[pairs[:, 0] != pairs[:, 1]].T))


def _groups(memberships: pa.Table, owners: Numbering, groups: Numbering) -> Edges:
    rows = np.column_stack([owners.of(memberships["owner_id"]), groups.of(memberships["group_id"])])
    return _edge_per_last_column(_known(rows))


def _similarities(similarities: pa.Table, photos: Numbering) -> Edges:
    pairs = np.sort(np.column_stack([photos.of(similarities["photo_id"]), photos.of(similarities["neighbour_id"])]))
    is_kept = (pairs[:, 0] != UNKNOWN) & (pairs[:, 0] != pairs[:, 1])
    pairs, strengths = pairs[is_kept], similarities["similarity"].cast(pa.float64()).to_numpy()[is_kept]
    order = np.lexsort((strengths, pairs[:, 1], pairs[:, 0]))
    return _edge_per_row(pairs[order])._replace(weights=strengths[order] / strengths.max(initial=0))


def _edge_per_row(rows: np.ndarray) -> Edges:
    return Edges(np.full(len(rows), rows.shape[1]), rows.ravel(), np.ones(len(rows)))


def _edge_per_last_column(rows: np.ndarray) -> Edges:
    """One edge for each vertex of the last column, holding every vertex of the rows that end in it."""
    pairs = _distinct_pairs(np.repeat(rows[:, -1], rows.shape[1]), rows.ravel())
    _, sizes = np.unique(pairs[:, 0], return_counts=True)
    return Edges(sizes, pairs[:, 1], np.ones(len(sizes)))


def _known(rows: np.ndarray) -> np.ndarray:
    return rows[(rows != UNKNOWN).all(axis=1)]


def _distinct_pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Sorted (n, 2) rows. Sorting one packed integer is many times faster than `np.unique` over rows."""
    keys = np.sort(first.astype(np.int64) << 32 | second)
    keys = keys[np.diff(keys, prepend=-1) != 0]
    return np.column_stack([keys >> 32, keys & 0xFFFFFFFF]).astype(np.int32)


def _kind_codes(counts: list[int]) -> np.ndarray:
    return np.repeat(np.arange(len(counts), dtype=np.int8), counts)
