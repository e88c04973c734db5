"""The generator that the benchmarks stand on."""

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from pipeline.store.schemas import PHOTOS
from tests.benchmarks.catalogs import generate, similarities
from tests.benchmarks.skew import statistics


@pytest.mark.parametrize("size", [1, 2, 3001])
def test_a_catalog_has_the_size_asked_for_and_the_stores_types(size):
    photos = generate(size)
    assert pc.count_distinct(photos["photo_id"]).as_py() == len(photos) == size
    assert all(field.type == PHOTOS.schema.field(field.name).type for field in photos.schema)
    assert all(len(tags) == len(set(tags)) for tags in photos["tags"].to_pylist())


def test_only_the_seed_decides():
    assert generate(500, seed=1) == generate(500, seed=1) != generate(500, seed=2)


def test_the_vocabulary_keeps_growing_but_slower_than_the_photos():
    small, large = (statistics(generate(size))["spellings"] for size in (2000, 20_000))
    assert 3 * small < large < 10 * small


def test_similarity_edges_join_different_photos_once():
    edges = similarities(generate(1000)).to_pylist()
    assert 4500 < len({(edge["photo_id"], edge["neighbour_id"]) for edge in edges}) == len(edges) <= 5000
    assert all(edge["photo_id"] != edge["neighbour_id"] for edge in edges)


@pytest.mark.real_data
def test_the_skew_is_that_of_a_real_crawl(real_data):
    real = pq.read_table(real_data / "data/flickr/parks.parquet")
    assert statistics(generate(len(real), unplaced_share=0)) == pytest.approx(statistics(real), rel=0.5)
