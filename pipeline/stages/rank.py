"""Rank: fit the method, send it to each worker once, and write every photo's suggestions."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import DamagedError
from pipeline.material import Material
from pipeline.methods import fitter
from pipeline.ranking import KEPT, Learner, Ranker, Ranking
from pipeline.stages.materials import StoredImages
from pipeline.stages.running.context import RunContext, StageCounts
from pipeline.store.runs import to_parquet
from pipeline.store.store import Store

PLACE_COLUMNS = ["place_id", "name", "latitude", "longitude", "radius_m"]


@dataclass(frozen=True)
class RankedPart:
    """Already Parquet, so that the workers do the encoding and need no way to the store."""

    parquet: dict[str, bytes]
    totals: dict[str, int]
    iterations: int
    residual: float


def compute(context: RunContext) -> StageCounts:
    earlier = context.caller.ask(_learnt_earlier, context.run.run_id)
    material = Material(context.read, StoredImages(context.caller.files, context.read), earlier)
    ranker = fitter(context.settings.run.method)(material, context.settings, context.workers)
    items = items_of(material)
    photo_ids = material.names("photo")
    slices = context.workers.split(len(photo_ids), ranker.most_per_part)
    withdrawn = context.read("withdrawn_positions")["photo_id"]
    table = pa.record_batch({"photo_id": photo_ids, "is_withdrawn": pc.is_in(photo_ids, withdrawn)})
    del material
    # A plain slice would be pickled with all of its array.
    parts = [(photos, table.take(np.arange(photos.start, photos.stop))) for photos in slices]

    counts: StageCounts = {"iterations": 0, "residual": 0.0, **_keep(context, ranker)}
    ranked_parts = context.workers.map(_rank_part, parts, ranker, items, label="ranking photos")
    for photos, ranked in zip(slices, ranked_parts, strict=True):
        for name, parquet in ranked.parquet.items():
            context.write_part(name, photos, parquet)
        counts |= {name: counts.get(name, 0) + total for name, total in ranked.totals.items()}
        counts["iterations"] = max(counts["iterations"], ranked.iterations)
        counts["residual"] = max(counts["residual"], ranked.residual)
    return counts


def _learnt_earlier(store: Store, run_id: str) -> dict[str, pa.Table] | None:
    plan, live = store.run(run_id).plan(), store.publications.live_manifest()
    is_alike = plan and live and (live.code_version, live.settings) == (plan.code_version, plan.settings)
    # Nothing that was learnt from forgotten photos outlives their run.
    if live and is_alike and not store.takedowns.forgotten(since=live.started_at):
        # Damage is no loss: the method learns again.
        with suppress(DamagedError):
            return {name: store.run(live.run_id).read(name) for name in ("judges", "held_out")}
    return None


def _keep(context: RunContext, ranker: Ranker) -> StageCounts:
    """Write what the method has learnt. Returns its held-out figures."""
    tables = ranker.tables() if isinstance(ranker, Learner) else {name: KEPT[name].empty_table() for name in KEPT}
    for name, table in tables.items():
        context.write(name, table)
    by_task = tables["held_out"].group_by("task", use_threads=False)
    counts: StageCounts = {}
    for row in by_task.aggregate([("score", "mean"), ("ith_score", "mean"), ("batch", "count")]).to_pylist():
        figures = {"": row["score_mean"], "_by_ith": row["ith_score_mean"], "_batches": row["batch_count"]}
        counts |= {f"held_out_{row['task']}{ending}": round(figure, 4) for ending, figure in figures.items()}
    return counts


def _rank_part(part: tuple[slice, pa.RecordBatch], ranker: Ranker, items: dict[str, pa.Table]) -> RankedPart:
    photos, rows = part
    ranking = ranker.rank(np.arange(photos.start, photos.stop))
    parquet, totals = {}, {}
    for name, suggestions in {"tags": ranking.tags, "places": ranking.places}.items():
        chosen = rows.take(suggestions.photo_nums - photos.start)
        table = suggestion_table(ranking, name, chosen["photo_id"], items[name])
        if name == "places":
            table = table.filter(pc.invert(chosen["is_withdrawn"]))
        parquet[name] = to_parquet(table)
        totals[f"suggested_{name}"] = len(table)
        if "probability" in table.column_names:
            totals[f"{name}_without_probability"] = table["probability"].null_count
        totals[f"photos_with_{name}"] = int(np.count_nonzero(table["rank"].to_numpy() == 1))
    return RankedPart(parquet, totals, int(ranking.iterations), float(ranking.residual))


def items_of(material: Material) -> dict[str, pa.Table]:
    return items_named(material.names("tag"), material.names("place"), material.read("clusters"))


def items_named(tags: pa.Array, place_ids: pa.Array, clusters: pa.Table) -> dict[str, pa.Table]:
    """For `tags` and `places`, a row for each item number."""
    places = clusters.select(PLACE_COLUMNS).take(pc.index_in(place_ids, clusters["place_id"]))
    return {"tags": pa.table({"tag": tags}), "places": places}


def suggestion_table(ranking: Ranking, name: str, photo_ids: pa.Array, items: pa.Table) -> pa.Table:
    """The `tags` or `places` of a ranking. `photo_ids` has one for each suggestion."""
    suggestions = getattr(ranking, name)
    chosen, details = items.take(suggestions.item_nums), ranking.details.get(name, pa.table({}))
    return pa.table(
        {
            "photo_id": photo_ids,
            "rank": pa.array(suggestions.ranks, pa.int32()),
            **dict(zip(chosen.column_names, chosen.columns, strict=True)),
            "score": pa.array(suggestions.scores, pa.float64()),
            **dict(zip(details.column_names, details.columns, strict=True)),
        }
    )
