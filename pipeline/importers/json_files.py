"""JSON Lines, JSON documents and saved replies of Flickr's API, which may also be XML."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from io import TextIOWrapper
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np

from pipeline.errors import InputError
from pipeline.flickr.bodies import from_xml
from pipeline.importers.lines import MAX_LINE_LENGTH, open_text, read_document, read_lines
from pipeline.importers.objects import Entry, printed, read_objects
from pipeline.importers.replies import is_reply, photo_rows
from pipeline.importers.sources import Source
from pipeline.importers.wanted import Wanted
from pipeline.quality.columns import NoDatasetError
from pipeline.quality.parsed import Chunk, Damage

MAX_NESTING = 100
ALL_BUT_BRACKETS = re.compile(r'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.?)*+"?)++', re.DOTALL)
# A list of objects, XML, Flickr's wrapper, or an object that is left open at the end of the first line.
STARTS_A_DOCUMENT = re.compile(
    r"\s*(\[\s*(\{|\]|$)|<|jsonFlickrApi\(|\{([^\r\n]*[\[{])?[ \t]*[\r\n]|\{[^\r\n]*,\s*[\r\n]\s*\")"
)
WRAPPED = re.compile(r"\s*jsonFlickrApi\((.*)\);?\s*", re.DOTALL)
# Numbers stay text, as in a CSV file, so that no id loses a digit. Up to 15 digits, `12.0` is exactly 12.
DECODER = json.JSONDecoder(
    parse_int=str,
    parse_float=lambda number: number.removesuffix(".0") if len(number) <= 17 else number,
    parse_constant=lambda word: None if word == "NaN" else word,
    strict=False,
)


def read_json(name: str, sources: Sequence[Source], wanted: Wanted) -> Iterator[Chunk]:
    """A file of JSON Lines numbers its rows by line. Anything else numbers its objects."""
    if len(sources) == 1:
        with open_text(sources[0], wanted.settings.encoding) as text:
            if _has_lines(text):
                yield from read_objects(name, _line_entries(text, name), "line", wanted)
                return
    rows = (row for source in sources for row in _file_rows(source, wanted))
    yield from read_objects(name, enumerate(rows, 1), "object", wanted)


def decode(text: str) -> Any:
    """Raises ValueError, whose message says why and follows "the line is"."""
    if text.count("[") + text.count("{") > MAX_NESTING:
        brackets = np.frombuffer(ALL_BUT_BRACKETS.sub("", text).encode(), np.uint8)
        steps = np.where(np.isin(brackets, list(b"[{")), np.int8(1), np.int8(-1))
        if steps.cumsum(dtype=np.int32).max(initial=0) > MAX_NESTING:
            raise ValueError(f"nested more than {MAX_NESTING} deep")
    wrapped = WRAPPED.fullmatch(text)
    try:
        return DECODER.decode(wrapped[1] if wrapped else text)
    except json.JSONDecodeError as error:
        raise ValueError("not valid JSON") from error


def _has_lines(text: TextIOWrapper) -> bool:
    """Whether to read line by line. A lone line is read as a document, which may be longer."""
    start = text.read(MAX_LINE_LENGTH + 1)
    text.seek(0)
    first, *later = re.split(r"[\r\n]+", start.strip(), maxsplit=1)
    with suppress(ValueError):
        if later and isinstance(decode(first), dict):
            return True
    return bool(later) and not STARTS_A_DOCUMENT.match(start)


def _line_entries(text: TextIOWrapper, name: str) -> Iterator[Entry]:
    for number, line in enumerate(read_lines(text, name), 1):
        if line.isspace():
            continue
        try:
            if not isinstance(found := decode(line), dict):
                raise ValueError("not a JSON object")
        except ValueError as error:
            yield number, Damage.of_row(f"the line is {error}", line.strip())
        else:
            yield from ((number, row) for row in rows_of(found))


def _file_rows(source: Source, wanted: Wanted) -> Iterator[dict[str, Any] | Damage]:
    with open_text(source, wanted.settings.encoding) as text:
        if _has_lines(text):
            yield from (row for _, row in _line_entries(text, source.name))
            return
        document = _document(read_document(text, source.name), source.name)
    if isinstance(document, dict) and not is_reply(document):
        lists = [each for each in document.values() if isinstance(each, list) and each and isinstance(each[0], dict)]
        if len(lists) == 1 and not wanted.recognise(document).keys() & {*wanted.required}:
            document = lists[0]  # Such as {"count": 2, "data": [...]}
    for item in document if isinstance(document, list) else [document]:
        yield from rows_of(item)


def _document(text: str, name: str) -> Any:
    if text.lstrip().startswith("<"):
        try:
            return decode(json.dumps(from_xml(text.strip())))
        except (ValueError, ParseError, RecursionError) as error:
            raise NoDatasetError(f"{name} is XML, but no whole reply of Flickr's. Save it as CSV or JSON.") from error
    try:
        return decode(text)
    except ValueError as error:
        where = f" at line {error.__cause__.lineno}" if isinstance(error.__cause__, json.JSONDecodeError) else ""
        raise InputError(f"{name} is {error}{where}. Correct it, or save it again.") from error


def rows_of(found: Any) -> Iterator[dict[str, Any] | Damage]:
    for row in photo_rows(found) if isinstance(found, dict) else [found]:
        is_row = isinstance(row, dict | Damage)
        yield row if is_row else Damage.of_row("the entry is not a JSON object", printed(row))
