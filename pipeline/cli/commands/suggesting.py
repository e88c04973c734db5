"""The command that scores new photos at once."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli import printing
from pipeline.cli.options import Json, RunId, Store, open_collection
from pipeline.cli.terminal import say

if TYPE_CHECKING:
    from pipeline.stages.suggest import Suggested

app = typer.Typer()


@app.command()
def suggest(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="Photos, in any form that `import` reads.")],
    tags: Annotated[Path | None, typer.Option(metavar="OUT", help="Write the tags here, as `export` does.")] = None,
    places: Annotated[Path | None, typer.Option(metavar="OUT", help="Write the places here.")] = None,
    run_id: RunId = None,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Suggest tags and places for new photos, and store nothing."""
    from pipeline.exports.tables import write_table

    outs = [out.resolve() for out in (path, tags, places) if out]
    if len(set(outs)) < len(outs):
        raise typer.BadParameter("PATH, --tags and --places must be different files")
    result = open_collection(store).suggest(path, run_id)
    written = {
        out: write_table(iter([table]), out) for out, table in ((tags, result.tags), (places, result.places)) if out
    }
    if as_json:
        printing.json({"run_id": result.run_id, "tags": result.tags.to_pylist(), "places": result.places.to_pylist()})
    elif written:
        for out, rows in written.items():
            say(f"Wrote {rows:,} rows to {out}.")
    else:
        _print(result)


def _print(result: "Suggested") -> None:
    from pipeline.reports.photo import views_of

    for view in views_of(result.run_id, result.photos, result.tags, result.places):
        printing.photo(view)
        say()
