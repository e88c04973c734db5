"""The command that adds people's files to the catalog."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pipeline.cli import printing
from pipeline.cli.options import Images, Json, Store, open_collection
from pipeline.cli.terminal import say

if TYPE_CHECKING:
    from pipeline.api import Collection
    from pipeline.stages.ingest import Imported
    from pipeline.stages.ingest_images import ImportedImages

app = typer.Typer()


@app.command("import")
def import_(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PATH", help="Tables, saved Flickr replies, an account export, or a folder of photos."),
    ] = None,
    images: Images = None,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Add photos, contacts, group memberships, similarities or images to the catalog."""
    if not (paths or images):
        raise typer.BadParameter("name a file, or --images DIR")
    imported = import_all(open_collection(store), paths, images, as_json)
    if as_json:
        printing.json(imported)


def import_all(
    collection: "Collection", paths: list[Path] | None, images: Path | None, is_quiet: bool
) -> dict[str, Any]:
    files = collection.import_files(*paths) if paths else []
    if not is_quiet:
        _print_files(files)
    found = collection.import_images(images) if images else None
    if found and not is_quiet:
        _print_images(found)
    return {"imports": files, "images": found}


def _print_files(results: "list[Imported]") -> None:
    for result in results:
        if not result.is_new:
            say(f"{result.source}: skipped, since this content was imported on {result.observed_at:%Y-%m-%d}.")
            continue
        counts = result.counts
        say(
            f"{result.source} ({result.dataset}): {counts.read:,} read = {counts.kept:,} kept + "
            f"{counts.duplicate:,} duplicate + {counts.quarantined:,} quarantined"
            + (f"; bad values dropped: {counts.dropped_values:,}" if counts.dropped_values else "")
        )
        if result.private_photos or result.private_positions:
            say(
                f"  Left out as private: {result.private_photos:,} photos, and the positions of "
                f"{result.private_positions:,} more. Set files.private to import them."
            )
        if result.withheld:
            say(f"  Left out, since they name something forgotten: {result.withheld:,}")
        if result.ignored_columns:
            say(f"  Columns not used: {', '.join(result.ignored_columns)}")
        if counts.quarantined or counts.dropped_values:
            say("  `tagatlas report` and `tagatlas export quarantine OUT.csv` give the rows and reasons.")


def _print_images(found: "ImportedImages") -> None:
    say(f"{found.folder} (images): {found.matched:,} matched to photos, {found.changed:,} of them new or changed")
    if found.unused_files:
        say(f"  Files that no photo uses: {found.unused_files:,}, such as {', '.join(found.some_unused)}")
    if found.gone:
        say(f"  Images that are no longer there: {found.gone:,}")
    if found.photos_without:
        say(f"  Photos without an image: {found.photos_without:,}")
