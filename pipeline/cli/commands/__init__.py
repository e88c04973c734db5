"""The commands. Each imports what it needs when it is called, so that `--help` answers at once."""

from importlib.metadata import version
from typing import Annotated

import typer

from pipeline.cli.commands import computing, crawling, evaluating, exporting, importing, reading, suggesting, upkeep

app = typer.Typer(
    help="Suggested tags and places for every photo in a collection. Start with `tagatlas demo`.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for group in (computing, importing, suggesting, reading, exporting, crawling, upkeep, evaluating):
    app.add_typer(group.app)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(version("tagatlas"))
        raise typer.Exit


@app.callback()
def _global_options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass
