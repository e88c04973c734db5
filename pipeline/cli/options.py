"""The options that commands share, and the settings and collection that they make."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pipeline.cli.terminal import track

if TYPE_CHECKING:
    from pipeline.api import Collection
    from pipeline.config import Settings

Store = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        help="The store: a folder or s3://bucket/prefix. Default: the setting store.url, or else tagatlas-store.",
    ),
]
Workers = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Compute in N local processes. Default: one a core, up to eight.")
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Compute on an existing Dask cluster, such as tcp://10.0.0.1:8786."),
]
Images = Annotated[
    Path | None,
    typer.Option(metavar="DIR", exists=True, file_okay=False, help="A folder of images, named like PHOTO_ID.jpg."),
]
Method = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="How to rank, such as ith or qgso. Default: the setting run.method, or else fused."
    ),
]
RunId = Annotated[str | None, typer.Option("--run", metavar="ID", help="Read this run and not the live one.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def settings_from(
    workers: int | None = None, scheduler: str | None = None, method: str | None = None, bbox: str | None = None
) -> "Settings":
    from pipeline.config import load_settings
    from pipeline.errors import SettingsError
    from pipeline.methods import check_method

    if workers and scheduler:
        raise SettingsError("--workers starts a cluster and --scheduler uses an existing one. Give only one of them.")
    sections: dict[str, dict[str, Any]] = {}
    if workers:
        sections["compute"] = {"workers": workers, "scheduler": None}
    if scheduler:
        sections["compute"] = {"scheduler": scheduler}
    if method is not None:
        sections["run"] = {"method": method}
    if bbox is not None:
        sections["crawl"] = {"bbox": bbox}
    settings = load_settings(**sections)
    check_method(settings.run.method)
    return settings


def open_collection(store: str | None, settings: "Settings | None" = None) -> "Collection":
    from pipeline.api import Collection

    return Collection(store, settings, track)
