"""Lists of tags: real ones, printed ones, and text with a separator."""

import ast
import json
import re
import warnings
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.quality.cells.text import as_text, form_decoded, matches, only, text_array, trimmed

TAGS = pa.list_(pa.string())
QUOTED = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
LOOKS_PRINTED = r"""^\[\s*(u?["']|\]$|.*["'].*\]$)|^[({]u?'.*[)}]$"""
PRINTED_LIST = re.compile(rf"[\[({{]\s*(?:u?{QUOTED}[\s,]*+)*+[\])}}]")  # NumPy prints no commas, and Python 2 a `u`.
BARE_ITEM = re.compile(r'\s*(?:"((?:[^"\\]|\\.)*+)"\s*(?:,|$)|([^,]+))')
ESCAPED_BYTE = r"%[23][0-9A-F]|%[C-E][0-9A-F]%[89AB][0-9A-F]"
PHRASE_OR_WORD = re.compile(r'"([^"]+)"(?!\S)|(\S+)')


def is_list(raw: pa.Array) -> bool:
    return isinstance(raw.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def read_tags(raw: pa.Array, separator: str | None) -> pa.Array:
    """Each cell's tags, without blank ones. A printed list that is broken gives null."""
    text = trimmed(raw)
    is_printed = pc.match_substring_regex(text, LOOKS_PRINTED).fill_null(False)
    if not is_printed.true_count:
        return without_blank_tags(_split(text, separator))
    printed = only(text, is_printed).dictionary_encode()
    with warnings.catch_warnings(action="ignore"):  # Python warns of an unknown escape in a literal.
        lists = text_array([_printed_list(cell) for cell in printed.dictionary.to_pylist()], TAGS)
    separated = _split(only(text, pc.invert(is_printed)), separator)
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


def is_form_encoded(text: pa.Array) -> bool:
    """As in tables cut from YFCC100M: some byte is escaped, and no cell has what would have been."""
    return not pc.match_substring_regex(text, r"[^\w,+%.*~-]").true_count and bool(
        pc.match_substring_regex(text, ESCAPED_BYTE).true_count
    )


def form_decoded_tags(text: pa.Array) -> pa.Array:
    """Split first, since a tag may hold an escaped comma."""
    lists = pc.split_pattern(text.fill_null(""), ",")
    return without_blank_tags(pa.ListArray.from_arrays(lists.offsets, form_decoded(lists.values)))


def _bare_list(cell: str) -> list[str]:
    """`sea,"portland, oregon",NULL`, from between PostgreSQL's braces. The word NULL would be in quotes."""
    items = BARE_ITEM.findall(cell)
    return [re.sub(r"\\(.)", r"\1", quoted) or bare.strip() for quoted, bare in items if bare.strip() != "NULL"]


def _split(text: pa.Array, separator: str | None) -> pa.Array:
    if pc.all(
        matches(text, r'(?s)\[[^\[\]]*\]|\{([^{}"]|"([^"\\]|\\.)*")*\}')
    ).as_py():  # As Spark and SQL print lists.
        text = pc.utf8_slice_codeunits(text, 1, -1)
        if separator in (None, ","):
            cells = text.fill_null("").dictionary_encode()
            return pa.array(map(_bare_list, cells.dictionary.to_pylist()), TAGS).take(cells.indices)
    text = text.fill_null("")
    separator = separator or _find_separator(text)
    if separator != " ":
        lists = pc.split_pattern(text, separator)
        return pa.ListArray.from_arrays(lists.offsets, pc.utf8_trim_whitespace(lists.values))
    # Flickr's own syntax: "golden gate" bridge
    has_phrase = pc.match_substring(text, '"')
    if not has_phrase.true_count:
        return pc.utf8_split_whitespace(text)
    quoted = only(text, has_phrase).dictionary_encode()
    lists = [[a or b for a, b in PHRASE_OR_WORD.findall(cell)] for cell in quoted.dictionary.to_pylist()]
    return pc.if_else(has_phrase, pa.array(lists, TAGS).take(quoted.indices), pc.utf8_split_whitespace(text))


def _find_separator(text: pa.Array) -> str:
    """The commonest mark, unless it is so rare beside cells of bare words that it must be part of a tag."""
    if pc.match_substring(text, '"').true_count:  # A mark in a phrase is part of it.
        text = pc.replace_substring_regex(text, r'(^| )"[^"]*"( |$)', r"\1phrase\2")
    marked = {mark: pc.match_substring(text, mark) for mark in ";,|\n"}
    mark = max(marked, key=lambda mark: marked[mark].true_count)
    spaces = pc.count_substring(text.filter(pc.invert(marked[mark])), " ").to_numpy()
    return mark if marked[mark].true_count > max((spaces >= 3).sum(), (spaces >= 1).sum() / 10) else " "


def without_blank_tags(lists: pa.Array) -> pa.Array:
    tags = as_text(lists.flatten())
    if not tags.null_count:
        return lists
    rows = pc.list_parent_indices(lists).filter(tags.is_valid()).to_numpy()
    offsets = np.concatenate([[0], np.bincount(rows, minlength=len(lists)).cumsum()])
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), tags.drop_null(), TAGS, mask=lists.is_null())
