"""Has the workers embed what the store has no vectors for yet. Runs and evaluations share it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.config import VisionSettings
from pipeline.errors import InputError, StoreError
from pipeline.parallel import Workers
from pipeline.stages.running.caller import Caller
from pipeline.stages.upkeep.sweeping import minding_takedowns
from pipeline.store.features import Features, name_digest
from pipeline.store.files import Files
from pipeline.store.store import Store
from pipeline.vision.features import embed_images, embed_names, model_key, reads_text

ITEMS_A_PART = 32
# What a run that is killed can lose.
PARTS_A_FILE = 16
NAMES = "names"

ImageReader = Callable[[Store], bytes]
"""It is called in the calling process, where the files are."""


@dataclass(frozen=True)
class Embedding:
    embedded: int
    """How many images went through the model."""
    problems: dict[str, str]
    """By digest."""


def embed_missing(
    caller: Caller,
    images: Mapping[str, ImageReader],
    settings: VisionSettings,
    views: Sequence[str],
    workers: Workers,
) -> Embedding:
    """`images` has a reader for each digest. An image with a problem is tried again next time."""
    key, features = caller.look_up(model_key, settings), Features(caller.files)
    known = {view: features.of(key, view).digests() for view in views}
    problems: dict[str, str] = {}
    by_views = defaultdict(list)
    for digest in images:
        if lacking := tuple(view for view in views if digest not in known[view]):
            by_views[lacking].append(digest)

    def load(digests: list[str]) -> dict[str, bytes]:
        contents, faults = caller.ask(_read_images, {digest: images[digest] for digest in digests})
        problems.update(faults)
        return contents

    embedded = 0
    for lacking, digests in by_views.items():
        parts = _Loaded([digests[rows] for rows in Workers().split(len(digests), ITEMS_A_PART)], load)
        results = workers.map(partial(_embed_part, settings=settings, views=lacking), parts, label="embedding images")
        for group in _groups(result for result in results if result):
            done, texts = ([each for result in group for each in result[column]] for column in (0, 2))
            good = [row for row, text in enumerate(texts) if not text]
            for view in lacking:
                vectors = np.concatenate([result[1][view] for result in group])
                features.of(key, view).add([done[row] for row in good], vectors[good])
            problems |= {digest: text for digest, text in zip(done, texts, strict=True) if text}
            embedded += len(good)
    for view in views:
        caller.ask(keep_tidy, key, view)
    return Embedding(embedded, problems)


def _read_images(store: Store, images: Mapping[str, ImageReader]) -> tuple[dict[str, bytes], dict[str, str]]:
    """Contents and problems, by digest."""
    contents, problems = {}, {}
    for digest, read in images.items():
        try:
            contents[digest] = read(store)
        except InputError as error:
            problems[digest] = str(error)
    return contents, problems


def keep_tidy(store: Store, key: str, view: str) -> None:
    """Each night adds a file, and not every store is pruned."""
    if (vectors := store.features.of(key, view)).is_cluttered():
        with minding_takedowns(store):
            vectors.tidy()


def stored_vectors(files: Files, key: str, view: str, digests: pa.Array) -> np.ndarray:
    """A row for each digest, as the model gave it."""
    vectors, is_found = Features(files).of(key, view).get(digests)
    if not is_found.all():
        raise StoreError(f"{files.url(f'features/{key}')} has lost some vectors. Start a new run.")
    return vectors


def name_vectors(caller: Caller, names: Sequence[str], settings: VisionSettings, workers: Workers) -> np.ndarray | None:
    """(names, d) in the space of the images, or None if the backbone reads no text."""
    if not names or not caller.look_up(reads_text, settings):
        return None
    key, digests = caller.look_up(model_key, settings), {name: name_digest(name) for name in names}
    vectors = Features(caller.files).of(key, NAMES)
    known = vectors.digests()
    new = [name for name, digest in digests.items() if digest not in known]
    parts = [new[rows] for rows in Workers().split(len(new), ITEMS_A_PART)]
    results = workers.map(partial(embed_names, settings=settings), parts, label="embedding tags")
    for group in _groups(zip(parts, results, strict=True)):
        done = [digests[name] for part, _ in group for name in part]
        vectors.add(done, np.concatenate([rows for _, rows in group]))
    caller.ask(keep_tidy, key, NAMES)
    return stored_vectors(caller.files, key, NAMES, pa.array([digests[name] for name in names])).astype(np.float32)


def _embed_part(
    contents: dict[str, bytes], settings: VisionSettings, views: Sequence[str]
) -> tuple[list[str], dict[str, np.ndarray], list[str | None]] | None:
    return (list(contents), *embed_images(list(contents.values()), settings, views)) if contents else None


def _groups(results: Iterator[Any]) -> Iterator[list[Any]]:
    return iter(lambda: list(islice(results, PARTS_A_FILE)), [])


@dataclass(frozen=True)
class _Loaded(Sequence[Any]):
    """Parts whose images are read only as they are sent."""

    parts: list[list[str]]
    load: Callable[[list[str]], dict[str, bytes]]

    def __len__(self) -> int:
        return len(self.parts)

    def __getitem__(self, index: Any) -> Any:
        return self.load(self.parts[index])
