"""The facts about all photos of a run, and the ties between them."""

from dataclasses import dataclass
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from pipeline.fusion.facts import Facts, Names, positions_of
from pipeline.fusion.matrices import binary, ones_at
from pipeline.fusion.words import Words
from pipeline.material import Material
from pipeline.numbering import positions_in


@dataclass(frozen=True)
class Catalog:
    facts: Facts
    social: dict[str, pa.Table]
    """`contacts`, `memberships` and `similarities`."""

    @classmethod
    def of(cls, material: Material, without: tuple[str, ...]) -> Self:
        photos, graph = without_titles(material.read("photos"), without), material.graph
        social = {
            name: material.read(name)[: 0 if "social" in without else None] for name in ("contacts", "memberships")
        }
        social["similarities"] = material.similarities[: 0 if "pixels" in without else None]
        words, runs = Words.of(photos["title"], material.read("vocabulary"), graph.names("tag"))
        places, clusters = graph.names("place"), material.read("clusters")
        centres = positions_of(clusters.take(positions_in(places, clusters["place_id"])))
        names = Names(words, places, centres, pc.unique(photos["owner_id"]).sort())
        return cls(Facts.of(names, photos, material.read("photo_places")["place_id"], runs), social)

    def ties(self, name: str) -> sp.csr_array:
        """(owners, owners) for `contacts`, and (owners, groups) for `memberships`."""
        table, owner_ids = self.social[name], self.facts.names.owner_ids
        others = owner_ids if name == "contacts" else pc.unique(table[1]).sort()
        ties = ones_at(positions_in(table[0], owner_ids), positions_in(table[1], others), (len(owner_ids), len(others)))
        return binary(ties + ties.T.tocsr()) if name == "contacts" else ties


def without_titles(photos: pa.Table, without: tuple[str, ...]) -> pa.Table:
    if "title" not in without:
        return photos
    return photos.drop_columns("title").append_column("title", pa.nulls(len(photos), pa.string()))
