"""The text of a file, line by line or whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from io import TextIOWrapper

from pipeline.errors import InputError
from pipeline.importers.sources import Source
from pipeline.quality.columns import NoDatasetError

MAX_LINE_LENGTH = 1_000_000
MAX_DOCUMENT_LENGTH = 200_000_000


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


def read_lines(text: TextIOWrapper, name: str) -> Iterator[str]:
    for number, line in enumerate(iter(partial(text.readline, MAX_LINE_LENGTH + 1), ""), 1):
        if len(line) > MAX_LINE_LENGTH:
            raise InputError(
                f"{name}, line {number}: over the limit of {MAX_LINE_LENGTH:,} characters. "
                "Put each row on a line of its own."
            )
        yield line


def read_document(text: TextIOWrapper, name: str) -> str:
    if len(document := text.read(MAX_DOCUMENT_LENGTH + 1)) > MAX_DOCUMENT_LENGTH:
        raise InputError(f"{name} is one document of over {MAX_DOCUMENT_LENGTH:,} characters. Save it as JSON Lines.")
    return document
