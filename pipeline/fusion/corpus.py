"""The facts about all photos of a run, and the links between them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from pipeline.fusion.facts import Facts, Names, positions_of
from pipeline.fusion.matrices import binary, ones_at
from pipeline.fusion.words import Words
from pipeline.material import Material
from pipeline.numbering import positions_in


class Available(NamedTuple):
    """Which of the optional sources there are. Each adds features, so trees fit only the sources that they learnt."""

    contacts: bool
    memberships: bool
    similarities: bool
    images: bool
    upload_dates: bool
    """If not, ids give the order of the uploads."""
    dates_taken: bool


@dataclass(frozen=True)
class Corpus:
    facts: Facts
    links: dict[str, pa.Table]
    """`contacts`, `memberships` and `similarities`."""
    available: Available

    @classmethod
    def of(cls, material: Material, without: tuple[str, ...]) -> Self:
        photos = without_titles(material.read("photos"), without)
        links = {
            name: material.read(name)[: 0 if "social" in without else None] for name in ("contacts", "memberships")
        }
        links["similarities"] = material.similarities[: 0 if "pixels" in without else None]
        words, runs = Words.of(photos["title"], material.read("vocabulary"), material.names("tag"))
        places, clusters = material.names("place"), material.read("clusters")
        centres = positions_of(clusters.take(positions_in(places, clusters["place_id"])))
        names = Names(words, places, centres, pc.unique(photos["owner_id"]).sort())
        facts = Facts.of(names, photos, material.read("photo_places")["place_id"], runs)
        uploaded, taken = (pc.count(photos[column]).as_py() for column in ("uploaded_at", "taken_at"))
        available = Available(
            **{name: len(table) > 0 for name, table in links.items()},
            images="pixels" not in without and len(material.images.photo_ids) > 0,
            upload_dates=bool(2 * uploaded > np.isfinite(facts.id_numbers()).sum()),
            dates_taken=taken > 0,
        )
        return cls(facts, links, available)

    def ties(self, name: str) -> sp.csr_array:
        """(owners, owners) for `contacts`, and (owners, groups) for `memberships`."""
        table, owner_ids = self.links[name], self.facts.names.owner_ids
        others = owner_ids if name == "contacts" else pc.unique(table[1]).sort()
        ties = ones_at(positions_in(table[0], owner_ids), positions_in(table[1], others), (len(owner_ids), len(others)))
        return binary(ties + ties.T.tocsr()) if name == "contacts" else ties


def without_titles(photos: pa.Table, without: tuple[str, ...]) -> pa.Table:
    if "title" not in without:
        return photos
    return photos.drop_columns("title").append_column("title", pa.nulls(len(photos), pa.string()))
