"""Text and ids, and the steps that the other kinds of cell share."""

import re
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

LONE_SURROGATE = re.compile("[\ud800-\udfff]")


class AmbiguousCellError(Exception):
    """The cell at `index` could be read in two ways. `advice` names them, and the cure."""

    def __init__(self, index: int, text: str, advice: str) -> None:
        super().__init__(f"{text!r} {advice}")
        self.index = index


def matches(text: pa.Array, pattern: str) -> pa.Array:
    """Whether each whole cell matches. Null cells give null."""
    return pc.match_substring_regex(text, f"^(?:{pattern})$")


def only(values: pa.Array, is_wanted: pa.Array) -> pa.Array:
    return pc.if_else(is_wanted, values, pa.scalar(None, values.type))


def as_text(raw: pa.Array) -> pa.Array:
    """Cells as text, exactly as typed. Blank ones are null."""
    text = raw.cast(pa.string())
    is_blank = pc.or_(pc.equal(text, ""), pc.utf8_is_space(text))
    return only(text, pc.invert(is_blank)) if is_blank.true_count else text


def trimmed(raw: pa.Array) -> pa.Array:
    return pc.utf8_trim_whitespace(as_text(raw))


def form_decoded(text: pa.Array) -> pa.Array:
    """`black+%26+white` as `black & white`."""
    text = pc.replace_substring(text, "+", " ")
    is_escaped = pc.match_substring(text, "%").fill_null(False)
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


def read_ids(raw: pa.Array) -> pa.Array:
    """Ids as text. One that went through floating point, and may have lost digits, is null."""
    if pa.types.is_floating(raw.type):
        exact_below = {16: 2.0**11, 32: 2.0**24, 64: 2.0**53}[raw.type.bit_width]
        number = raw.cast(pa.float64())
        is_exact = pc.and_(pc.equal(pc.floor(number), number), pc.less(pc.abs(number), exact_below))
        return only(number, is_exact).cast(pa.int64()).cast(pa.string())
    text = trimmed(raw)
    is_rounded = matches(text, r"\d([.,]\d+[eE]\+?|[eE]\+)\d+|\d{16,}[.,]0+")
    return without_float_endings(ungrouped(only(text, pc.invert(is_rounded))))


def ungrouped(text: pa.Array) -> pa.Array:
    """`49,705,107,542` as its digits, if a spreadsheet has written every long number of the column so."""
    for separator in (",", r"\.", r"[\pZ'’]"):
        if matches(text[:100], rf"[1-9]\d{{0,2}}({separator}\d{{3}}){{2,}}").true_count:
            is_grouped = matches(text, rf"[1-9]\d{{0,2}}({separator}\d{{3}})+|\d{{1,3}}")
            if is_grouped.true_count == matches(text, r"[\d.,\pZ'’]+").true_count:
                return pc.if_else(is_grouped, pc.replace_substring_regex(text, separator, ""), text)
    return text


def without_float_endings(text: pa.Array) -> pa.Array:
    """`12.0` as `12`, if every number is written so, as pandas does in a column of whole numbers with a gap."""
    is_float = matches(text, r"(0|[1-9]\d*)[.,]0")
    if not is_float.true_count or is_float.true_count < matches(text, r"\d+([.,]\d+)?").true_count:
        return text
    return pc.if_else(is_float, pc.utf8_slice_codeunits(text, 0, -2), text)
