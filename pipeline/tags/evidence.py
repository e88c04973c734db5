"""Whether the evidence says that two similar keys are one tag. When it is unsure, both stay."""

from collections.abc import Sequence
from math import log

import numpy as np
import pyarrow as pa
from scipy import sparse

from pipeline.numbering import number_as_met
from pipeline.tags.variants import differ_by_accents, slips

# A word needs this many times the witnesses of its misspelling.
LEAST_RATIO = 2.5
# Points are roughly log-odds that a pair is a misspelling, rounded from a logistic fit to labelled pairs.
LEAST_POINTS = 0.25
SLIP_POINTS = {
    "doubled letter": 1.25,
    "swap": 0.5,
    "vowel": -1.0,
    "consonant": -2.5,
    "two edits": -2.0,
    "first letter": -1.0,
    "last letter": -1.25,
    "letter added at an end": -2.5,  # It makes an adjective or another model more often than a typo.
}
# A longer key is several words, and an edit may well change one of them into another.
LONGEST_WORD = 13
RUN_LETTERS = 4
# Two forms with very many witnesses each must keep company this alike.
FORM_LIKENESS = 0.75


def is_word_form(first: str, second: str, witnesses: int, likeness: float) -> bool:
    """Whether a plural or an accent leaves the meaning as it is: tree and trees, but not fall and falls.

    `witnesses` counts the rarer form's. The more there are, the better their company is measured and the more alike
    it must be. A long word seldom has a second meaning, so its first few witnesses need show nothing.
    """
    short = 7 if differ_by_accents(first, second) else 4
    excused = max(min(len(first), len(second)) - short, 0)
    return likeness >= FORM_LIKENESS * (witnesses - excused) / (witnesses + 3)


def letter_runs(keys: Sequence[str]) -> sparse.csr_array:
    """Keys by the runs of four letters that they hold. A space stands before and after each key."""
    sizes = np.array([max(len(key) + 3 - RUN_LETTERS, 0) for key in keys], np.int32)
    letters = np.frombuffer("".join(f" {key} " for key in keys).encode("utf-32-le"), np.uint32)
    offsets = np.cumsum(np.r_[0, sizes], dtype=np.int32)
    # The last three letters of a padded key start no run.
    starts = np.arange(offsets[-1]) + (RUN_LETTERS - 1) * np.repeat(np.arange(len(keys)), sizes)
    windows = np.column_stack([letters[step:][starts] for step in range(RUN_LETTERS)])
    runs = pa.Array.from_buffers(pa.binary(RUN_LETTERS * letters.itemsize), len(starts), [None, pa.py_buffer(windows)])
    distinct, nums = number_as_met(runs)
    matrix = sparse.csr_array((np.ones(len(nums), bool), nums.copy(), offsets), (len(keys), len(distinct)))
    matrix.sum_duplicates()
    return matrix


def familiarities(runs: sparse.csr_array, is_used: np.ndarray, typos: np.ndarray, words: np.ndarray) -> np.ndarray:
    """How many used keys hold the rarest run that each typo has and its word lacks, or 1 if there is none.

    A typo tends to make a run that no other key has.
    """
    holders = np.bincount(runs.indices[np.repeat(is_used, np.diff(runs.indptr))], minlength=runs.shape[1])
    made, least = runs[typos] > runs[words], np.ones(len(typos), np.int64)
    has_any = np.diff(made.indptr) > 0
    least[has_any] = np.minimum.reduceat(holders[made.indices], made.indptr[:-1][has_any])
    return least


def slip_evidence(typo: str, word: str) -> tuple[float, float]:
    """What the letters alone say of `typo` as a slip for `word`: points, and how its witnesses count against it."""
    made = slips(typo, word)
    if made is None:
        return -np.inf, 0
    points = -11.1 + 5.6 * log(min(len(typo), len(word), LONGEST_WORD)) + sum(SLIP_POINTS[slip] for slip in made)
    # An ending that several people use is a word of its own, as photograph is beside photography.
    return points, 2.3 if "last letter" in made else 1.3


def misspelling_points(
    letters: np.ndarray, witnesses: tuple[np.ndarray, np.ndarray], likeness: np.ndarray, familiarity: np.ndarray
) -> np.ndarray:
    """Weigh all the evidence on pairs of a typo and a word. `letters` has each pair's `slip_evidence`."""
    points, doubt = letters.T
    return (
        points - doubt * np.log(witnesses[0]) + 0.5 * np.log(witnesses[1]) + 1.9 * likeness - 0.5 * np.log(familiarity)
    )
