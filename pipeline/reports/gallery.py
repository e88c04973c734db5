"""The gallery's data: a sample of a run's photos, with their suggestions, credits and look-alikes."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from hashlib import blake2b
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.parallel import Workers
from pipeline.reports.credits import flickr_page, is_from_flickr, licence_of
from pipeline.reports.packing import Pack
from pipeline.store.runs import Run
from pipeline.store.schemas import PHOTOS
from pipeline.store.store import Store
from pipeline.store.streaming import among, folded
from pipeline.store.takedowns import Erased

# A page of thumbnails and the neighbours come on top.
LEAST_BYTES, BYTES_A_PHOTO = 3_900_000, 1300
MOST_OWN_TAGS = 75
MOST_SUGGESTED = {"tags": 10, "places": 3}
# The gallery opens with the suggestions that are more likely right than wrong, and the overview counts them.
LIKELY = 0.5
CREDITS = ("photo_id", "owner_id", "owner_name", "license", "is_crawled")
NEIGHBOURS = 5
VIEWS = ("whole", "centre")
Row = dict[str, Any]
Thumbnail = Callable[[Row], str | None]
"""From a row of a run's `images` to the address of its thumbnail, if one can be made."""


def gallery_data(store: Store, run: Run, most: int, thumbnail: Thumbnail, is_generated: bool) -> dict[str, Any]:
    forgotten = store.takedowns.forgotten()
    images = sample_images(run, most)
    sampled, total = _sample_photos(run, forgotten, images["photo_id"], most)
    # Credits are the catalog's as it is now. So a photo is gone from here as soon as its takedown is on record.
    credits = store.catalog.gather(PHOTOS, CREDITS, lambda part: among(part, "photo_id", sampled["photo_id"]))
    credits = forgotten.removed_from(credits)
    photos = among(sampled, "photo_id", credits["photo_id"])
    total -= len(sampled) - len(photos)
    ids = photos["photo_id"].combine_chunks()
    (tags, likely_tags), (places, likely_places) = (_suggestions(run, name, ids) for name in MOST_SUGGESTED)
    own_places = _by(run.parts("photo_places", ["photo_id", "place_id"]), "photo_id", ids)
    place_of = {photo_id: row["place_id"] for photo_id, row in own_places.items()}
    place_ids = pa.array(
        {*place_of.values(), *(row["place_id"] for rows in places.values() for row in rows)}, pa.string()
    )
    clusters = _by(run.parts("clusters", ["place_id", "name", "tags"]), "place_id", place_ids)
    place_tags = {place_id: ",".join(row["tags"]) for place_id, row in clusters.items()}
    credit_of, image_of = _by([credits], "photo_id", ids), _by([images], "photo_id", ids)

    pack, digests, has_flickr = Pack(max(LEAST_BYTES, most * BYTES_A_PHOTO)), [], False
    for photo in photos.to_pylist():
        if pack.is_full:
            break
        photo_id, text = photo["photo_id"], pack.text
        credit, image = credit_of[photo_id], image_of.get(photo_id)
        place = clusters.get(place_of.get(photo_id, ""))
        is_flickrs = is_from_flickr(photo_id, credit["owner_id"], credit["is_crawled"])
        has_page = is_flickrs and not is_generated
        has_flickr |= has_page
        digests.append(image["digest"] if image else "")
        pack.add(
            [
                photo_id,
                text(photo["title"]),
                text(credit["owner_id"]),
                text(credit["owner_name"] or credit["owner_id"]),
                *map(text, licence_of(credit["license"], is_flickrs)),
                flickr_page(photo_id, credit["owner_id"]) if has_page else None,
                thumbnail(image) if image else None,
                [text(tag) for tag in (photo["tags"] or [])[:MOST_OWN_TAGS]],
                [text(place["name"]), text(place["place_id"]), text(place_tags[place["place_id"]])] if place else None,
                [_suggestion(pack, row["tag"], row) for row in tags[photo_id]],
                [
                    [
                        *_suggestion(pack, row["name"], row),
                        text(row["place_id"]),
                        round(row["radius_m"]),
                        text(place_tags.get(row["place_id"], "")),
                    ]
                    for row in places[photo_id]
                ],
            ]
        )
    return pack.data() | {
        "total": total,
        "likely": {"probability": LIKELY, "tags": likely_tags, "places": likely_places},
        "has_flickr": has_flickr,
        "has_images": any(digests),
        "has_probabilities": any(
            row.get("probability") is not None for rows in (*tags.values(), *places.values()) for row in rows
        ),
        "neighbours": _neighbours(store, run, digests) if any(digests) else {},
    }


def sample_images(run: Run, most: int) -> pa.Table:
    """The usable images of the photos that the gallery shows."""
    usable = (part.filter(pc.field("problem").is_null()) for part in run.parts("images"))
    return _sample(usable, pa.chunked_array([], pa.string()), most)


def _sample_photos(run: Run, forgotten: Erased, with_image: pa.ChunkedArray, most: int) -> tuple[pa.Table, int]:
    """And how many there were to choose from."""
    sizes = []

    def remaining(part: pa.Table) -> pa.Table:
        sizes.append(len(part := forgotten.removed_from(part)))
        return part

    parts = map(remaining, run.parts("photos", ["photo_id", "owner_id", "title", "tags"]))
    return _sample(parts, with_image, most), sum(sizes)


def _sample(parts: Iterable[pa.Table], favoured: pa.ChunkedArray, most: int) -> pa.Table:
    """The favoured ids first, then by a hash of the id: much the same every night, so that thumbnails last."""

    def ranked(part: pa.Table) -> pa.Table:
        ids = part["photo_id"]
        hashes = b"".join([blake2b(each, digest_size=8).digest() for each in ids.cast(pa.binary()).to_pylist()])
        part = part.append_column("hash", pa.array(np.frombuffer(hashes, "<u8")))
        return part.append_column("is_favoured", pc.is_in(ids, favoured))

    def best(table: pa.Table) -> pa.Table:
        return table.take(pc.sort_indices(table, [("is_favoured", "descending"), ("hash", "ascending")])[:most])

    return folded(map(ranked, parts), best)


def _by(parts: Iterable[pa.Table], key: str, wanted: pa.Array) -> dict[str, Row]:
    return {row[key]: row for part in parts for row in among(part, key, wanted).to_pylist()}


def _suggestions(run: Run, name: str, photo_ids: pa.Array) -> tuple[dict[str, list[Row]], int | None]:
    """Those of these photos, and how many of all the run's photos have a likely one. None without probabilities."""
    found, likely = defaultdict(list), []
    for part in run.parts(name):
        is_shown = pc.and_(pc.is_in(part["photo_id"], photo_ids), pc.less_equal(part["rank"], MOST_SUGGESTED[name]))
        for row in part.filter(is_shown).to_pylist():
            found[row["photo_id"]].append(row)
        if "probability" in part.column_names and part["probability"].null_count < len(part):
            likely.append(len(part["photo_id"].filter(pc.greater_equal(part["probability"], LIKELY)).unique()))
    return found, sum(likely) if likely else None


def _suggestion(pack: Pack, label: str, row: Row) -> list[Any]:
    probability = row.get("probability")
    return [pack.text(label), probability and round(probability, 3), pack.text(row.get("reason"))]


def _neighbours(store: Store, run: Run, digests: list[str]) -> dict[str, list[list[tuple[int, float]]]]:
    """For each view that the store has vectors of: each photo's nearest in the gallery, with their cosines."""
    from pipeline.neighbours.pairs import similar_pairs

    keys = {row["role"]: row["key"] for row in run.read("models").to_pylist()}
    if not (key := keys.get("backbone") or keys.get("gist")):
        return {}
    found = {}
    for view in VIEWS:
        vectors, is_stored = store.features.of(key, view).get(pa.array(digests, pa.string()))
        if is_stored.sum() > 1:
            lists: list[list[tuple[int, float]]] = [[] for _ in digests]
            pairs = similar_pairs(vectors.astype(np.float32), NEIGHBOURS, Workers())
            for row, other, cosine in zip(*pairs, strict=True):
                lists[row].append((int(other), round(float(cosine), 2)))
            found[view] = lists
    return found
