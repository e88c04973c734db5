"""The map's data: places, and the positions that are suggested for photos without one."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.reports.packing import Pack
from pipeline.store.runs import Run

# The outlines, the towns and the library come on top.
MOST_BYTES = 2_400_000
MOST_PLACES = 20_000
MOST_TAGS = 8
DECIMALS = 5
PLACE = ("place_id", "name", "latitude", "longitude", "radius_m", "photos", "owners", "tags")
SUGGESTED = ("suggested", "probability", "error_m")


def map_data(run: Run) -> dict[str, Any]:
    """A suggested position is the centre of a place, so it is in that place's row. The busiest places come first."""
    clusters, suggested = run.read("clusters", PLACE), _first_suggestions(run)
    rows = pc.index_in(clusters["place_id"], suggested["place_id"])
    for name in SUGGESTED:
        clusters = clusters.append_column(name, suggested[name].take(rows))
    size = pc.add(clusters["photos"], clusters["suggested"].fill_null(0))
    order = pc.array_sort_indices(size, order="descending")[:MOST_PLACES]
    pack = Pack(MOST_BYTES)
    for place in clusters.take(order).to_pylist():
        if pack.is_full:
            break
        pack.add(
            [
                place["place_id"],
                pack.text(place["name"]),
                round(place["latitude"], DECIMALS),
                round(place["longitude"], DECIMALS),
                round(place["radius_m"]),
                place["photos"],
                place["owners"],
                [pack.text(tag) for tag in place["tags"][:MOST_TAGS]],
                place["suggested"] or 0,
                place["probability"] and round(place["probability"], 3),
                place["error_m"] and round(place["error_m"]),
            ]
        )
    return pack.data() | {"total": len(clusters), "suggested": pc.sum(suggested["suggested"]).as_py() or 0}


def _first_suggestions(run: Run) -> pa.Table:
    """By place: how many photos have it as their first suggestion, and their mean probability and likely error."""
    firsts = pa.concat_tables(map(_firsts, run.parts("places")))
    means = [("place_id", "count"), ("probability", "mean"), ("radius_m", "mean")]
    return firsts.group_by("place_id", use_threads=False).aggregate(means).rename_columns(["place_id", *SUGGESTED])


def _firsts(part: pa.Table) -> pa.Table:
    """Without the names and reasons, which would take most of the memory."""
    if "probability" not in part.column_names:
        part = part.append_column("probability", pa.nulls(len(part), pa.float64()))
    return part.select(["place_id", "probability", "radius_m"]).filter(pc.equal(part["rank"], 1))
