"""The runs of words in titles that may be terms."""

import unicodedata
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex
import scipy.sparse as sp

from pipeline.fusion.matrices import ones_at
from pipeline.numbering import number_distinct, positions_in, rows_of_items

WORD = regex.compile(r"[\p{L}\p{M}]+|\p{N}+|#")
MOST_WORDS_IN_A_TAG = 5
MOST_TITLE_WORDS = 40


def title_words(title: str) -> list[str]:
    return WORD.findall(unicodedata.normalize("NFKC", title).casefold().replace("'", ""))[:MOST_TITLE_WORDS]


@dataclass(frozen=True)
class TitleRuns:
    """Runs that spell a tag, and other words and pairs of words."""

    keys: pa.Array
    """Each distinct run, without spaces, sorted."""
    spaced: pa.Array
    of_photo: sp.csr_array
    """(photos, runs)"""

    @classmethod
    def of(cls, titles: pa.ChunkedArray, tag_keys: pa.Array) -> Self:
        distinct, title_of_photo = number_distinct(titles.fill_null(""))
        lists = pa.array(map(title_words, distinct.to_pylist()), pa.list_(pa.string()), size=len(distinct))
        words, title_of_word = lists.flatten(), rows_of_items(lists)
        is_number, found = np.asarray(pc.utf8_is_digit(words)), []
        for length in range(1, MOST_WORDS_IN_A_TAG + 1):
            firsts = np.flatnonzero(title_of_word[length - 1 :] == title_of_word[: max(len(words) - length + 1, 0)])
            members = [words.take(firsts + step) for step in range(length)]
            keys = pc.binary_join_element_wise(*members, "")
            is_plain = (length <= 2) & ~is_number[firsts] & ~is_number[firsts + length - 1]
            spaced = pc.binary_join_element_wise(*members, " ")
            runs = pa.table({"title": title_of_word[firsts], "key": keys, "spaced": spaced})
            found.append(runs.filter(is_plain | (positions_in(keys, tag_keys) >= 0)))
        runs = pa.concat_tables(found)
        keys, key_nums = number_distinct(runs["key"])
        of_title = ones_at(runs["title"].to_numpy(), key_nums, (len(distinct), len(keys)))
        spaced = runs["spaced"].take(positions_in(keys, runs["key"])).combine_chunks()
        return cls(keys, spaced, of_title[title_of_photo])
