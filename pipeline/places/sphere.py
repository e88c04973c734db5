"""Geometry on a spherical Earth. Positions are in degrees; a chord is a straight line through the unit sphere."""

from typing import Any

import numpy as np

from pipeline.numbering import starts_a_run

EARTH_RADIUS_M = 6_371_008.8
# More than rounding can add to, or take from, a chord between unit vectors. On the ground it is 64 nanometres.
CHORD_SLACK = 1e-14
# A micrometre. Positions any closer differ by arithmetic noise, and a heap of them would defeat every bound.
POSITION_DECIMALS = 11


def haversine(latitude: Any, longitude: Any, other_latitude: Any, other_longitude: Any) -> Any:
    """Great-circle distance in metres. The arguments are numbers or arrays, and broadcast."""
    start, end = np.radians(latitude), np.radians(other_latitude)
    turn = np.radians(other_longitude) - np.radians(longitude)
    inner = np.sin((end - start) / 2) ** 2 + np.cos(start) * np.cos(end) * np.sin(turn / 2) ** 2
    return 2 * EARTH_RADIUS_M * np.arcsin(np.sqrt(np.minimum(inner, 1.0)))


def chord_above(distance_m: float) -> float:
    """A chord that is longer, rounding included, than that of any two positions within the distance."""
    return 2 * np.sin(min(distance_m / EARTH_RADIUS_M, np.pi) / 2) + CHORD_SLACK


def unit_vectors(latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
    """The positions as an (n, 3) array of points on the unit sphere."""
    north, east = np.radians(latitudes), np.radians(longitudes)
    return np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])


def positions_of(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The latitudes and longitudes that (n, 3) vectors of any length point at."""
    x, y, z = vectors.T
    return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))


def distinct_positions(latitudes: np.ndarray, longitudes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct latitudes and longitudes, south to north and then west to east, and each row's index in them.

    Positions that agree to `POSITION_DECIMALS` are one, and the lowest stands for them. A pole is one position whatever
    its longitude, and -180° is 180°.
    """
    exact, index = _number_points(latitudes, longitudes, np.argsort(latitudes))
    latitudes, longitudes = latitudes[exact], longitudes[exact]
    north, east = np.round(latitudes, POSITION_DECIMALS), np.round(longitudes, POSITION_DECIMALS)
    east[east == -180] = 180
    east[np.abs(north) == 90] = 0
    first, merged = _number_points(north, east, np.arange(len(north)))
    return latitudes[first] + 0.0, longitudes[first] + 0.0, merged[index]


def _number_points(north: np.ndarray, east: np.ndarray, northwards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row for each distinct point, in sorted order, and each row's number. `northwards` sorts the rows by `north`."""
    points = np.empty(len(north), complex)
    points.real, points.imag = north[northwards], east[northwards]
    # Complex numbers sort as pairs do, and a stable sort is quick on what is nearly sorted.
    order = northwards[np.argsort(points, kind="stable")]
    points.sort(kind="stable")
    is_new, nums = starts_a_run(points), np.empty(len(order), np.int64)
    nums[order] = np.cumsum(is_new) - 1
    return order[is_new], nums
