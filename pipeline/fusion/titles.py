"""The runs of words in titles that may be terms."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex
import scipy.sparse as sp

from pipeline.fusion.matrices import ones_at
from pipeline.numbering import item_offsets, lasting_hashes, number_as_met, number_distinct, positions_in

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
    hashes: np.ndarray
    """Of each photo's whole title."""

    @classmethod
    def of(cls, titles: pa.ChunkedArray, tag_keys: pa.Array) -> Self:
        distinct, title_of_photo = number_distinct(titles.fill_null(""), np.int32)
        words, word_nums, title_of_word = _words_of(distinct)
        found = list(_runs(words, word_nums, title_of_word, tag_keys))
        # Of the runs that spell one key, the shortest is shown, and of those the first.
        listed = pa.concat_tables([runs for runs, _, _ in found])
        keys, key_nums = number_distinct(listed["key"], np.int32)
        spaced = listed["spaced"].take(np.unique(key_nums, return_index=True)[1]).combine_chunks()
        starts = np.cumsum([0, *(len(runs) for runs, _, _ in found)])
        columns = np.concatenate([key_nums[start:][nums] for start, (_, nums, _) in zip(starts, found, strict=False)])
        of_title = ones_at(np.concatenate([rows for _, _, rows in found]), columns, (len(distinct), len(keys)))
        return cls(keys, spaced, of_title[title_of_photo], lasting_hashes(distinct)[title_of_photo])


def _words_of(titles: pa.Array) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """The distinct words, and the number and the title of each word of each title, in order.

    No word holds a space or is changed by what lies beyond one, so only the distinct pieces between spaces are read.
    """
    split = pc.split_pattern(titles, " ")
    pieces, piece_nums = number_as_met(split.flatten())
    lists = pa.array(map(title_words, pieces.to_pylist()), pa.list_(pa.string()), size=len(pieces))
    words, nums = number_as_met(lists.flatten())
    by_piece = pa.ListArray.from_arrays(item_offsets(lists), nums).take(piece_nums)
    by_title = pa.ListArray.from_arrays(item_offsets(by_piece)[item_offsets(split)], by_piece.flatten())
    by_title = pc.list_slice(by_title, 0, MOST_TITLE_WORDS)
    title_of_word = np.repeat(np.arange(len(titles), dtype=np.int32), pc.list_value_length(by_title).to_numpy())
    used, word_nums = number_as_met(by_title.flatten())
    return words.take(used), word_nums, title_of_word


def _runs(
    words: pa.Array, word_nums: np.ndarray, title_of_word: np.ndarray, tag_keys: pa.Array
) -> Iterator[tuple[pa.Table, np.ndarray, np.ndarray]]:
    """For each length: its distinct runs that may be terms, as they are met, and each use's run and title."""
    is_number, has_next = np.asarray(pc.utf8_is_digit(words)), np.diff(title_of_word, append=-1) == 0
    lasts, run_nums, members = np.arange(len(word_nums), dtype=np.int32), word_nums, [np.arange(len(words))]
    for length in range(1, MOST_WORDS_IN_A_TAG + 1):
        if length > 1:
            goes_on = has_next[lasts]
            lasts = lasts[goes_on] + 1
            pairs, run_nums = number_as_met(pa.array(run_nums[goes_on] * np.int64(len(words)) + word_nums[lasts]))
            before, last = np.divmod(pairs.to_numpy(), len(words))
            members = [*(member[before] for member in members), last]
        keys = pc.binary_join_element_wise(*map(words.take, members), "")
        is_kept = (length <= 2) & ~is_number[members[0]] & ~is_number[members[-1]]
        is_kept |= positions_in(keys, tag_keys) >= 0
        spaced = pc.binary_join_element_wise(*(words.take(member[is_kept]) for member in members), " ")
        is_used, kept_nums = is_kept[run_nums], np.cumsum(is_kept, dtype=np.int32) - 1
        runs = pa.table({"key": keys.filter(is_kept), "spaced": spaced})
        yield runs, kept_nums[run_nums[is_used]], title_of_word[lasts[is_used]]
