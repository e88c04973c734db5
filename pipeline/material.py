"""All that a method may learn from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from pipeline.annotation.suggesting import Looks
from pipeline.annotation.task import Annotator
from pipeline.hypergraph.graph import VERTEX_KINDS, Hypergraph
from pipeline.memory import give_back_memory


class Images(Protocol):
    @property
    def photo_ids(self) -> pa.Array:
        """The photos that have a usable image, in the order of all photos."""

    def vectors(self, view: str) -> np.ndarray:
        """A row of unit length for each of them."""

    def names(self, tags: pa.Array) -> np.ndarray | None:
        """A row for each tag in the same space, if the backbone reads text."""


@dataclass(frozen=True)
class Material:
    """A photo's number is its row in `photos`. Tags and places are numbered as the hypergraph names them."""

    read: Callable[[str], pa.Table]
    """A table that a stage before `rank` wrote. A method pays only for those that it reads."""
    images: Images
    earlier: Mapping[str, pa.Table] | None = None
    """The tables that the same method kept in an earlier run, if there is one with the same code and settings."""

    @cached_property
    def graph(self) -> Hypergraph:
        graph = Hypergraph.read(lambda name: self._vertices if name == "vertices" else self.read(name))
        # Whoever asks is about to need several times its size.
        give_back_memory()
        return graph

    def names(self, kind: str) -> pa.Array:
        """As the hypergraph's, without reading its edges."""
        is_wanted = pc.equal(self._vertices["kind"], VERTEX_KINDS.index(kind))
        return self._vertices["name"].filter(is_wanted).combine_chunks()

    @cached_property
    def _vertices(self) -> pa.Table:
        return self.read("vertices")

    @cached_property
    def tagging(self) -> sp.csr_array:
        """(photos, tags): 1 where a photo has a tag."""
        photos, _, tags = self.graph.members_of("tagging").reshape(-1, 3).T
        shape = (len(self.graph.names("photo")), len(self.graph.names("tag")))
        return sp.csr_array((np.ones(len(tags), np.float32), (photos, tags - self.graph.vertices("tag").start)), shape)

    @cached_property
    def similarities(self) -> pa.Table:
        return merged_similarities(self.read("similarities"), self.read("visual_similarities"))

    def looks(self, annotator: type[Annotator]) -> Looks | None:
        """What this method needs of the images, if there are any."""
        if not len(self.images.photo_ids):
            return None
        photo_nums = pc.index_in(self.images.photo_ids, self.names("photo")).to_numpy().astype(np.int64)
        names = self.images.names(self.names("tag")) if annotator.uses_names else None
        return Looks(photo_nums, {view: self.images.vectors(view) for view in annotator.views}, names)


def merged_similarities(imported: pa.Table, visual: pa.Table) -> pa.Table:
    """A photo's imported pairs replace its visual ones. Each source has a scale of its own."""
    visual = visual.filter(pc.invert(pc.is_in(visual["photo_id"], imported["photo_id"])))
    scaled = (pairs.set_column(2, "similarity", pc.divide(pairs[2], pc.max(pairs[2]))) for pairs in (imported, visual))
    return pa.concat_tables(scaled)
