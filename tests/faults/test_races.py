"""Two commands work on one store at once."""

import json

from pipeline.stages.running.registry import STAGES
from tests.faults.traps import WRITE, Trap
from tests.forking import started
from tests.samples import photo, write_rows


def test_of_two_runs_at_once_the_one_with_newer_photos_stays_live(night):
    trap = Trap(WRITE, "stages/places.json")
    with started("run", before=[trap.lay]) as slow:
        assert trap.catches(slow)
        night.collection.import_files(write_rows("late.jsonl", [photo("late", "owner1")]))
        quick = night.collection.run()
        trap.release()
        ended = slow.wait()
    assert (ended.status, f"older than the live run {quick.run_id}" in ended.cause) == (3, True)
    assert night.collection.status().run == quick
    assert night.collection.show("late").is_ranked


def test_two_runs_that_race_to_publish_leave_the_right_result(night):
    traps = [Trap("deltalake.table:TableMerger.when_not_matched_insert_all") for _ in range(2)]
    with started("run", "--json", before=[traps[0].lay]) as first:
        assert traps[0].catches(first)
        with started("run", "--json", before=[traps[1].lay]) as second:
            assert traps[1].catches(second)
            # Both have read who is live. The first commits, so the second must think again.
            traps[0].release()
            assert first.wait().status == 0
            traps[1].release()
            last = json.loads(second.wait().out)["run"]["run_id"]
    assert night.collection.status().run.run_id == last
    night.assert_live(night.new)


def test_two_commands_on_the_same_stage_leave_the_right_result(night, monkeypatch):
    """As when a scheduler retries a task whose first try is still alive, with the work cut differently."""
    *earlier, last = STAGES
    for name in earlier:
        night.collection.stage(name, "night")
    monkeypatch.setenv("TAGATLAS_COMPUTE__PARTITIONS", "3")
    trap = Trap(WRITE, "/tags/.*parquet", is_after=True)
    with started("stage", last, "--run", "night", before=[trap.lay]) as first:
        assert trap.catches(first)
        night.collection.stage(last, "night")
        night.collection.publish("night")
        trap.release()
        assert first.wait().status == 0
    night.assert_live(night.new)
