"""`geonames`: the towns that a photo's tags or title name, the most populous first."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from pipeline.baselines.choosing import MOST_PER_PART, Places, best, positions
from pipeline.baselines.terms import plain_words, terms_of
from pipeline.config import Settings
from pipeline.fusion.matrices import binary, ones_at
from pipeline.material import Material
from pipeline.numbering import positions_in, rows_of_items
from pipeline.parallel import Workers
from pipeline.places.sphere import chord_above
from pipeline.places.towns import NEAR_M, gazetteer
from pipeline.ranking import Ranker, Ranking

# Somewhere a town is called Sunset. Only those this near a place of the catalog count.
REACH_M = 25_000
MOST_WORDS = 4
# Shorter names in other languages are mostly airport codes.
SHORTEST_OTHER_NAME = 4


@dataclass(frozen=True)
class TownRanker:
    named: sp.csr_array
    """(photos, towns): the town's population, where the photo names it."""
    towns: pa.Table
    places: Places
    places_per_photo: int
    most_per_part: int = MOST_PER_PART

    def rank(self, photos: np.ndarray) -> Ranking:
        asked = photos[self.places.is_asked[photos]]
        chosen = best(self.named[asked], self.places_per_photo, asked)
        return self.places.ranking(chosen, self.towns.take(chosen.item_nums))


def fit_geonames(material: Material, settings: Settings, workers: Workers) -> Ranker:
    places, towns = Places.of(material), gazetteer()
    distances = places.centres.query(positions(towns), distance_upper_bound=chord_above(REACH_M))[0]
    towns = towns.filter(np.isfinite(distances))
    terms, said = terms_of(material.read("photos"), _runs, _runs)
    spellings = pa.array(map(_keys, towns["spellings"].to_pylist()), pa.list_(pa.string()))
    meanings = ones_at(rows_of_items(spellings), positions_in(spellings.flatten(), terms), (len(towns), len(terms)))
    named = binary(said @ meanings.T.tocsr())
    # GeoNames gives some seats of government no population.
    named.data = np.maximum(towns["population"].to_numpy(), 1.0)[named.indices]
    shown = towns.select(["name", "latitude", "longitude"]).append_column(
        "radius_m", [np.full(len(towns), float(NEAR_M))]
    )
    return TownRanker(named, shown, places, settings.run.places_per_photo)


def _runs(words: list[str]) -> Iterator[str]:
    for first in range(len(words)):
        for stop in range(first + 1, min(first + MOST_WORDS, len(words)) + 1):
            yield "".join(words[first:stop])


def _keys(spellings: list[str]) -> list[str]:
    own, *others = ("".join(plain_words(spelling)) for spelling in spellings)
    return [own, *(other for other in others if len(other) >= SHORTEST_OTHER_NAME)]
