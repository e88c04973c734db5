"""Every pair of words within an edit or two, without comparing every pair.

Two words within k edits become equal when at most k letters are deleted from each. So each word is filed under
everything that such deletions make of it, and only words filed together are compared.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import OSA
from rapidfuzz.process import cpdist

from pipeline.numbering import sorted_distinct
from pipeline.parallel import Workers

# Two edits are allowed where both words are this long. Shorter words have too many neighbours to mean anything.
TWO_EDITS_FROM = 8
_BASE = np.uint64(0x9E3779B97F4A7C15)

# Words of one length: their positions in the whole list, and the words.
Shelf = tuple[np.ndarray, np.ndarray]


def close_pairs(words: Sequence[str], workers: Workers) -> np.ndarray:
    """The sorted (n, 2) positions i < j of distinct, non-empty words that are one edit apart, or two if both are long.

    An edit inserts, deletes or replaces a letter, or swaps two neighbours. A word costs its length squared.
    """
    by_length = defaultdict(list)
    for position, word in enumerate(words):
        by_length[len(word)].append(position)
    shelves = {length: (np.array(at), np.array([words[i] for i in at])) for length, at in by_length.items()}

    parts = []
    for left in range(max(shelves, default=-1) + 1):
        lengths = [left, left + 1, left + 2] if left + 2 >= TWO_EDITS_FROM else [left, left + 1]
        if part := [shelves[length] for length in lengths if length in shelves]:
            parts.append((left, part))
    found = workers.map(_pairs_sharing_a_remainder, parts, len(words), label="comparing spellings")
    codes = sorted_distinct(np.concatenate([np.empty(0, np.int64), *found]))
    return np.column_stack(np.divmod(codes, max(len(words), 1)))


def _pairs_sharing_a_remainder(part: tuple[int, list[Shelf]], count: int) -> np.ndarray:
    """Close pairs, as i * count + j, among words that deletions turn into the same `left` letters."""
    left, shelves = part
    positions = np.concatenate([at for at, _ in shelves])
    words = np.concatenate([shelf for _, shelf in shelves])

    # A word's number rides in the low bits of each hash, so one plain sort files everything.
    bits = np.uint64(len(words).bit_length())
    entries, start = [], 0
    for _, shelf in shelves:
        numbers = np.arange(start, start := start + len(shelf), dtype=np.uint64)
        entries.append((_remainder_hashes(shelf, left) >> bits << bits | numbers[:, None]).ravel())
    filed = sorted_distinct(np.concatenate(entries))
    hashes = filed >> bits
    members = (filed - (hashes << bits)).astype(np.int64)

    together = [np.empty(0, np.int64)]
    at, gap = np.flatnonzero(hashes[1:] == hashes[:-1]), 1
    while len(at):
        together.append(members[at] * len(words) + members[at + gap])
        gap += 1
        at = at[at + gap < len(hashes)]
        at = at[hashes[at] == hashes[at + gap]]
    first, second = np.divmod(sorted_distinct(np.concatenate(together)), len(words))

    texts, lengths = words.astype(object), np.strings.str_len(words)
    allowed = np.where(np.minimum(lengths[first], lengths[second]) >= TWO_EDITS_FROM, 2, 1)
    is_close = cpdist(texts[first], texts[second], scorer=OSA.distance, score_cutoff=2) <= allowed
    first, second = positions[first[is_close]], positions[second[is_close]]
    return np.minimum(first, second) * count + np.maximum(first, second)


def _remainder_hashes(words: np.ndarray, left: int) -> np.ndarray:
    """(words, ways): the hash Σ letter[k] · BASE^(k+1) of each way to delete all but `left` letters."""
    letters = words.view(np.uint32).reshape(len(words), -1).astype(np.uint64)
    length = letters.shape[1]
    powers = np.cumprod(np.full(length, _BASE))

    def sums(shift: int) -> np.ndarray:
        """Column k sums the letters before k, each moved `shift` places to the left."""
        return np.pad(np.cumsum(letters * np.roll(powers, shift), axis=1), ((0, 0), (1, 0)))

    unmoved = sums(0)
    if length == left:
        return unmoved[:, -1:]
    once = sums(1)
    before = unmoved[:, :-1] - once[:, 1:]
    if length == left + 1:
        return before + once[:, -1:]
    twice = sums(2)
    after = once[:, :-1] - twice[:, 1:] + twice[:, -1:]
    first, second = np.triu_indices(length, 1)
    return before[:, first] + after[:, second]
