"""Commands that make suggestions and publish them."""

from pathlib import Path
from typing import Annotated

import typer

from pipeline.cli import printing
from pipeline.cli.commands.importing import import_all
from pipeline.cli.options import Images, Json, Method, Scheduler, Store, Workers, open_collection, settings_from
from pipeline.cli.terminal import track
from pipeline.errors import SettingsError
from pipeline.stages.running.registry import STAGE_NAMES

app = typer.Typer()


@app.command()
def demo(
    store: Annotated[str, typer.Option(metavar="URL", help="The demo's own store.")] = "tagatlas-demo",
    method: Method = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Crawl a generated world, and run everything on it."""
    from pipeline import api

    result = api.demo(store, settings_from(workers, scheduler, method), track)
    printing.json(result) if as_json else printing.demo(result, store)


@app.command()
def run(
    paths: Annotated[list[Path] | None, typer.Argument(metavar="PATH", help="Files to import first.")] = None,
    images: Images = None,
    method: Method = None,
    publish: Annotated[bool, typer.Option(help="With --no-publish, the live run stays live.")] = True,
    store: Store = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Suggest tags and places for the whole catalog, and publish them."""
    collection = open_collection(store, settings_from(workers, scheduler, method))
    imported = import_all(collection, paths, images, as_json)
    manifest = collection.run(publish=publish)
    if as_json:
        printing.json({**imported, "run": manifest, "published": publish})
    else:
        printing.finished_run(manifest, publish)


@app.command()
def stage(
    name: Annotated[str, typer.Argument(metavar="NAME", help=f"In order: {', '.join(STAGE_NAMES)}.")],
    run_id: Annotated[str, typer.Option("--run", metavar="ID", help="The run. Its first stage creates it.")],
    method: Method = None,
    store: Store = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Carry out one stage of a run. A finished stage is not done again."""
    record = open_collection(store, settings_from(workers, scheduler, method)).stage(name, run_id)
    printing.json(record) if as_json else printing.finished_stage(name, run_id)


@app.command()
def publish(
    run_id: Annotated[str | None, typer.Option("--run", metavar="ID", help="Default: the newest finished run.")] = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Overrule the gates, and record why.")] = None,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Make a finished run live, even one that a gate stopped."""
    publication = open_collection(store).publish(run_id, reason)
    printing.json(publication) if as_json else printing.publication(publication)


@app.command()
def rollback(
    run_id: Annotated[str | None, typer.Option("--run", metavar="ID", help="Default: the run live before.")] = None,
    release: Annotated[bool, typer.Option("--release", help="End the hold, so that runs publish again.")] = False,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Record why.")] = None,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Make an earlier run live, and hold it there until --release."""
    if release and run_id is not None:
        raise SettingsError("--run starts a rollback and --release ends one. Give only one of them.")
    collection = open_collection(store)
    publication = collection.release(reason) if release else collection.rollback(run_id, reason)
    printing.json(publication) if as_json else printing.publication(publication)
