"""What is known of some photos, as arrays. All evidence comes from here, so what is hidden here is hidden from it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from pipeline.fusion.matrices import binary, entry_rows, one_hot, summed_by, with_data
from pipeline.fusion.nearness import REACH_M, places_within
from pipeline.fusion.titles import TitleRuns
from pipeline.fusion.words import Words
from pipeline.numbering import positions_in
from pipeline.places.sphere import unit_vectors
from pipeline.witnesses import owner_numbers, upload_batches, witnesses

KINDS = ("tags", "places")
DAY_US = 86_400e6


@dataclass(frozen=True)
class Names:
    """What the numbers of a catalog's terms, tags, places and owners stand for."""

    words: Words
    places: pa.Array
    centres: np.ndarray
    """(places, 3)"""
    owner_ids: pa.Array


@dataclass(frozen=True)
class Facts:
    names: Names
    is_tag_kept: np.ndarray
    """A tag that hiding has made rare is gone, as if those photos had never had it."""
    photos: pa.Table
    """`photo_id`, `owner_id`, `uploaded_at` and `taken_at`."""
    owner_nums: np.ndarray
    """Among the catalog's owners. -1 for a new one."""
    spellings: sp.csr_array
    """(photos, spellings)"""
    titles: sp.csr_array
    """(photos, terms)"""
    title_hashes: np.ndarray
    """Unlike a title's terms, these depend on no other photo."""
    positions: np.ndarray
    """(photos, 3): unit vectors, or NaN."""
    place_nums: np.ndarray
    """-1 without a place of the catalog."""
    near_places: sp.csr_array
    """(photos, places): those whose centre is within `REACH_M`."""

    @classmethod
    def of(cls, names: Names, photos: pa.Table, place_ids: pa.ChunkedArray, runs: TitleRuns) -> Self:
        positions = positions_of(photos)
        return cls(
            names=names,
            is_tag_kept=np.ones(len(names.words.tags), bool),
            photos=photos.select(["photo_id", "owner_id", "uploaded_at", "taken_at"]),
            owner_nums=positions_in(photos["owner_id"], names.owner_ids),
            spellings=names.words.in_tags(photos["tags"]),
            titles=names.words.in_titles(runs),
            title_hashes=runs.hashes,
            positions=positions,
            place_nums=positions_in(place_ids, names.places),
            near_places=places_within(positions, names.centres, REACH_M),
        )

    def around(self, rows: np.ndarray) -> tuple["Facts", np.ndarray]:
        """The facts about all photos of these photos' owners, and these photos' rows there."""
        kept = np.flatnonzero(np.isin(self.owner_nums, self.owner_nums[rows], kind="table"))
        if len(kept) == len(self):
            return self, rows
        by_photo = ("owner_nums", "spellings", "titles", "title_hashes", "positions", "place_nums", "near_places")
        some = replace(self, photos=self.photos.take(kept), **{name: getattr(self, name)[kept] for name in by_photo})
        return some, np.searchsorted(kept, rows)

    def bare(self) -> Self:
        """Without what has been worked out from them, which is quicker to redo than to send to a worker."""
        return replace(self)

    def __len__(self) -> int:
        return len(self.photos)

    @property
    def words(self) -> Words:
        return self.names.words

    @property
    def is_placed(self) -> np.ndarray:
        return ~np.isnan(self.positions[:, 0])

    def lacking(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Which of these photos get `tags`, and which `places`."""
        return {"tags": np.ones(len(rows), bool), "places": ~self.is_placed[rows]}

    def items(self, kind: str) -> sp.csr_array:
        """(photos, items) for `tags` or `places`."""
        return self.tagging if kind == "tags" else self.near_places

    @cached_property
    def owners(self) -> np.ndarray:
        """Among these photos' owners, from 0 with no gaps."""
        return owner_numbers(self.photos)

    @cached_property
    def terms(self) -> sp.csr_array:
        """(photos, terms): those of its tags, rare ones included."""
        return binary(self.spellings @ one_hot(self.words.term_of_spelling, len(self.words.terms)))

    @cached_property
    def said(self) -> sp.csr_array:
        """(photos, terms): those of its tags and of its title."""
        return binary(self.terms + self.titles)

    @cached_property
    def tag_of_term(self) -> sp.csr_array:
        """(terms, tags)"""
        every = one_hot(self.words.tag_of_term, len(self.words.tags))
        return binary(with_data(every, self.is_tag_kept[every.indices]))

    @cached_property
    def tagging(self) -> sp.csr_array:
        """(photos, tags)"""
        return binary(self.terms @ self.tag_of_term)

    @cached_property
    def batches(self) -> np.ndarray:
        return upload_batches(self._with_tags)

    @cached_property
    def witnesses(self) -> np.ndarray:
        return witnesses(self._with_tags)

    @cached_property
    def owner_tags(self) -> sp.csr_array:
        """(owners, tags): on how many of their photos."""
        return summed_by(self.owners, self.tagging)

    @cached_property
    def votes(self) -> sp.csr_array:
        """(photos, tags): as `tagging`, but each batch weighs the same."""
        return with_data(self.tagging, 1 / np.bincount(self.batches)[self.batches][entry_rows(self.tagging)])

    def days(self, column: str) -> np.ndarray:
        """NaN where it is unknown."""
        return self.photos[column].cast(pa.int64()).to_numpy().astype(float) / DAY_US

    def id_numbers(self) -> np.ndarray:
        """The number that each id ends in, or NaN. Flickr's and a camera's both count up."""
        digits = pc.extract_regex(self.photos["photo_id"], r"(?P<number>\d{1,18})\D*$")
        return pc.struct_field(digits, "number").cast(pa.float64()).to_numpy()

    @property
    def _with_tags(self) -> pa.Table:
        tags = pa.DictionaryArray.from_arrays(self.spellings.indices, self.words.spellings)
        return self.photos.append_column("tags", pa.LargeListArray.from_arrays(self.spellings.indptr, tags))


def as_lists(matrix: sp.csr_array, names: pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(pa.array(matrix.indptr, pa.int32()), names.take(matrix.indices))


def positions_of(table: pa.Table) -> np.ndarray:
    vectors = unit_vectors(table["latitude"].to_numpy(), table["longitude"].to_numpy())
    return vectors.reshape(len(table), 3)
