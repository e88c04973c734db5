"""Commands that show what a store holds."""

from typing import Annotated

import typer

from pipeline.cli import printing
from pipeline.cli.options import Json, RunId, Store, open_collection

app = typer.Typer()


@app.command()
def status(run_id: RunId = None, store: Store = None, as_json: Json = False) -> None:
    """Show the catalog's size, missing and failed days, the live run and the latest runs."""
    result = open_collection(store).status(run_id)
    printing.json(result) if as_json else printing.status(result)


@app.command()
def show(
    photo_id: Annotated[str, typer.Argument(metavar="PHOTO_ID", help="The photo's id in the catalog.")],
    run_id: RunId = None,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Show a photo and its suggestions."""
    view = open_collection(store).show(photo_id, run_id)
    printing.json(view) if as_json else printing.photo(view)


@app.command()
def report(
    out: Annotated[str | None, typer.Option(metavar="DIR", help="Write here and not into the store.")] = None,
    run_id: RunId = None,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Write the report: a static site, and its checks as JSON."""
    written = open_collection(store).report(out, run_id)
    printing.json(written) if as_json else printing.report(written)
