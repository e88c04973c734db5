"""Commands that look after a store."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from pipeline.cli import printing
from pipeline.cli.options import Json, Scheduler, Store, Workers, open_collection, settings_from
from pipeline.cli.terminal import say
from pipeline.errors import FinalError

app = typer.Typer()


@app.command()
def check(store: Store = None, workers: Workers = None, scheduler: Scheduler = None, as_json: Json = False) -> None:
    """Try the settings, the Flickr key, the store and the Dask cluster."""
    from pipeline import api

    probes = api.check(store, settings_from(workers, scheduler))
    if as_json:
        printing.json({"checks": probes})
    else:
        for probe in probes:
            say(f"{'ok' if probe.is_ok else 'FAILED':<7}{probe.name:<10}{probe.text}")
    if failed := [probe.name for probe in probes if not probe.is_ok]:
        raise FinalError(f"These checks failed: {', '.join(failed)}.")


@app.command()
def forget(
    photos: Annotated[
        list[str] | None, typer.Option("--photo", metavar="ID", help="A photo to erase. Repeatable.")
    ] = None,
    owners: Annotated[
        list[str] | None,
        typer.Option("--owner", metavar="ID", help="An owner to erase, with all their photos. Repeatable."),
    ] = None,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Erase photos or owners from the whole store, for good."""
    result = open_collection(store).forget(photos=photos or (), owners=owners or ())
    if as_json:
        printing.json(result)
        return
    say(f"Photos erased: {result.photos:,}. Runs rewritten: {len(result.rewritten_runs)}. The ids stay blocked.")
    for unknown in result.unknown_ids:
        say(f"  No photo had the id {unknown}. If you expected one, check it.")
    for run_id in result.discarded_runs:
        say(f"  Run {run_id} was unfinished or damaged, so its data is deleted.")


@app.command()
def prune(store: Store = None, as_json: Json = False) -> None:
    """Delete old runs and raw replies, and compact the catalog."""
    result = open_collection(store).prune()
    summary = f"Runs deleted: {len(result.deleted_runs):,}. Days of raw replies deleted: {result.expired_raw_days:,}."
    printing.json(result) if as_json else say(summary)


@app.command()
def dags(
    folder: Annotated[Path, typer.Argument(metavar="DIR", file_okay=False, help="The top of Airflow's DAGs folder.")],
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite tagatlas files that differ.")] = False,
    as_json: Json = False,
) -> None:
    """Write the DAG files for Airflow into a folder."""
    from pipeline.stages.upkeep.dag_files import POOLS, write_dags

    written = write_dags(folder, replace)
    summary = f"The DAGs are in {folder}. Create their pool: airflow pools import {shlex.quote(str(folder / POOLS))}"
    printing.json({"files": written}) if as_json else say(summary)
