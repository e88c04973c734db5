"""Which positions are near each other. Positions are unit vectors, so poles and 180° are nothing special."""

import numpy as np
import scipy.sparse as sp
from scipy.spatial import KDTree

from pipeline.fusion.matrices import ones_at
from pipeline.parallel import Workers
from pipeline.places.sphere import EARTH_RADIUS_M

# A suggested place is right if the photo was taken this near its centre.
REACH_M = 1_000
MOST_PLACES_WITHIN_REACH = 32
POSITIONS_AT_ONCE = 100_000


def cell_codes(positions: np.ndarray, reach_m: float, shift: float = 0) -> np.ndarray:
    """Equal for positions in one cube, whose diagonal is `reach_m`. -1 without a position."""
    is_placed, codes = ~np.isnan(positions[:, 0]), np.full(len(positions), -1)
    cubes = np.floor((positions[is_placed] + 1) * EARTH_RADIUS_M * np.sqrt(3) / reach_m + shift).astype(np.int64)
    codes[is_placed] = cubes @ [2**40, 2**20, 1]
    return codes


def cell_numbers(positions: np.ndarray, reach_m: float, shift: float = 0) -> np.ndarray:
    """As `cell_codes`, but from 0 with no gaps."""
    return np.unique(np.r_[-1, cell_codes(positions, reach_m, shift)], return_inverse=True)[1][1:] - 1


def cells(positions: np.ndarray, reach_m: float) -> np.ndarray:
    """(positions, 2): codes in two grids, half a cube apart, so that close positions are seldom parted by both."""
    first, second = (cell_codes(positions, reach_m, shift) for shift in (0, 0.5))
    return np.column_stack([first, np.where(second < 0, -1, second + 2**60)])


def in_cells(codes: np.ndarray, known: np.ndarray) -> sp.csr_array:
    """(positions, known codes and one more for all others)"""
    found = np.searchsorted(known, codes)
    columns = np.select([codes < 0, np.r_[known, -1][found] == codes], [-1, found], len(known))
    return ones_at(np.indices(codes.shape)[0].ravel(), columns.ravel(), (len(codes), len(known) + 1))


def places_within(positions: np.ndarray, centres: np.ndarray, reach_m: float) -> sp.csr_array:
    """(positions, places)"""
    tree, ranks = KDTree(centres), range(1, MOST_PLACES_WITHIN_REACH + 1)

    def block(some: np.ndarray) -> sp.csr_array:
        placed = np.flatnonzero(~np.isnan(some[:, 0]))
        nums = tree.query(some[placed], ranks, distance_upper_bound=reach_m / EARTH_RADIUS_M)[1]
        columns = np.where(nums < len(centres), nums, -1).ravel()
        return ones_at(np.repeat(placed, len(ranks)), columns, (len(some), len(centres)))

    return sp.vstack([block(positions[rows]) for rows in Workers().split(len(positions), POSITIONS_AT_ONCE)], "csr")


def distances_m(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return 2 * EARTH_RADIUS_M * np.arcsin(np.minimum(np.linalg.norm(first - second, axis=-1) / 2, 1))


def spread_out(photo_nums: np.ndarray, centres: np.ndarray, scores: np.ndarray, count: int) -> np.ndarray:
    """Which entries are each photo's `count` best, passing over any within reach of a better one."""
    left, is_chosen = np.lexsort((-scores, photo_nums)), np.zeros(len(scores), bool)
    for _ in range(count):
        leaders = left[np.searchsorted(photo_nums[left], photo_nums[left])]
        is_chosen[leaders] = True
        left = left[distances_m(centres[left], centres[leaders]) > REACH_M]
    return is_chosen
