"""Which spelling of a tag a photo is offered: its owner's commonest, else its title's, else the vocabulary's."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from pipeline.fusion.corpus import Corpus
from pipeline.fusion.facts import Facts
from pipeline.fusion.lore import Lore
from pipeline.fusion.matrices import (
    binary,
    column_sizes,
    entries_at,
    entry_rows,
    largest,
    one_hot,
    summed_by,
    with_data,
)


@dataclass(frozen=True)
class Spelling:
    owners: np.ndarray
    of_owner: sp.csr_array
    """(owners, tags): the spelling's number, plus 1."""
    of_title: sp.csr_array
    """(photos, tags): the same."""
    first_shown: int

    @classmethod
    def of(cls, lore: Lore, facts: Facts) -> Self:
        words, [by_term] = facts.words, lore.recall("spellings", _usual_spellings)
        tag_of_spelling = words.tag_of_term[words.term_of_spelling]
        uses = (summed_by(facts.owners, facts.spellings), facts.titles @ by_term)
        of_owner, of_title = (_best(each, tag_of_spelling, len(words.tags)) for each in uses)
        return cls(facts.owners, of_owner, of_title, words.first_shown)

    def offered(self, photo_nums: np.ndarray, tag_nums: np.ndarray) -> np.ndarray:
        own, titled = (
            entries_at(self.of_owner, self.owners[photo_nums], tag_nums),
            entries_at(self.of_title, photo_nums, tag_nums),
        )
        return np.select([own > 0, titled > 0], [own - 1, titled - 1], self.first_shown + tag_nums)


def _usual_spellings(corpus: Corpus) -> tuple[sp.csr_array]:
    """(terms, spellings): a title's word is written as the vocabulary shows it, or else as most owners type it."""
    facts = corpus.facts
    words, owners = facts.words, column_sizes(summed_by(facts.owners, facts.spellings))
    merit = np.where(np.arange(len(words.spellings)) < words.first_shown, owners, 1e9)
    by_term = one_hot(words.term_of_spelling, len(words.terms)).T.tocsr()
    return (binary(largest(with_data(by_term, merit[by_term.indices]), 1)),)


def _best(uses: sp.csr_array, tag_of_spelling: np.ndarray, tag_count: int) -> sp.csr_array:
    rows, tags = entry_rows(uses), tag_of_spelling[uses.indices]
    order = np.lexsort((uses.indices, -uses.data, tags, rows))
    order = order[tags[order] >= 0]
    best = order[np.unique(rows[order] * tag_count + tags[order], return_index=True)[1]]
    return sp.csr_array((uses.indices[best] + 1, (rows[best], tags[best])), (uses.shape[0], tag_count))
