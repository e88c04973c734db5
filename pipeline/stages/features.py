"""Features: the vectors that this run's method and similarity edges need, for images that have none yet."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from hashlib import sha256
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config import Settings, VisionSettings
from pipeline.errors import InputError
from pipeline.importers.images import read_image
from pipeline.methods import pixel_needs
from pipeline.stages.embedding import embed_missing, name_vectors
from pipeline.stages.running.context import Context, StageCounts
from pipeline.stages.upkeep.sweeping import minding_takedowns
from pipeline.store.store import Store
from pipeline.vision.features import model_key, resolved

IMAGES = pa.schema(dict.fromkeys(("photo_id", "path", "digest", "problem"), pa.string()))
MODELS = pa.schema({"role": pa.string(), "key": pa.string(), "has_names": pa.bool_()})

log = logging.getLogger(__name__)


def compute(context: Context) -> StageCounts:
    """The vectors stay in the store. `images` and `models` say which of them are this run's."""
    caller, files = context.caller, context.read("image_files").to_pylist()
    copies = defaultdict(list)
    for row in files:
        copies[row["digest"]].append(row)
    readers = {digest: partial(image_of, copies=rows) for digest, rows in copies.items()}

    problems: dict[str, str] = {}
    models, embedded = [], 0
    with caller.within(minding_takedowns):
        for role, (vision, views) in caller.look_up(_wanted, context.settings).items() if files else ():
            result = embed_missing(caller, readers, vision, views, context.workers)
            log.info("%s: images embedded %s, of %s", vision.backbone, f"{result.embedded:,}", f"{len(readers):,}")
            problems, embedded, has_names = result.problems | problems, embedded + result.embedded, False
            if role == "backbone" and pixel_needs(context.settings).uses_names:
                tags = pc.unique(context.read("vocabulary", ["tag"])["tag"]).drop_null().to_pylist()
                has_names = name_vectors(caller, tags, vision, context.workers) is not None
            models.append({"role": role, "key": caller.look_up(model_key, vision), "has_names": has_names})

    by_photo = {row["photo_id"]: row | {"problem": problems.get(row["digest"])} for row in files}
    photo_ids = context.read("photos", ["photo_id"])["photo_id"].to_pylist() if files else []
    rows = [by_photo.get(photo_id) or {"photo_id": photo_id, "problem": "It has no image."} for photo_id in photo_ids]
    context.write("images", images := pa.Table.from_pylist(rows, IMAGES))
    context.write("models", pa.Table.from_pylist(models, MODELS))
    usable = images["problem"].null_count
    return {"images": usable, "unusable_images": len(files) - usable, "embedded": embedded}


def _wanted(settings: Settings) -> dict[str, tuple[VisionSettings, list[str]]]:
    source = settings.similarity.source
    views = list(dict.fromkeys([*(["whole"] if source == "backbone" else []), *pixel_needs(settings).views]))
    wanted = {"backbone": (resolved(settings.vision), views)} if views else {}
    for name in ("gist", "sift") if source == "sift" else ():
        wanted[name] = (settings.vision.model_copy(update={"backbone": name}), ["whole"])
    return wanted


def image_of(store: Store, copies: Sequence[dict[str, str]]) -> bytes:
    """The content that the catalog knows, from the first of these photos' files that still has it."""
    fault = InputError("The download is gone or damaged. Delete it, and crawl its day again.")
    for row in copies:
        try:
            if row["path"]:
                return read_image(Path(row["path"]), row["digest"])
        except InputError as error:
            fault = error
        if (content := store.images.read(row["photo_id"])) and sha256(content).hexdigest() == row["digest"]:
            return content
    raise fault
