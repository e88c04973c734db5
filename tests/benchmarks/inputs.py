"""What the benchmarks are given: a catalog, real or generated, and the tables that a run makes of it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.config import Settings
from pipeline.hypergraph.incidence import build_hypergraph
from pipeline.parallel import Workers
from pipeline.places.clustering import cluster_places
from pipeline.store.schemas import CONTACTS, MEMBERSHIPS, PHOTOS, SIMILARITIES
from pipeline.tags.cleaning import clean_tags
from tests.benchmarks.catalogs import generate, similarities


@dataclass
class Catalog:
    """`source` is a Parquet file, or the size of a catalog to generate."""

    source: str
    seed: int = 0

    @property
    def name(self):
        return f"{int(self.source):,} generated photos" if self.source.isdecimal() else Path(self.source).stem

    @cached_property
    def photos(self):
        table = generate(int(self.source), self.seed) if self.source.isdecimal() else pq.read_table(self.source)
        fields = [field for field in PHOTOS.schema if field.name in table.column_names]
        return table.select([field.name for field in fields]).cast(pa.schema(fields))

    @cached_property
    def cleaned(self):
        """The photos in a run's order, with cleaned tags and a place each."""
        photos = self.photos.sort_by([("owner_id", "ascending"), ("photo_id", "ascending")]).combine_chunks()
        settings, workers = Settings(), Workers()
        labels = cluster_places(photos["latitude"].to_numpy(), photos["longitude"].to_numpy(), settings.places, workers)
        tags = clean_tags(photos, settings.tags, workers).photo_tags
        places = pa.array(labels, mask=labels < 0).cast(pa.string())
        return photos.drop_columns("tags").append_column("tags", tags).append_column("place_id", places)


def hypergraph_of(cleaned, **given):
    tables = [given.get(each.name, each.schema.empty_table()) for each in (CONTACTS, MEMBERSHIPS, SIMILARITIES)]
    return build_hypergraph(cleaned, *tables, Workers())


def paper_sized():
    """A generated hypergraph with the paper's 1,292 photos, 440 owners, 1,644 groups, 125 places and 2,366 tags."""
    random = np.random.default_rng(0)

    def names(count, size):
        """Every name at least once, and a few of them often."""
        skewed = (count * random.random(size - count) ** 3).astype(int)
        return pa.array(random.permutation(np.r_[np.arange(count), skewed])).cast(pa.string())

    uses = pa.table({"photo": names(1292, 19_000), "tags": names(2366, 19_000)})
    tagged = uses.group_by("photo", use_threads=False).aggregate([("tags", "distinct")])
    columns = {"photo_id": tagged["photo"], "tags": tagged["tags_distinct"], "place_id": names(125, 1292)}
    photos = pa.table(columns | {"owner_id": names(440, 1292), "latitude": np.zeros(1292), "longitude": np.zeros(1292)})
    return hypergraph_of(
        photos.sort_by("owner_id"),
        contacts=pa.table({"owner_id": names(440, 2300), "contact_id": names(440, 2300)}),
        memberships=pa.table({"owner_id": names(440, 20_000), "group_id": names(1644, 20_000)}),
        similarities=similarities(photos),
    )
