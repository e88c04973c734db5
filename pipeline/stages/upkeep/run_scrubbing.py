"""The one change that a finished run may undergo: losing what was taken down."""

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import DamagedError
from pipeline.numbering import number_distinct, rank_within
from pipeline.parallel import Workers
from pipeline.places.succession import Succession
from pipeline.stages.incidence import hypergraph_of
from pipeline.stages.running.planning import TAKEDOWN_CAUSE, is_overtaken
from pipeline.store.features import name_digest
from pipeline.store.records import Plan
from pipeline.store.runs import Run
from pipeline.store.store import Store
from pipeline.store.takedowns import Erased
from pipeline.witnesses import witnesses

# The tables whose rows are about a photo or an owner.
OWN_ROWS = (
    "photo_tags",
    "photo_places",
    "visual_similarities",
    "images",
    "image_files",
    "contacts",
    "memberships",
    "similarities",
    "withdrawn_positions",
    "photos",
)


def scrub_runs(store: Store) -> tuple[list[str], list[str]]:
    """Rewrite the finished runs that hold something taken down, and discard unfinished ones. Returns both lists."""
    rewritten, discarded = [], []
    for run in (store.run(plan.run_id) for plan in store.plans()):
        if manifest := run.manifest():
            try:
                rewritten += [run.run_id] if _rewrite_until_current(store, run, manifest) else []
            except DamagedError:
                # What cannot be read cannot be cleaned.
                run.discard("takedown", "It was damaged, so a takedown could not rewrite it.")
                discarded.append(run.run_id)
        elif run.holds_data() and (plan := run.plan()) and is_overtaken(store, plan):
            run.discard("takedown", TAKEDOWN_CAUSE)
            discarded.append(run.run_id)
    return rewritten, discarded


def _rewrite_until_current(store: Store, run: Run, plan: Plan) -> bool:
    """If another takedown rewrote the run meanwhile, these writes may have undone it. Then both are done again."""
    requests, has_written = None, False
    while requests != (requests := store.takedowns.requests()):
        # A photo that was purged before the run began is in it only if it came back.
        erased = Erased.of(each for each in requests if each.is_permanent or each.requested_at > plan.started_at)
        ids = run.read("photos", ["photo_id", "owner_id"])
        leaving = ids["photo_id"].filter(erased.named_in(ids)).to_pylist()
        if not (leaving or has_written):
            break
        _rewrite(store, run, erased.with_photos(leaving))
        has_written = True
    return has_written


def _rewrite(store: Store, run: Run, erased: Erased) -> None:
    """`photos` changes last, so a rewrite that is cut short is found, and done again."""
    run.forbid_reuse()
    tables = {name: erased.removed_from(run.read(name)) for name in OWN_ROWS}
    placed = tables["photos"].drop_columns("tags").append_column("tags", tables["photo_tags"]["tags"])
    placed = placed.append_column("place_id", tables["photo_places"]["place_id"])
    places = Succession.of(run.read("clusters"), placed, witnesses(tables["photos"]))
    tables["photo_places"] = places.applied_to(tables["photo_places"])
    graph = hypergraph_of(lambda name, columns: tables[name].select(columns or tables[name].column_names), Workers())

    # A spelling or tag that only they had is theirs too.
    spellings = pc.unique(pc.list_flatten(tables["photos"]["tags"]))
    vocabulary = run.read("vocabulary")
    kept = vocabulary.filter(pc.is_in(vocabulary["tag"], graph.names("tag")))["spelling"].combine_chunks()
    offerable = pa.concat_arrays([graph.names("tag"), kept.filter(pc.is_in(kept, spellings))])
    remaining = {"spelling": spellings, "tag": offerable}

    def still_used(table: pa.Table, column: str) -> pa.Table:
        return table.filter(pc.is_in(table[column], remaining[column]))

    lost_tags = set(vocabulary["tag"].drop_null().to_pylist()) - set(graph.names("tag").to_pylist())
    store.features.erase([name_digest(tag) for tag in lost_tags])
    # It holds their words and whereabouts. `suggest` works it out again from what is left.
    run.rewrite("lore", lambda table: table[:0])
    run.rewrite("vocabulary", lambda table: still_used(table, "spelling"))
    run.rewrite("tags", lambda part: _ranked_again(still_used(erased.removed_from(part), "tag")))
    run.rewrite("places", lambda part: _ranked_again(places.applied_to_suggestions(erased.removed_from(part))))
    # In this order, so that the former ids can be told until the last table that has them is renewed.
    run.rewrite("photo_places", lambda table: places.applied_to(erased.removed_from(table)))
    run.rewrite("clusters", lambda _: places.after)
    for name, table in graph.to_tables().items():
        run.rewrite(name, lambda _, table=table: table)  # type: ignore[misc]
    for name in OWN_ROWS:
        run.rewrite(name, erased.removed_from)


def _ranked_again(suggestions: pa.Table) -> pa.Table:
    """Close the gaps in each photo's ranks. Its rows are together, best first."""
    ranks = pa.array(rank_within(number_distinct(suggestions["photo_id"])[1]) + 1, pa.int32())
    return suggestions.set_column(suggestions.column_names.index("rank"), "rank", ranks)
