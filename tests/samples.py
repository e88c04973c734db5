import json
from pathlib import Path


def write_rows(name, rows):
    """Save rows as JSON Lines in the working folder."""
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return name


def photo(photo_id, owner_id="ann", **columns):
    return {"photo_id": str(photo_id), "owner_id": owner_id, **columns}


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def catalogued(store, dataset, version=None, extra=()):
    """All of a dataset's rows, in no particular order."""
    return store.catalog.select(dataset, [*dataset.schema.names, *extra], "true", version)
