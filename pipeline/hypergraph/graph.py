"""The hypergraph: its vertices, its weighted edges, and their forms as tables."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

VERTEX_KINDS = ("photo", "owner", "group", "place", "tag")
EDGE_KINDS = ("friendship", "group", "ownership", "location", "tagging", "similarity")


@dataclass(frozen=True, eq=False)
class Hypergraph:
    """Vertices and edges are numbered kind by kind, in the order of `VERTEX_KINDS` and `EDGE_KINDS`.

    Edge e holds the vertices `members[offsets[e]:offsets[e + 1]]`, in ascending order. These are the columns of H.
    """

    vertex_kinds: np.ndarray
    vertex_names: pa.Array
    edge_kinds: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray
    members: np.ndarray

    def vertices(self, kind: str) -> slice:
        """The vertex numbers of one kind. Photos come first, so a photo's number is also its vertex's."""
        return _run_of(self.vertex_kinds, VERTEX_KINDS.index(kind))

    def edges(self, kind: str) -> slice:
        """The edge numbers of one kind."""
        return _run_of(self.edge_kinds, EDGE_KINDS.index(kind))

    def members_of(self, kind: str) -> np.ndarray:
        """The members of all edges of one kind, end to end."""
        edges = self.edges(kind)
        return self.members[self.offsets[edges.start] : self.offsets[edges.stop]]

    def names(self, kind: str) -> pa.Array:
        """The ids, or the tags, of one kind of vertex."""
        return self.vertex_names[self.vertices(kind)]

    def counts(self) -> dict[str, int]:
        """Sizes under keys such as `photo_vertices` and `tagging_edges`."""
        runs = {f"{kind}_vertices": self.vertices(kind) for kind in VERTEX_KINDS}
        runs |= {f"{kind}_edges": self.edges(kind) for kind in EDGE_KINDS}
        return {name: run.stop - run.start for name, run in runs.items()}

    def to_tables(self) -> dict[str, pa.Table]:
        """The compact form in which a run stores it."""
        members = pa.LargeListArray.from_arrays(self.offsets, self.members)
        return {
            "vertices": pa.table({"kind": self.vertex_kinds, "name": self.vertex_names}),
            "edges": pa.table({"kind": self.edge_kinds, "weight": self.weights, "members": members}),
        }

    @classmethod
    def read(cls, table: Callable[[str], pa.Table]) -> Self:
        """The inverse of `to_tables`."""
        vertices, edges = table("vertices"), table("edges")
        return cls(
            vertex_kinds=vertices["kind"].to_numpy(),
            vertex_names=vertices["name"].combine_chunks(),
            edge_kinds=edges["kind"].to_numpy(),
            weights=edges["weight"].to_numpy(),
            offsets=offsets_of(pc.list_value_length(edges["members"]).to_numpy()),
            members=pc.list_flatten(edges["members"]).to_numpy(),
        )

    def incidence_table(self, rows: slice = slice(None), first_edge: int = 0) -> pa.Table:
        """One row for each non-zero of H: `edge`, `edge_kind`, `weight`, `vertex_kind` and `vertex`. Or some `rows`."""
        edges = np.searchsorted(self.offsets, np.arange(*rows.indices(len(self.members))), side="right") - 1
        members = self.members[rows]
        return pa.table(
            {
                "edge": first_edge + edges,
                "edge_kind": pa.array(EDGE_KINDS).take(self.edge_kinds[edges]),
                "weight": self.weights[edges],
                "vertex_kind": pa.array(VERTEX_KINDS).take(self.vertex_kinds[members]),
                "vertex": self.vertex_names.take(members),
            }
        )


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    """Where each of a row of runs starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def _run_of(kinds: np.ndarray, kind: int) -> slice:
    start, stop = np.searchsorted(kinds, np.array([kind, kind + 1], kinds.dtype))
    return slice(int(start), int(stop))
