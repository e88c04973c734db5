"""The text of a file, line by line or whole."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO, TextIOWrapper
from itertools import chain

from pipeline.errors import InputError
from pipeline.importers.sources import Source
from pipeline.quality.columns import NoDatasetError

MAX_LINE_LENGTH = 1_000_000
MAX_DOCUMENT_LENGTH = 200_000_000
BLOCK_LENGTH = 500_000
JOINED_MARK = re.compile(r"(?<![^\r\n])\ufeff+")  # Files that were joined bring their byte-order marks.


@contextmanager
def open_text(source: Source, encoding: str) -> Iterator[TextIOWrapper]:
    """Line endings stay as they were."""
    wrong_encoding = InputError(
        f"{source.name} is not {encoding.removesuffix('-sig')} text. "
        "Save it as UTF-8, or set files.encoding to its own, such as cp1252 or utf-16."
    )
    with source.open() as stream:
        try:
            text = TextIOWrapper(stream, encoding, newline="")
        except LookupError as error:
            raise InputError(
                f"{source.name} cannot be read as {encoding!r}. Set files.encoding to a text encoding."
            ) from error
        try:
            start = text.read(MAX_LINE_LENGTH)
            if not start.strip() and len(start) < MAX_LINE_LENGTH:
                raise NoDatasetError(f"{source.name} is empty. Save or copy it again.")
            if "\0" in start[:4]:
                raise wrong_encoding
            text.seek(0)
            yield text
        except UnicodeError as error:
            raise wrong_encoding from error


def read_blocks(text: TextIOWrapper, name: str) -> Iterator[str]:
    """Whole lines, many at a time. Only the last of a block can be past the limit."""
    number = 1
    while block := text.read(BLOCK_LENGTH):
        last_start = max(block.rfind("\n"), block.rfind("\r")) + 1
        block += text.readline(MAX_LINE_LENGTH + 1)
        if len(block) - last_start > MAX_LINE_LENGTH:
            raise InputError(
                f"{name}, line {number + _count_lines(block[:last_start])}: over the limit of {MAX_LINE_LENGTH:,} "
                "characters. Put each row on a line of its own."
            )
        number += _count_lines(block)
        yield JOINED_MARK.sub("", block) if "\ufeff" in block else block


def _count_lines(block: str) -> int:
    return block.count("\n") or block.count("\r")


def lines_of(block: str) -> list[str]:
    return StringIO(block, newline="").readlines()


def read_lines(text: TextIOWrapper, name: str) -> Iterator[str]:
    return chain.from_iterable(map(lines_of, read_blocks(text, name)))


def read_document(text: TextIOWrapper, name: str) -> str:
    if len(document := text.read(MAX_DOCUMENT_LENGTH + 1)) > MAX_DOCUMENT_LENGTH:
        raise InputError(f"{name} is one document of over {MAX_DOCUMENT_LENGTH:,} characters. Save it as JSON Lines.")
    return document.removeprefix("\ufeff")
