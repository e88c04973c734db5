"""One photo, with what a run suggests for it."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import StoreError
from pipeline.store.records import Record
from pipeline.store.store import Store


class Photo(Record):
    photo_id: str
    owner_id: str
    title: str | None
    tags: list[str] | None
    latitude: float | None
    longitude: float | None
    uploaded_at: datetime | None
    taken_at: datetime | None
    views: int | None
    license: str | None


class Suggestion(Record):
    rank: int
    score: float
    probability: float | None = None
    reason: str | None = None


class SuggestedTag(Suggestion):
    tag: str


class SuggestedPlace(Suggestion):
    place_id: str
    name: str
    latitude: float
    longitude: float
    radius_m: float


class PhotoView(Record):
    photo: Photo
    """As the catalog has it now."""
    run_id: str | None
    is_ranked: bool
    """False if there is no run, or it started before the photo arrived, or its selection left the photo out."""
    is_position_withdrawn: bool
    """Its owner took its position off Flickr, so it gets no places."""
    tags: list[SuggestedTag]
    places: list[SuggestedPlace]


def view_photo(store: Store, photo_id: str, run_id: str | None) -> PhotoView:
    rows = store.catalog.photo(photo_id).to_pylist()
    if not rows:
        raise StoreError(f"The catalog has no photo {photo_id!r}. `tagatlas export photos OUT.csv` lists its photos.")
    photo, is_withdrawn = Photo(**rows[0]), store.catalog.is_position_withdrawn(photo_id)
    if run_id is None and store.publications.live() is None:
        return PhotoView(
            photo=photo, run_id=None, is_ranked=False, is_position_withdrawn=is_withdrawn, tags=[], places=[]
        )
    run = store.run(store.manifest(run_id).run_id)
    parts = run.parts("photo_places", ["photo_id", "photo_num"])
    found = (part["photo_num"].filter(pc.equal(part["photo_id"], photo_id)) for part in parts)
    photo_num = next((numbers[0].as_py() for numbers in found if numbers), -1)

    def suggested(table: str) -> list[dict[str, Any]]:
        return (
            run.part_with(table, photo_num).filter(pc.field("photo_id") == photo_id).to_pylist()
            if photo_num >= 0
            else []
        )

    return PhotoView(
        photo=photo,
        run_id=run.run_id,
        is_ranked=photo_num >= 0,
        is_position_withdrawn=is_withdrawn,
        tags=[SuggestedTag(**row) for row in suggested("tags")],
        places=[SuggestedPlace(**row) for row in suggested("places")],
    )


def views_of(run_id: str, photos: pa.Table, tags: pa.Table, places: pa.Table) -> Iterator[PhotoView]:
    """Of photos that are not in the catalog."""
    rows: dict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
    for name, table in {"tags": tags, "places": places}.items():
        for row in table.to_pylist():
            rows[name, row["photo_id"]].append(row)
    for photo in photos.to_pylist():
        own: dict[str, Any] = {name: rows[name, photo["photo_id"]] for name in ("tags", "places")}
        yield PhotoView(photo=Photo(**photo), run_id=run_id, is_ranked=True, is_position_withdrawn=False, **own)
