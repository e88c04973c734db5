"""How one key may be a variant of another, judged by their letters alone."""

import re
import unicodedata
from collections.abc import Sequence

import regex
from rapidfuzz.distance import OSA, Postfix, Prefix

# Only in these scripts is a mark an accent that people leave off. Elsewhere it is a letter, as is the breve of й.
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}])\p{M}+|(?<=\p{Cyrillic})[\u0300\u0301]|(?<=е)\u0308")
_UNDECOMPOSED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
# In shorter words the accent is most of what tells them apart: año and ano, má and mà.
_SHORTEST_UNACCENTED = 4
_PLURAL_OF_F = regex.compile(r"(?:lea|loa|hoo|wol|cal|hal|shel|scar|dwar|whar)ves$")
_PLURALS = [
    (regex.compile(r"\p{Latin}{3}(?<!s)s$"), "s", ""),
    (regex.compile(r"\p{Latin}{2}(?:[sxzo]|[cs]h)es$"), "es", ""),
    (regex.compile(r"\p{Latin}{2}ies$"), "ies", "y"),
]
_DIGIT = regex.compile(r"\p{N}")
# One changed character of an ideographic or syllabic script, or of one that writes no vowels, is another word.
_ALPHABETIC = regex.compile(r"[\p{Latin}\p{Greek}\p{Cyrillic}\p{Armenian}\p{Georgian}]{5,64}")
_REPEATED = re.compile(r"(.)(?=\1)")
_NUMERAL = regex.compile(r"x{0,3}(?:ix|iv|v?i{0,3})")
_COMPASS_POINT = regex.compile(r"[nsew]?[ns][ew]")
_CODE_LETTERS = frozenset("ivxnsew")
_SHORT_WORD = 5
_VOWELS = frozenset("aeiouy")


def can_be_misspelt(key: str) -> bool:
    """Whether edit distance means anything for this key: an alphabet, no digits, and neither short nor huge."""
    return _ALPHABETIC.fullmatch(key) is not None


def word_form_pairs(keys: Sequence[str]) -> list[tuple[int, int]]:
    """Positions (plain, marked) of keys that differ by accents or by a regular plural ending, and have no digit."""
    position = {key: number for number, key in enumerate(keys)}
    return [
        (position[form], marked)
        for marked, key in enumerate(keys)
        for form in sorted((_unaccented(key) | _singulars(key)) - {key})
        if form in position and not _DIGIT.search(key)
    ]


def stems(key: str) -> set[str]:
    """The key and all that it may be a form of. Forms of one word share a stem."""
    if _DIGIT.search(key):
        return {key}
    spellings = _unaccented(key) | {key}
    return spellings.union(*map(_singulars, spellings))


def differ_by_accents(first: str, second: str) -> bool:
    return first in _unaccented(second) or second in _unaccented(first)


def slips(typo: str, word: str) -> tuple[str, ...] | None:
    """Name what turns `word` into `typo`, an edit or two away. None if that is more like a change of meaning."""
    start = Prefix.similarity(typo, word)
    end = Postfix.similarity(typo[start:], word[start:])
    typed, meant = typo[start : len(typo) - end], word[start : len(word) - end]
    if _changes_a_code(word[:start], typed, meant, word[len(word) - end :]):
        return None

    count = ("two edits",) if OSA.distance(typo, word) > 1 else ()
    singled = _REPEATED.sub("", typo), _REPEATED.sub("", word)
    if singled[0] == singled[1]:
        return ("doubled letter", *count)
    where = ("first letter",) * (start == 0) + ("last letter",) * (end == 0)
    if sorted(typed) == sorted(meant):
        return ("swap", *count, *where)
    if count:
        # Two edits close together make another word (east and west, a state's code), and so do two replaced letters
        # (north and south). It is different if one of them only doubles a letter.
        is_replacement = len(typed) == len(meant) and sum(a != b for a, b in zip(typed, meant, strict=True)) == 2
        is_another_word = is_replacement or max(len(typed), len(meant)) <= _SHORT_WORD
        has_doubling = typed and meant and OSA.distance(*singled) == 1
        return None if is_another_word and not has_doubling else (*count, *where)
    if typed == "s" and end == 0:  # A plural of something else, as photographs is beside photography.
        return None
    if typed and meant:
        return ("vowel" if {typed, meant} <= _VOWELS else "consonant", *where)
    return ("letter added at an end", *where) if typed and where else where


def _unaccented(key: str) -> set[str]:
    if key.isascii() or len(key) < _SHORTEST_UNACCENTED:
        return set()
    decomposed = (unicodedata.normalize("NFD", spelling) for spelling in (key, key.translate(_UMLAUTS)))
    return {unicodedata.normalize("NFC", _ACCENTS.sub("", text)).translate(_UNDECOMPOSED) for text in decomposed}


def _singulars(key: str) -> set[str]:
    if not key.endswith("s"):
        return set()
    if _PLURAL_OF_F.search(key):
        return {key.removesuffix("ves") + "f"}
    return {key.removesuffix(plural) + singular for pattern, plural, singular in _PLURALS if pattern.search(key)}


def _changes_a_code(before: str, typed: str, meant: str, after: str) -> bool:
    """Whether the edit turns one Roman numeral or compass point into another: louisxiv, worldwarii, lookingnnw."""
    if not _CODE_LETTERS.issuperset(typed + meant):
        return False

    def codes(letters: str) -> list[str]:
        left, right = before[len(before.rstrip(letters)) :], after[: len(after) - len(after.lstrip(letters))]
        return [left + typed + right, left + meant + right]

    numerals = codes("ivx")
    # A lone i more or less inside a word is only a letter.
    if all(map(_NUMERAL.fullmatch, numerals)) and (all(numerals) or not after):
        return True
    return not after.strip("nsew") and all(map(_COMPASS_POINT.fullmatch, codes("nsew")))
