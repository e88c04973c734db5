import shutil
from pathlib import Path

import pytest

from pipeline.errors import NotConvergedError, RunError
from pipeline.stages.running import runner
from pipeline.stages.running.registry import STAGE_NAMES, STAGES
from tests.samples import files_in, photo, write_rows

RESULTS = ("tags", "places", "vocabulary", "clusters", "incidence")


def results(collection):
    return {name: collection.table(name) for name in RESULTS}


def reused(manifest):
    return [name for name, stage in manifest.stages.items() if stage.reused_from]


@pytest.mark.parametrize(
    "compute",
    [{"scheduler": None, "workers": 1, "partitions": 1}, {"scheduler": None, "workers": 2, "partitions": 37}],
    ids=["one worker", "two workers"],
)
def test_workers_and_partitions_change_no_result(compute, collect, world_files, published):
    collection = collect(compute=compute)
    collection.import_files(*reversed(world_files))
    collection.run()
    assert results(collection) == results(published)


def test_s3_gives_the_same_results_as_a_folder(collect, world_files, published, s3_endpoint):
    collection = collect(store={"url": "s3://photos/whole-run", "endpoint_url": s3_endpoint})
    collection.import_files(*world_files)
    collection.run()
    assert results(collection) == results(published)
    assert collection.report().page == "s3://photos/whole-run/reports/index.html"


def test_stage_by_stage_a_run_keeps_the_catalog_and_settings_it_started_with(collect, world_files, published):
    collect().import_files(*world_files)
    collect().stage("select", "night")
    later = collect(tags={"min_photos": 50}, run={"tags_per_photo": 1})
    later.import_files(write_rows("late.jsonl", [photo("late")]))
    for name in STAGE_NAMES:
        assert later.status().run is None
        later.stage(name, "night")
    assert results(later) == results(published)
    assert not later.status().is_current
    assert not later.show("late").is_ranked

    before = files_in("store")
    for name in STAGE_NAMES:
        later.stage(name, "night")
    assert files_in("store") == before


def test_a_stage_out_of_order_names_the_one_it_needs(collect):
    collection = collect()
    collection.import_files(write_rows("a.jsonl", [photo(1)]))
    collection.stage("select", "a")
    with pytest.raises(RunError, match="tagatlas stage tags --run a"):
        collection.stage("publish", "a")


def test_output_is_reused_only_while_its_inputs_are_the_same_and_it_is_whole(collect, world_files, published):
    collect().import_files(*world_files)
    first = collect().run()
    next(Path(f"store/runs/{first.run_id}/clusters").glob("*")).write_bytes(b"damaged")
    assert reused(collect().run()) == ["select", "tags", "neighbours", "incidence", "rank"]
    assert results(collect()) == results(published)
    assert reused(collect(places={"count": 3}).run()) == ["select", "tags", "neighbours"]
    assert len(collect().table("clusters")) == 3
    collect().import_files(write_rows("more.jsonl", [photo("new")]))
    assert reused(collect().run()) == ["neighbours"]
    collect().import_files(write_rows("friends.jsonl", [{"owner_id": "ann", "contact_id": "owner001"}]))
    assert reused(collect().run()) == ["tags", "places", "neighbours"]


def test_a_catalog_made_anew_gets_new_results(collect):
    for name in ("old", "new"):
        shutil.rmtree("store/catalog", ignore_errors=True)
        collect().import_files(write_rows("a.jsonl", [photo(name)]))
        run_id = collect().run().run_id
    assert collect().table("photos", run_id)["photo_id"].to_pylist() == ["new"]


def test_other_code_cannot_resume_a_run(collect, monkeypatch):
    collect().import_files(write_rows("a.jsonl", [photo(1)]))
    collect().stage("select", "a")
    monkeypatch.setattr(runner, "code_version", lambda: "next")
    with pytest.raises(RunError, match="another version"):
        collect().stage("tags", "a")


def test_an_experiment_and_a_solver_that_fails_leave_the_live_run(collect, world_files):
    collection = collect()
    collection.import_files(*world_files)
    live = collection.run()
    experiment = collection.run("qgso", publish=False)
    assert list(experiment.stages) == list(STAGES)
    assert collection.table("tags", experiment.run_id) != collection.table("tags")
    for publish, verdict in ((False, "warning"), (True, "failed")):
        with pytest.raises(NotConvergedError):
            collect(qgso={"max_iterations": 1}).run("qgso", publish=publish)
        assert f'"verdict": "{verdict}"' in Path("store/reports/quality.json").read_text()
        assert collection.report().verdict == verdict
    status = collection.status()
    assert status.run == live
    assert [run.state for run in status.runs] == ["failed", "failed", "finished", "live"]


def test_no_key_reaches_the_store(collect):
    collection = collect(flickr={"api_key": "KEY-123", "api_secret": "KEY-456"})
    collection.import_files(write_rows("a.jsonl", [photo(1)]))
    collection.run()
    assert not any(b"KEY-" in content for content in files_in("store").values())
