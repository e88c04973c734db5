"""What a takedown makes of a run's places.

An id, a centre and a radius each give a photo's position away, and a name may be one owner's word. So the places are
described again, from the photos that remain. Which photos belong together does not change.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.places.description import describe_places


@dataclass(frozen=True)
class Succession:
    before: pa.Table
    after: pa.Table
    former_ids: pa.Array
    """Of each row of `after`."""

    @classmethod
    def of(cls, clusters: pa.Table, remaining: pa.Table, witnesses: np.ndarray) -> Self:
        """`remaining` has what `describe_places` takes, and each photo's former `place_id`."""
        south_to_north = remaining.select(["latitude", "longitude", "place_id"]).sort_by(
            [("latitude", "ascending"), ("longitude", "ascending")]
        )
        ids = pc.unique(south_to_north["place_id"]).drop_null()
        labels = pc.index_in(remaining["place_id"], ids).fill_null(-1).to_numpy()
        return cls(clusters, describe_places(remaining, labels, witnesses), ids)

    def applied_to(self, table: pa.Table) -> pa.Table:
        """A table with a `place_id`, without the places that are gone, and with its copies of the others renewed.

        A value that was not the place's own, such as a suggestion's likely error, stays. So does a row that is
        already renewed, since a takedown that was cut short is done again.
        """
        ids = table["place_id"]
        rows, rows_before = pc.index_in(ids, self.former_ids), pc.index_in(ids, self.before["place_id"])
        is_kept = pc.or_(rows.is_valid(), rows_before.is_null())
        for at, name in enumerate(table.column_names):
            if name in self.after.column_names:
                is_copy = pc.equal(table[name], self.before[name].take(rows_before)).fill_null(False)
                renewed = pc.if_else(is_copy, self.after[name].take(rows), table[name])
                table = table.set_column(at, table.field(at), renewed)
        return table.filter(is_kept)

    def applied_to_suggestions(self, suggestions: pa.Table) -> pa.Table:
        """Also drops the ids that an unfinished takedown gave, if this one has since removed the photo behind them."""
        renewed = self.applied_to(suggestions)
        return renewed.filter(pc.is_in(renewed["place_id"], self.after["place_id"]))
