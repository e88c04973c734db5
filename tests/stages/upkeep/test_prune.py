from datetime import UTC, datetime, timedelta

from tests.in_parts import run_here
from tests.samples import photo, write_rows
from tests.stages.upkeep.copying import copied


def test_pruning_spares_the_live_run_the_one_before_recent_ones_and_those_in_progress(collect, store_settings):
    nights = [collect(run={"tags_per_photo": count}) for count in (1, 2, 3)]
    nights[0].import_files(write_rows("a.jsonl", [photo(n, tags=["sea", "sun", "sky"][:n]) for n in range(7)]))
    oldest, previous, live = (run_here(night, f"night{n}").run_id for n, night in enumerate(nights))
    old_trial, trial = (nights[0].run(publish=False).run_id for _ in range(2))
    for run_id in ("busy", "abandoned"):
        nights[0].stage("select", run_id)
    collection = collect(store=dict(store_settings), retention={"runs": 1})
    store, now = copied("store", store_settings), datetime.now(UTC)
    abandoned = store.run("abandoned")
    abandoned.start(abandoned.plan().model_copy(update={"started_at": now - timedelta(days=3)}))
    for age in (31, 29):
        store.raw.batch(now - timedelta(days=age), f"aged{age}").put("page", [])
    tags, photos = collection.table("tags"), collection.table("photos")

    assert set(collection.prune().deleted_runs) == {oldest, old_trial, "abandoned"}
    assert set(store.files.names("runs")) == {previous, live, trial, "busy"}
    assert [batch.subject for batch in store.raw.batches()] == ["aged29"]
    assert (collection.table("tags"), collection.table("photos")) == (tags, photos)
    assert collection.status().is_current
    assert collection.rollback().run_id == previous
    collection.stage("tags", "busy")
