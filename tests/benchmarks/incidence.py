"""The incidence matrix and the normalised operator, beside XGI."""

import numpy as np
import scipy.sparse as sp
import xgi

from pipeline.hypergraph.adjacency import Adjacency
from tests.benchmarks.comparing import Row, measured
from tests.benchmarks.inputs import hypergraph_of


def incidence(catalog):
    """XGI is handed the edges ready made. Its own Laplacian would be dense within every place, so SciPy scales H."""
    photos = catalog.cleaned
    with measured() as ours:
        graph = hypergraph_of(photos)
        adjacency = Adjacency.of(graph)
    edges = graph.to_tables()["edges"]["members"].to_pylist()
    with measured() as theirs:
        h, vertices, _ = xgi.incidence_matrix(xgi.Hypergraph(edges), index=True)
        factor = sp.diags_array(h.sum(axis=1) ** -0.5) @ h @ sp.diags_array(h.sum(axis=0) ** -0.5)

    x, order = np.random.default_rng(0).random(len(graph.vertex_kinds)), [vertices[row] for row in range(h.shape[0])]
    product = adjacency.narrow @ x + adjacency.wide @ (adjacency.wide.T @ x)
    is_same = np.allclose(product[order], factor @ (factor.T @ x[order]), rtol=1e-9)
    yield Row("Incidence and operator", ours, "XGI", theirs, 10, "A x compared", is_same)
