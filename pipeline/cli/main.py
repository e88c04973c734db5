"""The entry point. It turns a user's mistake or a fault of the machine into one line and an exit status."""

import atexit
import gc
import sys

import typer

from pipeline.cli.commands import app
from pipeline.cli.interrupts import heed_interrupts
from pipeline.cli.terminal import prepare_terminal, say
from pipeline.errors import FinalError, TagatlasError, cause_of


def main() -> None:
    # Python would spend a quarter of a short command searching the libraries' own objects for garbage.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    prepare_terminal()
    heed_interrupts()
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="tagatlas", standalone_mode=False))
    except typer.TyperException as error:
        say(f"tagatlas: {error.format_message().rstrip('.')}. See --help.", file=sys.stderr)
        sys.exit(2)
    except (TagatlasError, OSError, MemoryError) as error:
        say(f"tagatlas: {cause_of(error)}", file=sys.stderr)
        sys.exit(3 if isinstance(error, FinalError) else 1)
