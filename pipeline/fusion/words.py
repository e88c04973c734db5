"""Tags and titles as numbers. A term is a tag's key, or a word or pair of words from titles."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from pipeline.fusion.matrices import binary, column_sizes, one_hot, ones_at
from pipeline.fusion.titles import TitleRuns
from pipeline.numbering import lasting_hashes, number_distinct, positions_in, rows_of_items
from pipeline.tags.junk import spells_coordinates
from pipeline.tags.normalising import tag_key

SHORTEST_PART, LONGEST_COMPOUND = 3, 40


@dataclass(frozen=True)
class Words:
    spellings: pa.Array
    """Each as it was typed, and after those each tag as the vocabulary shows it."""
    is_machine_tag: np.ndarray
    term_of_spelling: np.ndarray
    keys: pa.Array
    """Of the terms. Those of spellings come first."""
    terms: pa.Array
    """As a reason shows them."""
    tag_of_term: np.ndarray
    """-1 for a term that is no tag of the vocabulary."""
    hashes: np.ndarray
    """Unlike the terms' numbers, these stay the same from night to night."""
    tags: pa.Array
    parts: sp.csr_array
    """(terms, tags): how much of the term is the tag, where it is a part of it."""

    @classmethod
    def of(cls, titles: pa.ChunkedArray, vocabulary: pa.Table, tags: pa.Array) -> tuple[Self, TitleRuns]:
        # Junk is never offered, but it is evidence. Coordinates would give a hidden position away.
        is_coordinate = [spells_coordinates(spelling) for spelling in vocabulary["spelling"].to_pylist()]
        vocabulary = vocabulary.filter(pa.array(np.logical_not(is_coordinate), pa.bool_()))
        spellings = pa.concat_arrays([vocabulary["spelling"].combine_chunks(), tags.cast(pa.string())])
        tag_keys, term_of_spelling = number_distinct(_keys_of(spellings))
        runs = TitleRuns.of(titles, tag_keys)
        is_new = (column_sizes(runs.of_photo) > 1) & (positions_in(runs.keys, tag_keys) < 0)
        keys, terms = (pa.concat_arrays([tag_keys, each.filter(is_new)]) for each in (runs.keys, runs.spaced))

        tag_of_term = np.full(len(keys), -1)
        tag_of_term[term_of_spelling] = np.r_[positions_in(vocabulary["tag"], tags), np.arange(len(tags))]
        is_machine_tag = np.r_[np.asarray(pc.equal(vocabulary["outcome"], "machine_tag")), np.zeros(len(tags), bool)]
        parts = _parts(tag_keys.to_pylist(), tag_of_term, len(tags))
        hashes = lasting_hashes(keys).astype(np.int64)
        return cls(spellings, is_machine_tag, term_of_spelling, keys, terms, tag_of_term, hashes, tags, parts), runs

    @property
    def first_shown(self) -> int:
        return len(self.spellings) - len(self.tags)

    @property
    def tag_keys(self) -> pa.Array:
        return self.keys[: self.term_of_spelling.max(initial=-1) + 1]

    def in_titles(self, runs: TitleRuns) -> sp.csr_array:
        """(photos, terms)"""
        return binary(runs.of_photo @ one_hot(positions_in(runs.keys, self.keys), len(self.keys)))

    def in_tags(self, tags: pa.ChunkedArray) -> sp.csr_array:
        """(photos, spellings). A new spelling of a known term counts as the first known one."""
        typed, typed_nums = number_distinct(pc.list_flatten(tags))
        nums = positions_in(typed, self.spellings)
        new = np.flatnonzero(nums < 0)
        nums[new] = positions_in(_keys_of(typed.take(new)), self.keys.take(self.term_of_spelling))
        return ones_at(rows_of_items(tags), nums[typed_nums], (len(tags), len(self.spellings)))


def _keys_of(spellings: pa.Array) -> pa.Array:
    return pa.array([tag_key(spelling) for spelling in spellings.to_pylist()], pa.string())


def _parts(tag_keys: list[str], tag_of_term: np.ndarray, tag_count: int) -> sp.csr_array:
    """`redwoodnationalpark` holds `redwood`, `nationalpark` and `park`."""
    tag_of = {term: tag for term, tag in zip(tag_keys, tag_of_term.tolist(), strict=False) if tag >= 0}
    shares: dict[tuple[int, int], float] = {}
    for number, term in enumerate(tag_keys):
        length = len(term) if len(term) <= LONGEST_COMPOUND else 0
        starts = {0}
        for start in range(length - SHORTEST_PART + 1):
            # A part begins where another ends, or else ends the term.
            for stop in range(start + SHORTEST_PART, length + 1) if start in starts else (length,):
                if stop - start < length and (tag := tag_of.get(term[start:stop])) is not None:
                    shares[number, tag] = (stop - start) / length
                    starts.add(stop)
    rows, columns = np.array(list(shares), int).reshape(-1, 2).T
    return sp.csr_array((np.fromiter(shares.values(), np.float32), (rows, columns)), (len(tag_of_term), tag_count))
