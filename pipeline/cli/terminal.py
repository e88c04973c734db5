"""Lines, logs and progress bars on the terminal."""

import logging
import re
import sys
from collections.abc import Iterator
from io import TextIOWrapper
from typing import Any, TextIO, cast

CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def say(text: str = "", file: TextIO | None = None) -> None:
    """Print one line. A title or a file name must not be able to steer the terminal."""
    print(CONTROL_CHARACTERS.sub(" ", text), file=file)


def track(items: Iterator[Any], total: int, label: str) -> Iterator[Any]:
    """A progress bar on standard error, if someone is watching it."""
    if not sys.stderr.isatty():
        return items
    from rich import progress
    from rich.console import Console

    return iter(progress.track(items, label, total=total, transient=True, console=Console(stderr=True)))


def prepare_terminal() -> None:
    """Logs go to standard error, and a tag that the terminal's encoding lacks is no error."""
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    # Otherwise Dask and asyncio print pages about a fault that the command explains in a line.
    logging.getLogger().handlers = [logging.NullHandler()]
    log = logging.getLogger("pipeline")
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.INFO)
    log.propagate = False
