"""A run's tables and vectors, as the methods take them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.stages.embedding import NAMES, stored_vectors
from pipeline.store.features import name_digest
from pipeline.store.files import Files


@dataclass(frozen=True)
class StoredImages:
    """The usable images of a run. It is a `material.Images`."""

    files: Files
    read: Callable[[str], pa.Table]

    @cached_property
    def photo_ids(self) -> pa.Array:
        return self._usable["photo_id"].combine_chunks()

    def vectors(self, view: str, role: str = "backbone") -> np.ndarray:
        vectors = stored_vectors(self.files, self._models[role]["key"], view, self._usable["digest"].combine_chunks())
        return vectors.astype(np.float32) if vectors.dtype.kind == "f" else vectors

    def names(self, tags: pa.Array) -> np.ndarray | None:
        if not (model := self._models["backbone"])["has_names"]:
            return None
        digests = pa.array(map(name_digest, tags.to_pylist()), pa.string())
        return stored_vectors(self.files, model["key"], NAMES, digests).astype(np.float32)

    @cached_property
    def _usable(self) -> pa.Table:
        return self.read("images").filter(pc.field("problem").is_null())

    @cached_property
    def _models(self) -> dict[str, dict]:
        return {row["role"]: row for row in self.read("models").to_pylist()}
