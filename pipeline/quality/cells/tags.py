"""Lists of tags: real ones, printed ones, and text with a separator."""

import ast
import json
import re
import warnings
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.quality.cells.ballots import Ballot
from pipeline.quality.cells.text import (
    contains,
    filled,
    form_decoded,
    is_blank,
    matches,
    may_hold,
    only,
    text_array,
    trimmed,
)

TAGS = pa.list_(pa.string())
QUOTED = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
LOOKS_PRINTED = r"""^\[\s*(u?["']|\]$|.*["'].*\]$)|^[({]u?'.*[)}]$"""
PRINTED_LIST = re.compile(rf"[\[({{]\s*(?:u?{QUOTED}[\s,]*+)*+[\])}}]")  # NumPy prints no commas, and Python 2 a `u`.
BARE_ITEM = re.compile(r'\s*(?:"((?:[^"\\]|\\.)*+)"\s*(?:,|$)|([^,]+))')
ESCAPED_BYTE = r"%[23][0-9A-F]|%[C-E][0-9A-F]%[89AB][0-9A-F]"
MARKS = ";,|\n"
PHRASE_OR_WORD = re.compile(r'"([^"]+)"(?!\S)|(\S+)')


def is_list(raw: pa.Array) -> bool:
    return isinstance(raw.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def read_tags(raw: pa.Array, separator: str | None, ballot: Ballot | None = None) -> pa.Array:
    """Each cell's tags, without blank ones. A printed list that is broken gives null."""
    text, ballot = trimmed(raw), ballot or Ballot()
    is_printed = contains(text, LOOKS_PRINTED, needs="[({").fill_null(False)
    if not is_printed.true_count:
        return without_blank_tags(_split(text, separator, ballot))
    printed = only(text, is_printed).dictionary_encode()
    with warnings.catch_warnings(action="ignore"):  # Python warns of an unknown escape in a literal.
        lists = text_array([_printed_list(cell) for cell in printed.dictionary.to_pylist()], TAGS)
    separated = _split(only(text, pc.invert(is_printed)), separator, ballot)
    return without_blank_tags(pc.if_else(is_printed, lists.take(printed.indices), separated))


def _printed_list(cell: str) -> list[str] | None:
    if cell.count("[") == 1 and "{" not in cell:  # Nothing nested reaches the JSON parser, which recurses.
        with suppress(ValueError):
            tags = json.loads(cell, parse_int=str, parse_float=str)
            return tags if set(map(type, tags)) <= {str, type(None)} else None
    if not PRINTED_LIST.fullmatch(cell):
        return None
    try:
        return [_unquoted(item) if "\\" in item else item[1:-1] for item in re.findall(QUOTED, cell)]
    except (ValueError, SyntaxError):
        return None


def _unquoted(item: str) -> str:
    try:
        return json.loads(item)
    except ValueError:
        return ast.literal_eval(item)


def is_form_encoded(text: pa.Array, ballot: Ballot) -> bool:
    """As in tables cut from YFCC100M: some byte is escaped, and no cell has what would have been."""
    if not ballot.anywhere("escapes", contains(text, ESCAPED_BYTE, needs="%").true_count):
        return False
    return not ballot.anywhere("unescaped", pc.match_substring_regex(text, r"[^\w,+%.*~-]").true_count)


def form_decoded_tags(text: pa.Array) -> pa.Array:
    """Split first, since a tag may hold an escaped comma."""
    lists = pc.split_pattern(text.fill_null(""), ",")
    return without_blank_tags(pa.ListArray.from_arrays(lists.offsets, form_decoded(lists.values)))


def _bare_list(cell: str) -> list[str]:
    """`sea,"portland, oregon",NULL`, from between PostgreSQL's braces. The word NULL would be in quotes."""
    items = BARE_ITEM.findall(cell)
    return [re.sub(r"\\(.)", r"\1", quoted) or bare.strip() for quoted, bare in items if bare.strip() != "NULL"]


def _split(text: pa.Array, separator: str | None, ballot: Ballot) -> pa.Array:
    is_enclosed = matches(text, r'(?s)\[[^\[\]]*\]|\{([^{}"]|"([^"\\]|\\.)*")*\}', needs="[{")
    if ballot.everywhere("brackets", is_enclosed.true_count, filled(text)):  # As Spark and SQL print lists.
        text = pc.utf8_slice_codeunits(text, 1, -1)
        if separator in (None, ","):
            cells = text.fill_null("").dictionary_encode()
            return pa.array(map(_bare_list, cells.dictionary.to_pylist()), TAGS).take(cells.indices)
    text = text.fill_null("")
    separator = separator or _find_separator(text, ballot)
    if separator != " ":
        lists = pc.split_pattern(text, separator)
        return pa.ListArray.from_arrays(lists.offsets, pc.utf8_trim_whitespace(lists.values))
    # Flickr's own syntax: "golden gate" bridge
    has_phrase = contains(text, '"', needs='"')
    if not has_phrase.true_count:
        return pc.utf8_split_whitespace(text)
    quoted = only(text, has_phrase).dictionary_encode()
    lists = [[a or b for a, b in PHRASE_OR_WORD.findall(cell)] for cell in quoted.dictionary.to_pylist()]
    return pc.if_else(has_phrase, pa.array(lists, TAGS).take(quoted.indices), pc.utf8_split_whitespace(text))


def _find_separator(text: pa.Array, ballot: Ballot) -> str:
    """The commonest mark, unless it is so rare beside cells of bare words that it must be part of a tag."""
    if may_hold(text, '"'):  # A mark in a phrase is part of it.
        text = pc.replace_substring_regex(text, r'(^| )"[^"]*"( |$)', r"\1phrase\2")
    marked = {mark: contains(text, re.escape(mark), needs=mark) for mark in MARKS}
    counts = {mark: marked[mark].true_count for mark in MARKS}
    mark = ballot.decide("commonest mark", counts, lambda every: max(MARKS, key=every.__getitem__))
    spaces = pc.count_substring(text.filter(pc.invert(marked[mark])), " ").to_numpy()
    counts = {"marked": counts[mark], "many words": (spaces >= 3).sum(), "words": (spaces >= 1).sum()}
    is_common = ballot.decide("mark or space", counts, lambda n: n["marked"] > max(n["many words"], n["words"] / 10))
    return mark if is_common else " "


def without_blank_tags(lists: pa.Array) -> pa.Array:
    tags = lists.flatten()
    is_filled = pc.invert(is_blank(tags).fill_null(True))
    if not is_filled.false_count:
        return lists
    ends = np.concatenate([[0], pc.list_value_length(lists).fill_null(0).to_numpy().cumsum()])
    offsets = ends - np.searchsorted(pc.indices_nonzero(pc.invert(is_filled)).to_numpy().astype(np.int64), ends)
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), tags.filter(is_filled), TAGS, mask=lists.is_null())
