"""The normalised adjacency A = Dv^-1/2 H W De^-1 H' Dv^-1/2, with its large edges kept factored."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from pipeline.hypergraph.graph import EDGE_KINDS, Hypergraph

WIDE_EDGE_KINDS = ("group", "location")


@dataclass(frozen=True)
class Adjacency:
    """A = narrow + wide wide'. A vertex of degree 0 has a zero row.

    Multiplied out, A would be dense within every place and group.
    """

    narrow: sp.csr_array
    """(vertices, vertices): the part from edges of two or three vertices."""
    wide: sp.csr_array
    """(vertices, groups + places): the columns of Dv^-1/2 H (W De^-1)^1/2 for the other edges."""

    @classmethod
    def of(cls, graph: Hypergraph) -> Self:
        count, sizes = len(graph.vertex_kinds), np.diff(graph.offsets)
        degrees = np.bincount(graph.members, np.repeat(graph.weights, sizes), count)
        inverse_roots = np.divide(1, np.sqrt(degrees), out=np.zeros(count), where=degrees > 0)
        values = inverse_roots[graph.members]
        values *= np.repeat(np.sqrt(graph.weights / sizes), sizes)
        offsets = graph.offsets.astype(sp.get_index_dtype(maxval=len(values)))
        by_edge = sp.csr_array((values, graph.members, offsets), shape=(len(sizes), count))
        is_wide = np.isin(graph.edge_kinds, [EDGE_KINDS.index(kind) for kind in WIDE_EDGE_KINDS])
        narrow, wide = by_edge[~is_wide], by_edge[is_wide].T.tocsr()
        del by_edge, values, offsets, sizes
        return cls(narrow.T.tocsr() @ narrow, wide)

    def block(self, rows: slice, columns: slice) -> sp.csr_array:
        """A[rows, columns], multiplied out."""
        return self.narrow[rows, columns] + self.wide[rows] @ self.wide[columns].T
