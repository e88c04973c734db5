"""The vocabulary page's data: what became of each spelling, and why."""

from typing import Any

import numpy as np

from pipeline.numbering import number_distinct, rank_within
from pipeline.reports.packing import Pack
from pipeline.store.runs import Run

MOST_BYTES = 4_000_000
MOST_SPELLINGS = 50_000
COLUMNS = ("spelling", "tag", "outcome", "reason", "photos", "owners")


def vocabulary_data(run: Run) -> dict[str, Any]:
    """If not all fit, the outcomes take turns, so that a flood of rare spellings cannot crowd out the merges."""
    table = run.read("vocabulary").sort_by([("photos", "descending"), ("spelling", "ascending")])
    turns = rank_within(number_distinct(table["outcome"])[1])
    order = np.argsort(turns, kind="stable")[:MOST_SPELLINGS]
    pack = Pack(MOST_BYTES)
    for *texts, photos, owners in zip(*table.take(order).select(COLUMNS).to_pydict().values(), strict=True):
        if pack.is_full:
            break
        pack.add([*map(pack.text, texts), photos, owners])
    outcomes = {each["values"]: each["counts"] for each in table["outcome"].value_counts().to_pylist()}
    return pack.data() | {"total": len(table), "outcomes": outcomes}
