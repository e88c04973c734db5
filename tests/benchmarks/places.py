"""Place clustering beside SciPy and fastcluster, and alone on inputs too large for them."""

import fastcluster
import numpy as np
from scipy.cluster import hierarchy

from pipeline.config import PlaceSettings
from pipeline.parallel import Workers
from pipeline.places.clustering import cluster_places
from tests.benchmarks.comparing import Row, measured
from tests.places.reference import crowd, cut, pair_distances, same_clusters, scatter
from tests.places.stability import shares_kept

POINTS = 20_000
RIVALS = {
    "SciPy": hierarchy.linkage,
    "fastcluster": lambda distances, linkage: fastcluster.linkage(distances, linkage, preserve_input=False),
}
VARIANTS = {
    "complete linkage": PlaceSettings(),
    "average linkage": PlaceSettings(linkage="average"),
    "single linkage": PlaceSettings(linkage="single"),
    "125 places": PlaceSettings(count=125),
}


def places(catalog):
    """The rivals' time leaves out their distance matrix, and their memory has it."""
    positions, settings = _positions(catalog), PlaceSettings()
    positions = positions[:, np.random.default_rng(0).permutation(positions.shape[1])[:POINTS]]
    labels, ours = _clustered(positions, settings)
    distances = pair_distances(*positions)
    for name, linkage in RIVALS.items():  # fastcluster goes last, since it overwrites the distances.
        with measured() as theirs:
            wanted = cut(linkage(distances, settings.linkage), settings)
        theirs.megabytes += distances.nbytes / 1e6
        is_right = same_clusters(labels, wanted) and 10 * ours.megabytes <= theirs.megabytes
        yield Row(f"Places, {len(labels):,} photos", ours, name, theirs, 10, "clusters and memory compared", is_right)


def places_alone(catalog):
    inputs = {
        "all photos": _positions(catalog),
        "50,000 generated within 50 m": crowd(50_000),
        "500,000 generated in a 10 km square": scatter(500_000, 10_000),
    }
    for name, positions in inputs.items():
        for variant, settings in VARIANTS.items():
            yield Row(f"Places, {name}, {variant}", _clustered(positions, settings)[1])


def place_ids(catalog):
    with measured() as cost:
        shares = shares_kept(catalog.cleaned.drop_columns("place_id"))
    check = "ids kept: " + ", ".join(f"{share:.2%} with 1% {change}" for change, share in shares.items())
    yield Row("Places and their names, three times", cost, check=check, is_right=min(shares.values()) >= 0.95)


def _positions(catalog):
    return np.array([column.to_numpy() for column in catalog.photos.select(["latitude", "longitude"]).drop_null()])


def _clustered(positions, settings):
    cluster_places(*scatter(250, 1000), settings, Workers())  # Compiles the kernels.
    with measured() as cost:
        labels = cluster_places(*positions, settings, Workers())
    return labels, cost
