"""What a takedown makes of a run's places.

An id, a centre and a radius each give a photo's position away, and a name may be one owner's word. So the places are
described again, from the photos that remain. Which photos belong together does not change.

A takedown may be cut short, or overtaken by another, so parts of a table may hold the ids and centres of different
times. Each part therefore gets marks when it is first rewritten: for each row a lasting number of its place, and which
of its values are copies of the place's own. A part without marks is as the run wrote it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.places.description import described, sketch_places

NUMBER = "place_num"
# Those that a suggestion may share with its place.
COPIED = ("place_id", "name", "latitude", "longitude", "radius_m")


@dataclass(frozen=True)
class Lineage:
    """The places as a takedown finds them. `marks` names the column of marks."""

    before: pa.Table
    numbers: np.ndarray
    marks: str

    @classmethod
    def of(cls, clusters: Iterable[pa.Table], marks: str) -> Self:
        """A place's number is from its part and its row there, until that part has marks."""
        parts = list(clusters)
        numbers = [
            _marked_numbers(part[marks]) if marks in part.column_names else (at << 32) + np.arange(len(part))
            for at, part in enumerate(parts)
        ]
        before = pa.concat_tables(part.select(COPIED) for part in parts).combine_chunks()
        return cls(before, np.concatenate(numbers), marks)

    def numbers_in(self, part: pa.Table) -> np.ndarray:
        """Of each row's place, or -1."""
        return _marked_numbers(self.marks_of(part))

    def marks_of(self, part: pa.Table) -> pa.Array | pa.ChunkedArray:
        if self.marks in part.column_names:
            return part[self.marks]
        rows = pc.index_in(part["place_id"], self.before["place_id"])
        marks = {NUMBER: pa.array(self.numbers).take(rows).fill_null(-1)}
        for name in (name for name in COPIED if name in part.column_names):
            marks[name] = pc.equal(part[name], self.before[name].take(rows)).fill_null(False)
        return pa.table(marks).to_struct_array()


@dataclass(frozen=True)
class Succession:
    lineage: Lineage
    after: pa.Table
    numbers: pa.Array
    """Of each row of `after`."""

    @classmethod
    def of(cls, lineage: Lineage, piles: Iterable[pa.Table]) -> Self:
        """The piles have the photos that remain, with a place's all in one pile, and by ascending number of the place.

        Their columns are those that `describe_places` takes, `witness` and the lineage's `place_num`.
        """
        numbers, sketches = [np.zeros(0, np.int64)], []
        for pile in filter(len, piles):
            distinct, labels = np.unique(pile[NUMBER], return_inverse=True)
            numbers.append(distinct)
            sketches.append(sketch_places(pile, labels, pile["witness"].to_numpy()))
        return cls(lineage, described(sketches), pa.array(np.concatenate(numbers)))

    def applied_to(self, part: pa.Table) -> pa.Table:
        """A part with a `place_id`, without the places that are gone, and with its copies of the others renewed.

        A value that was not the place's own, such as a suggestion's likely error, stays.
        """
        marks, renewed = self.lineage.marks_of(part), part
        rows = pc.index_in(_marked_numbers(marks), self.numbers)
        for at, name in enumerate(part.column_names):
            if name in self.after.column_names:
                values = self.after[name].take(rows)
                if name in COPIED:
                    values = pc.if_else(pc.struct_field(marks, name), values, part[name])
                renewed = renewed.set_column(at, part.field(at), values)
        if self.lineage.marks not in part.column_names:
            renewed = renewed.append_column(self.lineage.marks, marks)
        return renewed.filter(pc.or_(rows.is_valid(), part["place_id"].is_null()))


def _marked_numbers(marks: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return np.asarray(pc.struct_field(marks, NUMBER))
