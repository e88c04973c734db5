"""The one change that a finished run may undergo: losing what was taken down."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import DamagedError, StoreError
from pipeline.numbering import number_distinct, positions_in, rank_within, starts_a_run
from pipeline.places.description import PLACES
from pipeline.places.succession import Lineage, Succession
from pipeline.stages.run_graph import GRAPH_TABLES
from pipeline.stages.running.planning import TAKEDOWN_CAUSE, is_overtaken
from pipeline.store.features import name_digest
from pipeline.store.records import Plan
from pipeline.store.runs import MARKS, ROWS_A_PART, Run
from pipeline.store.store import Store
from pipeline.store.streaming import among, dealt, is_listed, summed
from pipeline.store.takedowns import Erased
from pipeline.witnesses import ENOUGH_OWNERS, WITNESS_COLUMNS, owner_numbers, witnesses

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
            except StoreError as error:
                # What cannot be read cannot be cleaned. Without a manifest, another takedown or a prune has had it.
                if not isinstance(error, DamagedError) and run.manifest():
                    raise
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
        parts = run.parts("photos", ["photo_id", "owner_id"])
        leaving = [photo_id for part in parts for photo_id in erased.found_in(part)["photo_id"].to_pylist()]
        if not (leaving or has_written):
            break
        _rewrite(store, run, erased.with_photos(leaving))
        has_written = True
    return has_written


def _rewrite(store: Store, run: Run, erased: Erased) -> None:
    """`photos` changes last, so a rewrite that is cut short is found, and done again."""
    run.forbid_reuse()
    # These hold their words and whereabouts, and are made of the other tables. Whoever needs one works it out again.
    for name in (*GRAPH_TABLES, "lore"):
        run.rewrite(name, lambda part: part[:0])
    _rewrite_tags(store, run, erased)
    _rewrite_places(run, erased)
    for name in OWN_ROWS:
        run.rewrite(name, erased.removed_from)


def _rewrite_tags(store: Store, run: Run, erased: Erased) -> None:
    """A spelling or tag that only they had is theirs too."""
    spellings, tags = (
        _distinct(pc.list_flatten(erased.removed_from(part)["tags"]) for part in run.parts(name, columns))
        for name, columns in {"photos": ["photo_id", "owner_id", "tags"], "photo_tags": ["photo_id", "tags"]}.items()
    )
    vocabulary = run.read("vocabulary", ["spelling", "tag"])
    offerable = {*tags.to_pylist(), *among(among(vocabulary, "tag", tags), "spelling", spellings)[0].to_pylist()}
    known = vocabulary["tag"].unique().drop_null()
    store.features.erase([name_digest(tag) for tag in known.filter(positions_in(known, tags) < 0).to_pylist()])
    run.rewrite("vocabulary", lambda part: among(part, "spelling", spellings))

    def scrubbed(part: pa.Table) -> pa.Table:
        kept = erased.removed_from(part.filter(is_listed(part["tag"], offerable)))
        return part if len(kept) == len(part) else _ranked_again(kept)

    run.rewrite("tags", scrubbed)


def _rewrite_places(run: Run, erased: Erased) -> None:
    """`clusters` changes last, since it tells the places of the parts that have no marks."""
    clusters = list(run.parts("clusters", [*PLACES.names, MARKS]))
    lineage = Lineage.of(clusters, MARKS)
    sizes = np.concatenate([part["photos"].to_numpy() for part in clusters])
    places = Succession.of(lineage, _piles(run, erased, lineage, sizes))
    run.rewrite("places", lambda part: _ranked_again(erased.removed_from(places.applied_to(part))))
    run.rewrite("photo_places", lambda part: erased.removed_from(places.applied_to(part)))
    run.rewrite("clusters", places.applied_to)


def _placed_photos(run: Run, erased: Erased, lineage: Lineage) -> Iterator[pa.Table]:
    """Matched by id, since a later takedown may have been through some of these tables and not yet the others."""
    for photos, tagged, placed in zip(
        run.parts("photos", ["photo_id", "owner_id", "latitude", "longitude", "uploaded_at"]),
        run.parts("photo_tags", ["photo_id", "tags"]),
        run.parts("photo_places", ["photo_id", "place_id", MARKS]),
        strict=True,
    ):
        photos = erased.removed_from(photos)
        tag_rows, place_rows = (positions_in(photos["photo_id"], part["photo_id"]) for part in (tagged, placed))
        numbers = np.append(lineage.numbers_in(placed), -1)[place_rows]
        is_kept = (tag_rows >= 0) & (numbers >= 0)
        photos = photos.append_column("place_num", pa.array(numbers)).filter(is_kept)
        yield photos.append_column("tags", tagged["tags"].take(tag_rows[is_kept]))


def _piles(run: Run, erased: Erased, lineage: Lineage, sizes: np.ndarray) -> Iterator[pa.Table]:
    """The placed photos, as `Succession` takes them. `sizes` counts each place's."""
    placed = _placed_photos(run, erased, lineage)
    owners = _distinct(erased.removed_from(part)["owner_id"] for part in run.parts("photos", ["photo_id", "owner_id"]))
    if len(owners) >= ENOUGH_OWNERS:
        firsts = lineage.numbers[starts_a_run(np.cumsum(sizes) // ROWS_A_PART)]
        for pile in dealt(placed, lambda part: np.searchsorted(firsts, part["place_num"], "right")):
            yield pile.append_column("witness", [owner_numbers(pile)])
    else:  # Among few owners, a photo's witness depends on all other photos.
        photos = pa.concat_tables(map(erased.removed_from, run.parts("photos", WITNESS_COLUMNS)))
        pile = pa.concat_tables(placed)
        yield pile.append_column(
            "witness", [np.append(witnesses(photos), 0)[positions_in(pile[0], photos["photo_id"])]]
        )


def _distinct(values: Iterable[pa.ChunkedArray]) -> pa.Array:
    return summed((pa.table({"value": each.unique()}) for each in values), "value")["value"].combine_chunks()


def _ranked_again(suggestions: pa.Table) -> pa.Table:
    """Close the gaps in each photo's ranks. Its rows are together, best first."""
    ranks = pa.array(rank_within(number_distinct(suggestions["photo_id"])[1]) + 1, pa.int32())
    return suggestions.set_column(suggestions.column_names.index("rank"), "rank", ranks)
