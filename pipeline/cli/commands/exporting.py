"""The command that writes a store's tables out for other tools."""

import sys
from itertools import islice
from math import floor
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli import printing
from pipeline.cli.options import Json, RunId, Store, open_collection
from pipeline.cli.terminal import say

if TYPE_CHECKING:
    from pipeline.exports.filters import FilterOptions
    from pipeline.stages.export import Sidecars

FILES_NAMED = 10

app = typer.Typer()


@app.command()
def export(
    table: Annotated[
        str,
        typer.Argument(metavar="TABLE", help="photos, tags, places or another table of the data dictionary."),
    ],
    out: Annotated[
        Path,
        typer.Argument(
            metavar="OUT",
            help="A .csv, .parquet, .jsonl, .geojson or .geoparquet file; with --xmp, the photos' folder.",
        ),
    ],
    xmp: Annotated[bool, typer.Option("--xmp", help="Write tags or places into sidecars beside the images.")] = False,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="Take them out of the folder's sidecars again.")] = False,
    min_probability: Annotated[
        float | None, typer.Option(metavar="P", help="Only suggestions at least this likely. With --xmp, 0.5.")
    ] = None,
    top: Annotated[int | None, typer.Option(metavar="N", help="Only each photo's first N suggestions.")] = None,
    owners: Annotated[
        list[str] | None, typer.Option("--owner", metavar="ID", help="Only this owner's photos. Repeat it for more.")
    ] = None,
    first_day: Annotated[
        str | None, typer.Option("--from", metavar="DAY", help="Only photos uploaded, or else taken, from this day on.")
    ] = None,
    last_day: Annotated[str | None, typer.Option("--to", metavar="DAY", help="And up to this day, included.")] = None,
    by_taken: Annotated[bool, typer.Option("--taken", help="Let --from and --to go by the day taken.")] = False,
    run_id: RunId = None,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Write a table to a file, or suggestions to XMP sidecars."""
    if withdraw and (min_probability is not None or any((top, owners, first_day, last_day, by_taken, run_id))):
        raise typer.BadParameter("--withdraw applies to the whole folder, so leave out the filters and --run")
    collection = open_collection(store)
    filters: FilterOptions = {
        "min_probability": min_probability,
        "top": top,
        "owners": owners or (),
        "first_day": first_day,
        "last_day": last_day,
        "by_taken": by_taken,
    }
    if not (xmp or withdraw):
        rows = collection.export(table, out, run_id, **filters)
        printing.json({"table": table, "out": out, "rows": rows}) if as_json else say(f"Wrote {rows:,} rows to {out}.")
        return
    if withdraw:
        done = collection.withdraw_sidecars(table, out)
    else:
        done = collection.export_sidecars(table, out, run_id, **filters)
    printing.json(done) if as_json else _print_sidecars(done, table, withdraw)
    if done.left_alone:
        raise typer.Exit(1)


def _print_sidecars(done: "Sidecars", table: str, is_withdrawal: bool) -> None:
    say(f"Sidecars changed in {done.folder}: {done.changed:,}")
    if not is_withdrawal:
        least = "" if done.min_probability is None else f", each with a probability of {done.min_probability} or more"
        say(f"  Suggested {table} in its sidecars: {done.values:,}{least}")
        if done.best_left_out is not None:
            best = floor(100 * done.best_left_out) / 100
            say(f"  The likeliest that was left out has {best}. To write such {table}, lower --min-probability.")
    elif done.values:
        say(f"  Suggested tags that stay, since they were filed under another keyword: {done.values:,}")
    for path, cause in islice(done.left_alone.items(), FILES_NAMED):
        say(f"  Left alone: {path}: {cause}", file=sys.stderr)
    if len(done.left_alone) > FILES_NAMED:
        say(f"  And {len(done.left_alone) - FILES_NAMED:,} more, which --json lists.", file=sys.stderr)
