"""The vectors of a labelled set: from its images, through the store, or from INRIA's feature files."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path

import numpy as np
import pyarrow as pa
from sklearn.preprocessing import normalize

from pipeline.config import VisionSettings
from pipeline.errors import InputError
from pipeline.importers.annotation import inria, table
from pipeline.importers.annotation.images import find_images
from pipeline.importers.annotation.labelled import LabelledSet
from pipeline.importers.annotation.layouts import read_features
from pipeline.importers.images import read_image
from pipeline.parallel import Workers
from pipeline.stages.embedding import embed_missing, stored_vectors
from pipeline.stages.running.caller import Caller
from pipeline.store.store import Store
from pipeline.vision.features import model_key


@dataclass(frozen=True)
class SetVectors:
    model: str
    rows: np.ndarray
    """The set's rows that have vectors."""
    views: dict[str, np.ndarray]
    problems: dict[str, str]
    """By name, why each other row has none."""
    embedded: int = 0


def from_feature_files(source: Path, name: str, labelled_set: LabelledSet, rows: np.ndarray) -> SetVectors:
    features = read_features(source, name)
    is_empty = np.count_nonzero(features, axis=1)[rows] == 0
    problems = {labelled_set.images[row]: "Its features are all zero." for row in rows[is_empty]}
    return SetVectors(name, rows[~is_empty], {"whole": _unit(features[rows[~is_empty]])}, problems)


def from_images(
    store: Store,
    folder: Path,
    labelled_set: LabelledSet,
    rows: np.ndarray,
    settings: VisionSettings,
    views: Sequence[str],
    workers: Workers,
) -> SetVectors:
    is_inria, names = labelled_set.layout == inria.LAYOUT, [labelled_set.images[row] for row in rows]
    paths, problems = find_images(folder, names, is_flattened=is_inria)
    if not paths:
        raise InputError(
            f"None of the images is in {folder}, such as {names[0]}: {problems[names[0]]} "
            f"Put them, and not links to them, in that folder{', or use --features' if is_inria else ''}."
        )
    digests: dict[str, str] = {}
    first_names: dict[str, str] = {}
    for name, path in paths.items():
        try:
            digests[name] = sha256(read_image(path)).hexdigest()
        except InputError as error:
            problems[name] = str(error)
            continue
        # A copy among the labelled images would give its twin's answer away. Benchmarks stay as they were published.
        if (first := first_names.setdefault(digests[name], name)) != name and labelled_set.layout == table.LAYOUT:
            problems[name] = f"It is the same image as {first}."
    key = model_key(settings)
    store.create()
    readers = {digest: partial(_read, paths[name], digest) for name, digest in digests.items()}
    embedding = embed_missing(Caller(store), readers, settings, views, workers)
    problems |= {name: embedding.problems[digest] for name, digest in digests.items() if digest in embedding.problems}
    kept = pa.array([digests[name] for name in names if name not in problems], pa.string())
    vectors = {view: _unit(stored_vectors(store.files, key, view, kept)) for view in views}
    return SetVectors(key, rows[[name not in problems for name in names]], vectors, problems, embedding.embedded)


def _read(path: Path, digest: str, _: Store) -> bytes:
    return read_image(path, digest)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return normalize(vectors.astype(np.float32, copy=False), copy=False) if len(vectors) else vectors
