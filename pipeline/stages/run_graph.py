"""A finished run's hypergraph. A takedown empties its two tables, and it is then built again from the others."""

from collections.abc import Callable, Iterator, Sequence

import pyarrow as pa

from pipeline.errors import StoreError
from pipeline.hypergraph.graph import Hypergraph
from pipeline.parallel import Workers
from pipeline.store.runs import ROWS_A_PART, Run

# In the order in which a takedown empties them.
GRAPH_TABLES = ("vertices", "edges")
ROW_FOR_ROW = ("photos", "photo_tags", "photo_places")


def incidence_parts(run: Run) -> Iterator[pa.Table]:
    first_edge = 0
    for graph in _pieces(run):
        for start in range(0, max(len(graph.members), 1), ROWS_A_PART):
            yield graph.incidence_table(slice(start, start + ROWS_A_PART), first_edge)
        first_edge += len(graph.weights)


def reader_with_graph(run: Run) -> Callable[[str], pa.Table]:
    """`run.read`, for a run that a takedown has rewritten."""
    tables = _rebuilt(run).to_tables()
    return lambda name: tables[name] if name in tables else run.read(name)


def _pieces(run: Run) -> Iterator[Hypergraph]:
    """Each has all the vertices, and some of the edges."""
    if (vertices := _vertices(run)) is None:
        yield _rebuilt(run)
        return
    for edges in run.parts("edges"):
        if not edges:
            raise _half_done(run)
        yield Hypergraph.read({"vertices": vertices, "edges": edges}.__getitem__)


def _vertices(run: Run) -> pa.Table | None:
    parts = list(run.parts("vertices"))
    return pa.concat_tables(parts).combine_chunks() if all(parts) else None


def _rebuilt(run: Run) -> Hypergraph:
    # Not at the top: every command imports this module.
    from pipeline.stages.incidence import hypergraph_of

    sizes = set()

    def read(name: str, columns: Sequence[str] | None) -> pa.Table:
        table = run.read(name, columns)
        if name in ROW_FOR_ROW:
            sizes.add(len(table))
        if len(sizes) > 1:
            raise _half_done(run)
        return table

    return hypergraph_of(read, Workers())


def _half_done(run: Run) -> StoreError:
    return StoreError(
        f"A takedown is rewriting run {run.run_id}. Try again, or finish one that was cut short: `tagatlas prune`."
    )
