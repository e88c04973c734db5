"""Every request to the S3 server is slow, so a store is prepared in a folder, and searched in one."""

from pathlib import Path

import fsspec

from pipeline.store.store import Store


def copied(folder, settings):
    store = Store(settings)
    for path in filter(Path.is_file, Path(folder).rglob("*")):
        store.files.write(path.relative_to(folder).as_posix(), path.read_bytes())
    return store


def as_folder(store, name):
    if store.files.is_local:
        return Path(store.files.root)
    bucket = fsspec.filesystem("s3", endpoint_url=store.settings.endpoint_url, use_listings_cache=False)
    bucket.get(store.files.root, name, recursive=True)
    return Path(name)
