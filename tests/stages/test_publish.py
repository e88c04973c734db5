"""Gates, publishing and rollback."""

from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest

from pipeline.errors import InputError, RunError
from pipeline.store.days import CrawlDay
from pipeline.store.store import Store
from tests.samples import photo, write_rows

PHOTOS = [photo(n, f"owner{n % 3}", tags=[("sea", "sun", "sky", "sand")[n % 4]], views=n) for n in range(100)]
BAD_ROWS = [photo(f"bad{n}", "") for n in range(30)] + [photo("good")]


@pytest.fixture
def live(collect):
    collect().import_files(write_rows("a.jsonl", PHOTOS))
    return collect().run().run_id


def live_id(collection):
    return collection.status().run.run_id


@pytest.mark.parametrize(
    ("gate", "settings", "rows", "cause"),
    [
        ("quarantine", {}, BAD_ROWS, "30 of the 31 rows"),
        ("volume", {"selection": {"min_views": 40}}, [], "ranks 60 photos, and the live run 100"),
        ("coverage", {"tags": {"min_photos": 99}}, [], "offers tags to 0% "),
    ],
)
def test_a_gate_stops_a_run_until_it_is_accepted_and_then_blocks_no_other(gate, settings, rows, cause, live, collect):
    collection = collect(**settings)
    collection.import_files(*([write_rows("b.jsonl", rows)] if rows else []))
    for attempt in (collection.run, collection.run, collection.publish):
        with pytest.raises(RunError, match=cause):
            attempt()
    assert live_id(collection) == live
    stopped = collection.status().runs[0]
    assert stopped.state == "stopped"
    assert [each.name for each in stopped.verdict.gates if each.outcome == "stopped"] == [gate]
    assert collection.report().verdict == "failed"
    assert cause in Path("store/reports/index.html").read_text()

    with pytest.raises(InputError, match="reason is empty"):
        collection.publish(reason=" ")
    accepted = collection.publish(reason="meant")
    assert (accepted.run_id, accepted.action, accepted.reason) == (stopped.run_id, "accept", "meant")
    assert collection.report().verdict != "failed"
    if rows:  # Stored again, as a revisited day is.
        collect(files={"tag_separator": "|"}).import_files("b.jsonl")
    assert collection.run().run_id == live_id(collection)


@pytest.mark.parametrize(("action", "is_reported"), [("warn", True), ("off", False)])
def test_a_gate_can_be_set_to_let_a_run_through(action, is_reported, live, collect):
    collection = collect(selection={"min_views": 40}, gates={"volume": action})
    assert collection.run().run_id == live_id(collection)
    assert any("ranks 60 photos" in finding.text for finding in collection.report().findings) == is_reported


@pytest.mark.parametrize(
    ("gate", "last_day", "cause"),
    [
        ("crawl", {"failed_step": "search", "cause": "down"}, "2024-01-05 failed at search"),
        ("crawl", {"photos": 200, "incomplete_slices": ["noon"]}, "2024-01-05 is incomplete"),
        ("daily_volume", {"photos": 10}, "2024-01-05 found 10 photos"),
    ],
)
def test_a_bad_day_of_the_crawl_is_gated_once(gate, last_day, cause, live, collect):
    collection, now = collect(gates={gate: "stop"}), datetime.now(UTC)
    for offset, outcome in enumerate([*[{"photos": 200}] * 4, last_day]):
        times = dict.fromkeys(("visit_started_at", "seen_at", "updated_at"), now)
        day = CrawlDay(query_id="q", query={}, label="box", day=date(2024, 1, 1) + timedelta(offset), **times)
        Store(collection.settings.store).days.put(day, **outcome)
    with pytest.raises(RunError, match=cause):
        collection.run()
    by_default = collect()
    assert by_default.run().run_id == live_id(by_default)
    assert collection.run().run_id == live_id(collection)


def test_a_takedown_is_no_fall_in_volume(live, collect):
    collect().forget(owners=["owner0", "owner1"])
    assert collect().run().run_id == live_id(collect())


def test_a_rollback_holds_until_it_is_released(live, collect):
    collection = collect()
    with pytest.raises(RunError, match="No earlier published run"):
        collection.rollback()
    for _ in range(2):  # The second is a copy of the first, as after a night with nothing new.
        collect(run={"tags_per_photo": 1}).run()
    assert collection.rollback(reason="too few").run_id == live
    assert max(collection.table("tags")["rank"].to_pylist()) > 1
    for attempt in (collection.run, lambda: collection.publish(reason="please")):
        with pytest.raises(RunError, match="a rollback holds"):
            attempt()
    assert live_id(collection) == live
    assert any("rollback holds" in finding.text for finding in collection.report().findings)

    assert collection.release().run_id == live
    assert collection.publish().run_id == collection.status().runs[0].run_id
    with pytest.raises(RunError, match="nothing to release"):
        collection.release()
    collect(run={"tags_per_photo": 2}).run()
    collect(run={"tags_per_photo": 1}).run()
    assert collection.rollback().run_id == collection.status().runs[1].run_id
    collection.rollback()
    assert collection.status().run.settings["run"]["tags_per_photo"] == 10


def test_a_damaged_run_is_never_made_live(live, collect):
    newer = collect(run={"tags_per_photo": 1}).run().run_id
    next(Path(f"store/runs/{live}/clusters").glob("*")).unlink()
    with pytest.raises(RunError, match="damaged"):
        collect().rollback()
    assert live_id(collect()) == newer
