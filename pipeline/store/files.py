"""Whole files under one root, in a folder or on S3. A reader never sees half of one."""

import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar
from uuid import uuid4

import fsspec
from pydantic import BaseModel, ValidationError

from pipeline.config import StoreSettings
from pipeline.errors import DamagedError, SettingsError
from pipeline.store.faults import explained

Model = TypeVar("Model", bound=BaseModel)
LONGEST_WRITE_S = 60


class Files:
    def __init__(self, settings: StoreSettings) -> None:
        self.is_local = not settings.url.startswith("s3://")
        self.delta_options: dict[str, str] = {}
        if self.is_local:
            if "://" in settings.url.removeprefix("file://"):
                raise SettingsError(f"The store {settings.url} is neither a folder nor s3://bucket/prefix.")
            self.root = str(Path(settings.url.removeprefix("file://")).expanduser().resolve())
            self._system = fsspec.filesystem("file")
        else:
            # deltalake would read these as in a URL and s3fs would not, so a takedown would miss the tables' files.
            if set("%#?") & set(settings.url):
                raise SettingsError(f"The store {settings.url} has %, # or ? in it. Choose a prefix without them.")
            self.root = settings.url.rstrip("/")
            self._system = fsspec.filesystem(
                "s3",
                endpoint_url=settings.endpoint_url,
                client_kwargs={"region_name": settings.region},
                # Other processes write here too, so cached listings would go stale.
                use_listings_cache=False,
                # Otherwise a read asks for the size first, and may join pieces of two versions of a large file.
                max_concurrency=1,
            )
            with explained(self.root):
                self.delta_options = _delta_options(settings)

    def url(self, path: str) -> str:
        return f"{self.root}/{path}"

    def names(self, folder: str) -> list[str]:
        """The files and folders directly in `folder`."""
        entries = []
        with explained(self.root), suppress(FileNotFoundError):
            entries = self._system.ls(self.url(folder), detail=False)
        names = (entry.rsplit("/", 1)[-1] for entry in entries)
        return sorted(name for name in names if name and not name.startswith("."))

    def exists(self, path: str) -> bool:
        with explained(self.root):
            return self._system.exists(self.url(path))

    def read(self, path: str) -> bytes | None:
        with explained(self.root), suppress(FileNotFoundError):
            return self._system.cat_file(self.url(path))
        return None

    def write(self, path: str, content: bytes) -> None:
        with explained(self.root):
            if self.is_local:
                with replacing(Path(self.url(path))) as draft:
                    draft.write_bytes(content)
            else:
                self._system.pipe_file(self.url(path), content)

    def delete(self, path: str) -> None:
        with explained(self.root), suppress(FileNotFoundError):
            self._system.rm_file(self.url(path))

    def delete_folder(self, folder: str) -> None:
        with explained(self.root), suppress(FileNotFoundError):
            if self.is_local:
                shutil.rmtree(self.url(folder))
            else:
                # One by one, since `rm` would read brackets in the store's name as a pattern.
                for path in self._system.find(self.url(folder)):
                    self._system.rm_file(path)

    def delete_drafts(self, folder: str) -> None:
        """Delete what killed writers left half-written. S3 keeps nothing of the kind."""
        with explained(self.root):
            for draft in Path(self.url(folder)).rglob(".*.draft") if self.is_local else ():
                with suppress(FileNotFoundError):
                    if time.time() - draft.stat().st_mtime > LONGEST_WRITE_S:
                        draft.unlink()

    def read_record(self, path: str, model: type[Model]) -> Model | None:
        content = self.read(path)
        try:
            return None if content is None else model.model_validate_json(content)
        except ValidationError as error:
            # A run can be made again, unlike the store's other records.
            run = re.match("runs/[^/]+", path)
            cure = f"Delete {self.url(run[0])}, and make a new run" if run else "Restore it from a backup"
            raise DamagedError(f"{self.url(path)} is damaged. {cure}.") from error

    def write_record(self, path: str, record: BaseModel) -> None:
        self.write(path, record.model_dump_json(indent=1).encode())


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A path to write to. It takes `target`'s place if the block succeeds, and disappears if not."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid4().hex}.draft")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _delta_options(settings: StoreSettings) -> dict[str, str]:
    """deltalake has an S3 client of its own, which must reach the same server as s3fs, with the same keys."""
    from botocore.configprovider import ConfiguredEndpointProvider
    from botocore.session import Session

    aws = Session()
    endpoint = (
        settings.endpoint_url or ConfiguredEndpointProvider(aws.full_config, aws.get_scoped_config(), "s3").provide()
    )
    options = {"AWS_ENDPOINT_URL": endpoint, "AWS_REGION": settings.region}
    if endpoint and endpoint.startswith("http://"):
        options["AWS_ALLOW_HTTP"] = "true"
    # For a server other than Amazon's, it reads no profile.
    if endpoint and (keys := aws.get_credentials()) and keys.method in ("shared-credentials-file", "config-file"):
        options |= {"AWS_ACCESS_KEY_ID": keys.access_key, "AWS_SECRET_ACCESS_KEY": keys.secret_key}
        options["AWS_SESSION_TOKEN"] = keys.token
    return {name: value for name, value in options.items() if value}
