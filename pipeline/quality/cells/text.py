"""Text and ids, and the steps that the other kinds of cell share."""

import re
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.quality.cells.ballots import Ballot

LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def matches(text: pa.Array, pattern: str, needs: str = "") -> pa.Array:
    """Whether each whole cell matches. Null cells give null."""
    return contains(text, f"^(?:{pattern})$", needs)


def contains(text: pa.Array, pattern: str, needs: str = "") -> pa.Array:
    """`needs` are characters of which every match has one. Where no cell has any, no cell need be searched."""
    if needs and not may_hold(text, needs):
        return only(pa.repeat(False, len(text)), text.is_valid())
    return pc.match_substring_regex(text, pattern)


def may_hold(text: pa.Array, characters: str) -> bool:
    """Looks at the bytes of all cells at once, which is many times as fast as any search by cell."""
    content = bytes(text.buffers()[2] or b"")
    return any(character.encode() in content for character in characters)


def replaced(text: pa.Array, character: str, other: str) -> pa.Array:
    return pc.replace_substring(text, character, other) if may_hold(text, character) else text


def filled(cells: pa.Array) -> int:
    return len(cells) - cells.null_count


def only(values: pa.Array, is_wanted: pa.Array) -> pa.Array:
    return pc.if_else(is_wanted, values, pa.scalar(None, values.type))


def as_text(raw: pa.Array) -> pa.Array:
    """Cells as text, exactly as typed. Blank ones are null."""
    text = raw.cast(pa.string())
    blanks = is_blank(text)
    return only(text, pc.invert(blanks)) if blanks.true_count else text


def is_blank(text: pa.Array) -> pa.Array:
    return pc.or_(pc.equal(pc.binary_length(text), 0), pc.utf8_is_space(text))


def trimmed(raw: pa.Array) -> pa.Array:
    return pc.utf8_trim_whitespace(as_text(raw))


def form_decoded(text: pa.Array) -> pa.Array:
    """`black+%26+white` as `black & white`."""
    text = replaced(text, "+", " ")
    is_escaped = contains(text, "%", needs="%").fill_null(False)
    escaped = text.filter(is_escaped).dictionary_encode()
    decoded = pa.array(map(unquote, escaped.dictionary.to_pylist()), pa.string())
    return pc.replace_with_mask(text, is_escaped, decoded.take(escaped.indices))


def text_array(cells: list, kind: pa.DataType) -> pa.Array:
    """Python strings, or lists of them, as Arrow. A lone surrogate, which UTF-8 cannot hold, becomes U+FFFD."""

    def mend(cell: str | list | None) -> str | list | None:
        return [mend(item) for item in cell] if isinstance(cell, list) else cell and LONE_SURROGATE.sub("\ufffd", cell)

    try:
        return pa.array(cells, kind)
    except UnicodeEncodeError:
        return pa.array(map(mend, cells), kind)


def read_ids(raw: pa.Array, ballot: Ballot | None = None) -> pa.Array:
    """Ids as text. One that went through floating point, and may have lost digits, is null."""
    if pa.types.is_floating(raw.type):
        exact_below = {16: 2.0**11, 32: 2.0**24, 64: 2.0**53}[raw.type.bit_width]
        number = raw.cast(pa.float64())
        is_exact = pc.and_(pc.equal(pc.floor(number), number), pc.less(pc.abs(number), exact_below))
        return only(number, is_exact).cast(pa.int64()).cast(pa.string())
    text, ballot = trimmed(raw), ballot or Ballot()
    is_rounded = matches(text, r"\d([.,]\d+[eE]\+?|[eE]\+)\d+|\d{16,}[.,]0+", needs=".,+")
    return without_float_endings(ungrouped(only(text, pc.invert(is_rounded)), ballot), ballot)


def ungrouped(text: pa.Array, ballot: Ballot) -> pa.Array:
    """`49,705,107,542` as its digits, if a spreadsheet has written every long number of the column so."""
    long = text.filter(pc.invert(pc.ascii_is_decimal(text)))
    long = long.filter(matches(long, r"[1-9]\d{0,2}([.,\pZ'’]\d{3}){2,}"))
    for separator in (",", r"\.", r"[\pZ'’]"):
        if ballot.anywhere(f"groups by {separator}", matches(long, rf"\d+({separator}\d+)+").true_count):
            is_grouped = matches(text, rf"[1-9]\d{{0,2}}({separator}\d{{3}})+|\d{{1,3}}")
            numbers = matches(text, r"[\d.,\pZ'’]+").true_count
            if ballot.everywhere(f"only groups by {separator}", is_grouped.true_count, numbers):
                return pc.if_else(is_grouped, pc.replace_substring_regex(text, separator, ""), text)
    return text


def without_float_endings(text: pa.Array, ballot: Ballot) -> pa.Array:
    """`12.0` as `12`, if every number is written so, as pandas does in a column of whole numbers with a gap."""
    is_float = matches(text, r"(0|[1-9]\d*)[.,]0", needs=".,")
    if not ballot.anywhere("floats", is_float.true_count):
        return text
    if not ballot.everywhere("only floats", is_float.true_count, matches(text, r"\d+([.,]\d+)?").true_count):
        return text
    return pc.if_else(is_float, pc.utf8_slice_codeunits(text, 0, -2), text)
