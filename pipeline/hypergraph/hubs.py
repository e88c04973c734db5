"""Solve once, without pruning, for every path that touches one of the best-linked nodes.

Hubs gather their scores from thousands of small contributions, and spread them just as thinly, which is what
pruning gets wrong. With `arrivals[v, h]` the sum over paths from v whose first hub is h, the paths from a source b
that touch any hub add up, at a core node t, to

    gains[t] * arrivals[t] · (b' arrivals returns)

where `returns` sums the paths from hub to hub. The way out mirrors the way in because A is symmetric.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from pipeline.errors import NotConvergedError
from pipeline.hypergraph.elimination import System
from pipeline.hypergraph.graph import offsets_of
from pipeline.hypergraph.kernels import Rows, kernel, multiply_row, read_only
from pipeline.parallel import Workers

HUB_COUNT = 256
HUBS_PER_PART = 64
SMALLEST_ARRIVAL = np.float32(1e-32)
"""Smaller values are too near the end of single precision to settle."""


class Hubs(NamedTuple):
    nodes: np.ndarray
    arrivals: np.ndarray
    """(core, hubs)"""
    largest_arrivals: np.ndarray
    """(core,)"""
    returns: np.ndarray
    """(hubs, hubs)"""
    leaders: Rows
    """Row `kind * hubs + h`: the targets of that kind that get most from hub h, largest first."""


def solve_hubs(
    system: System, targets: list[slice], leader_count: int, tolerance: float, max_sweeps: int, workers: Workers
) -> tuple[Hubs, int]:
    """Choose the hubs and solve for them, to a relative `tolerance` in every entry. Also gives the sweeps taken."""
    links, core = system.links, system.core
    link_counts = np.diff(links[core, core].indptr)
    nodes = core.start + np.argsort(-link_counts, kind="stable")[:HUB_COUNT]
    is_swept = np.bincount(links.indices, minlength=links.shape[0]) > 0
    is_swept[nodes] = False
    swept = np.flatnonzero(is_swept)
    swept = swept[np.argsort((core.start <= swept) & (swept < core.stop), kind="stable")]  # the core comes last
    parts = [slice(start, start + HUBS_PER_PART) for start in range(0, len(nodes), HUBS_PER_PART)]
    shared = Rows.of(links), swept, nodes, core, tolerance, max_sweeps
    arrivals = np.empty((len(link_counts), len(nodes)), np.float32)
    steps, most_sweeps = np.empty((len(nodes), len(nodes))), 0
    for part, result in zip(parts, workers.map(_solve_part, parts, *shared, label="solving for hubs"), strict=True):
        arrivals[:, part], steps[:, part], sweeps = result
        most_sweeps = max(most_sweeps, sweeps)
    returns = np.linalg.inv(np.eye(len(nodes)) - steps) / (system.gains[nodes] * system.reaches[nodes])
    leaders = sp.vstack([_leaders(arrivals, system, kind, leader_count) for kind in targets], format="csr")
    hubs = Hubs(
        nodes, arrivals, arrivals.max(axis=1, initial=0), returns.astype(np.float32), Rows.largest_first(leaders)
    )
    return hubs, most_sweeps


def _solve_part(
    part: slice, links: Rows, swept: np.ndarray, nodes: np.ndarray, core: slice, tolerance: float, max_sweeps: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """Some columns of `arrivals`, and of the sums over paths from each hub to the next."""
    links, columns = read_only(links), nodes[part]
    arrivals = np.zeros((len(links.starts) - 1, len(columns)), np.float32)
    arrivals[columns, np.arange(len(columns))] = 1
    for sweeps in range(1, max_sweeps + 1):
        if _sweep(links, read_only(swept), arrivals, np.float32(tolerance)):
            continue
        steps = np.empty((len(nodes), len(columns)), np.float32)
        for node, step in zip(nodes, steps, strict=True):
            multiply_row(links, node, arrivals, step)
        return arrivals[core], steps, sweeps
    raise not_converged(max_sweeps)


def not_converged(max_iterations: int) -> NotConvergedError:
    return NotConvergedError(
        f"ITH did not converge in {max_iterations} iterations. Raise ith.max_iterations, or raise ith.theta."
    )


@kernel
def _sweep(links: Rows, swept: np.ndarray, arrivals: np.ndarray, tolerance: np.float32) -> int:
    """One Gauss-Seidel sweep. Counts the entries that grew by more than `tolerance` of their value."""
    row = np.empty(arrivals.shape[1], np.float32)
    unsettled = 0
    for node in swept:
        multiply_row(links, node, arrivals, row)
        for lane in range(len(row)):
            unsettled += row[lane] - arrivals[node, lane] > tolerance * row[lane] + SMALLEST_ARRIVAL
            arrivals[node, lane] = row[lane]
    return unsettled


def _leaders(arrivals: np.ndarray, system: System, targets: slice, count: int) -> sp.csr_array:
    """(hubs, nodes): each hub's `count` largest gifts to these targets."""
    rows = arrivals[targets.start - system.core.start : targets.stop - system.core.start]
    gifts = np.multiply(rows.T, system.gains[targets].astype(np.float32), order="C")
    if count < len(rows):
        gifts[gifts < np.partition(gifts, -count)[:, [-count]]] = 0
    hubs, columns = np.nonzero(gifts)
    starts = offsets_of(np.bincount(hubs, minlength=len(gifts)))
    return sp.csr_array((gifts[hubs, columns], targets.start + columns, starts), (len(gifts), len(system.gains)))
