"""What databases, R, pandas and spreadsheets write for no value."""

from collections.abc import Mapping
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.quality.cells.ballots import Ballot
from pipeline.quality.cells.text import only

NEVER_A_WORD = ("\\N", "#N/A", "<NA>")
MARKERS = (*NEVER_A_WORD, "NULL", "null", "NA", "N/A", "n/a", "NaN", "nan", "NaT", "None", "none", "nil", "undefined")
NUMBERS = {"latitude", "longitude", "views", "similarity"}


def without_markers(columns: Mapping[str, pa.Array], ballot: Ballot) -> dict[str, pa.Array]:
    """A marker where a number or a time belongs is no value.

    Elsewhere `NA` may be a name or a title, unless the table shows that it writes no value that way.
    """
    texts = {name: cells for name, cells in columns.items() if pa.types.is_string(cells.type)}
    telling = [name for name in texts if name in NUMBERS or name.endswith("_at")]
    # Some photo nearly always lacks tags.
    if "tags" in texts and not ballot.anywhere("empty tags", texts["tags"].null_count):
        telling.append("tags")
    seen = (texts[name].filter(pc.is_in(texts[name], pa.array(MARKERS))).unique().to_pylist() for name in telling)
    used = ballot.decide("markers", dict.fromkeys(chain(NEVER_A_WORD, *seen), 1), set)

    def cleared(cells: pa.Array) -> pa.Array:
        if pa.types.is_floating(cells.type):
            is_marker = pc.is_nan(cells)
        elif pa.types.is_string(cells.type):
            is_marker = pc.is_in(cells, pa.array(used))
        else:
            return cells
        return only(cells, pc.invert(is_marker)) if is_marker.true_count else cells

    return {name: cleared(cells) for name, cells in columns.items()}
