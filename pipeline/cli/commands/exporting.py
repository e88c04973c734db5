"""The command that writes a store's tables out for other tools."""

from pathlib import Path
from typing import Annotated

import typer

from pipeline.cli import printing
from pipeline.cli.options import Json, RunId, Store, open_collection
from pipeline.cli.terminal import say

app = typer.Typer()


@app.command()
def export(
    table: Annotated[
        str,
        typer.Argument(metavar="TABLE", help="photos, tags, places or another table of the data dictionary."),
    ],
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A file whose name ends in .csv or .parquet.")],
    min_probability: Annotated[
        float | None, typer.Option(metavar="P", help="Only suggestions at least this likely.")
    ] = None,
    run_id: RunId = None,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Write a table as CSV or Parquet."""
    rows = open_collection(store).export(table, out, run_id, min_probability=min_probability)
    printing.json({"table": table, "out": out, "rows": rows}) if as_json else say(f"Wrote {rows:,} rows to {out}.")
