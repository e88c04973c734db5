"""Coordinates, weights and counts, with either decimal mark."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.quality.cells.ballots import Ballot
from pipeline.quality.cells.text import contains, filled, matches, only, replaced, trimmed

NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
# After NFKC, which makes two primes of a double one.
ANGLE = (
    r"^(?P<before>[-+A-Z]?)\s*(?P<degrees>\d+(?:\.\d+)?)"
    r"(?:(?:\s*(?:°|DEG|:)\s*|\s+)(?P<minutes>[0-5]?\d(?:\.\d+)?)"
    r"(?:(?:\s*['′’:]\s*|\s+)(?P<seconds>(?:[0-5]?\d(?:\.\d+)?|60(?:\.0+)?)))?)?"
    r"""\s*(?:°|DEG|['′’"”]*)\s*(?P<after>[NSEW]?)$"""
)


def plain_numbers(text: pa.Array) -> pa.Array:
    return only(text, matches(text, NUMBER)).cast(pa.float64())


def read_decimals(raw: pa.Array, hemispheres: str = "") -> pa.Array:
    """Finite numbers too small for thousands separators, so that a comma can only be a decimal mark.

    With `hemispheres`, which is `NS` or `EW`, they may be written like `12.5° S` or `12° 30' 0" S`.
    """
    if pa.types.is_floating(raw.type):
        numbers = raw.cast(pa.float64())
    else:
        text = replaced(trimmed(raw), ",", ".")
        numbers = plain_numbers(text)
        if numbers.null_count > text.null_count:
            unread = _with_plain_signs(only(text, numbers.is_null()))
            numbers = pc.coalesce(numbers, plain_numbers(unread))
            if hemispheres:
                numbers = pc.coalesce(numbers, _angles(unread, hemispheres))
    return only(numbers, pc.is_finite(numbers))


def _with_plain_signs(text: pa.Array) -> pa.Array:
    text = pc.replace_substring_regex(text, "[º˚]", "°")  # What keyboards offer for degrees.
    text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-")  # Full-width digits, and a true minus.
    return pc.replace_substring_regex(text, r"^\(([\d.]+)\)$|^([\d.]+)-$", r"-\1\2")


def _angles(text: pa.Array, hemispheres: str) -> pa.Array:
    """Degrees, minutes and seconds with at most one sign or letter. A letter of the other axis gives null."""
    before, degrees, minutes, seconds, after = pc.extract_regex(pc.utf8_upper(text), ANGLE).flatten()
    # Only the last part may have a fraction: `12.5 30.5` is two coordinates.
    angles = only(plain_numbers(degrees), pc.invert(pc.match_substring_regex(text, r"\.\d+\D+\d")))
    for part, share in ((minutes, 60), (seconds, 3600)):
        angles = pc.add(angles, pc.divide(plain_numbers(part).fill_null(0), share))
    signs = {"": 1.0, "+": 1.0, "-": -1.0, hemispheres[0]: 1.0, hemispheres[1]: -1.0}
    which = pc.index_in(pc.binary_join_element_wise(before, after, ""), pa.array(signs.keys()))
    return pc.multiply(angles, pa.array(signs.values()).take(which))


def find_decimal_mark(columns: Iterable[pa.Array], ballot: Ballot) -> str | None:
    """The mark that most cells of these decimal columns show, if any."""
    texts = [column for column in columns if pa.types.is_string(column.type)]
    seen = {mark: sum(contains(text, f"[{mark}]", needs=mark).true_count for text in texts) for mark in ".,"}
    return ballot.decide("decimal mark", seen, lambda every: max(".,", key=every.__getitem__) if every else None)


def read_counts(raw: pa.Array, decimal_mark: str | None, ballot: Ballot) -> pa.Array:
    """Whole numbers, with or without thousands separators."""
    if pa.types.is_floating(raw.type):
        numbers = raw.cast(pa.float64())
    else:
        numbers = read_decimals(_without_thousands_separators(trimmed(raw), decimal_mark, ballot))
    is_whole = pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), 2.0**53))
    return only(numbers, is_whole).cast(pa.int64())


def _without_thousands_separators(text: pa.Array, decimal_mark: str | None, ballot: Ballot) -> pa.Array:
    # A format with three decimals would show them in every cell, so any other cell settles it.
    unclear = 0 if decimal_mark else matches(text, r"[1-9]\d{0,2}[.,]000", needs=".,").true_count
    if not decimal_mark and ballot.everywhere("three zeros", unclear, filled(text)) and unclear:
        index = pc.index(text.is_valid(), True).as_py()
        advice = "could have three decimals or a thousands separator. Save the column as plain whole numbers."
        ballot.doubt(index, text[index].as_py(), advice)
    if pc.ascii_is_decimal(text).true_count == filled(text):
        return text
    for separator in (r"[\pZ'’]", *(f"[{mark}]" for mark in ".," if mark != decimal_mark)):
        is_grouped = matches(text, rf"-?[1-9]\d{{0,2}}({separator}\d{{2,3}})*{separator}\d{{3}}([.,]0{{1,2}})?")
        if is_grouped.true_count:
            text = pc.if_else(is_grouped, pc.replace_substring_regex(text, r"[.,]0{1,2}$|[^-\d]", ""), text)
    return text
