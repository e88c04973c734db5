"""Commands that talk to Flickr, or play it."""

from pathlib import Path
from threading import Event
from typing import Annotated

import typer

from pipeline.cli import printing
from pipeline.cli.options import Json, Store, open_collection, settings_from
from pipeline.cli.terminal import say
from pipeline.errors import InputError
from pipeline.stages.running.registry import CRAWL_STEPS

app = typer.Typer()


@app.command()
def crawl(
    first: Annotated[str, typer.Option("--from", metavar="DAY", help="The first UTC day: 2026-03-25, or yesterday.")],
    last: Annotated[str, typer.Option("--to", metavar="DAY", help="The last day, which is included.")],
    bbox: Annotated[
        str | None, typer.Option(metavar="W,S,E,N", help="The region, in degrees. Default: the setting crawl.bbox.")
    ] = None,
    plan: Annotated[bool, typer.Option("--plan", help="Only show the missing days, and their cost.")] = False,
    step: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"Do only one step: {', '.join(CRAWL_STEPS)}.")
    ] = None,
    again: Annotated[bool, typer.Option("--again", help="Search days that are finished, too.")] = False,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Fetch the photos that were uploaded to Flickr on some days into the catalog."""
    if plan and (again or step):
        raise InputError("--plan estimates a plain crawl. Leave out --again and --step.")
    collection = open_collection(store, settings_from(bbox=bbox))
    if plan:
        planned = collection.plan_crawl(first, last)
        printing.json(planned) if as_json else printing.crawl_plan(planned)
    else:
        crawled = collection.crawl(first, last, step=step, again=again)
        printing.json(crawled) if as_json else printing.crawled(crawled)


@app.command()
def recheck(store: Store = None, as_json: Json = False) -> None:
    """Refresh older crawled photos, and purge those that were deleted or made private."""
    result = open_collection(store).recheck()
    summary = (
        f"Photos refreshed {result.refreshed:,}, purged {result.purged:,}, still due {result.still_due:,}; "
        f"owners refreshed {result.owners:,}; calls {result.calls:,}."
    )
    printing.json(result) if as_json else say(summary)


@app.command()
def rebuild(store: Store = None, as_json: Json = False) -> None:
    """Read the stored replies of Flickr into the catalog again."""
    from pipeline.reports.crawl import day_ranges

    result = open_collection(store).rebuild()
    summary = f"Batches of replies read: {result.batches:,}. Photos in the catalog: {result.photos:,}."
    if result.lost_days:
        summary += f" The replies of these days have expired, so crawl them again: {day_ranges(result.lost_days)}."
    printing.json(result) if as_json else say(summary)


@app.command()
def stand_in(
    photos: Annotated[
        Path | None, typer.Argument(metavar="PATH", help="A file of photos to serve. Default: the demo's world.")
    ] = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", help="The port. 0 takes a free one.")] = 8765,
    faults: Annotated[bool, typer.Option("--faults", help="Add false totals, short pages and failures.")] = False,
    days: Annotated[int | None, typer.Option(metavar="N", min=1, help="Move uploads into the last N days.")] = None,
) -> None:
    """Serve a stand-in for Flickr, until Ctrl-C."""
    from pipeline.demo.stand_in.quirks import Quirks
    from pipeline.demo.stand_in.server import KEY
    from pipeline.stages import demo

    with demo.stand_in(photos, days, Quirks(faults=faults), host, port, settings_from().files) as served:
        print(f"Serving {served.url} to the key {KEY}, with any secret.", flush=True)
        Event().wait()
