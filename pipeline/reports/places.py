"""The map's data: places, and the positions that are suggested for photos without one."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.reports.packing import Pack
from pipeline.store.runs import Run
from pipeline.store.streaming import summed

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
    sums = summed(map(_firsts, run.parts("places")), "place_id")
    means = [pc.divide(sums["probability"], sums["probabilities"]), pc.divide(sums["radius_m"], sums["photos"])]
    return pa.table([sums["place_id"], sums["photos"], *means], ["place_id", *SUGGESTED])


def _firsts(part: pa.Table) -> pa.Table:
    if "probability" not in part.column_names:
        part = part.append_column("probability", pa.nulls(len(part), pa.float64()))
    firsts = part.select(["place_id", "probability", "radius_m"]).filter(pc.equal(part["rank"], 1))
    firsts = firsts.append_column("probabilities", firsts["probability"].is_valid().cast(pa.int64()))
    return firsts.append_column("photos", pa.repeat(1, len(firsts)))
