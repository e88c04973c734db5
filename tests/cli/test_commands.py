import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from pipeline.api import Collection
from pipeline.demo.world import LANDMARKS
from pipeline.places.sphere import haversine
from pipeline.stages.demo import example_photos
from pipeline.store.store import Store
from tests.forking import output, tagatlas
from tests.reports.sites import data_of
from tests.samples import photo, write_rows

COMMAND = Path(sys.executable).with_name("tagatlas")


def installed(*arguments, **options):
    """The program itself, from a cold start."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([COMMAND, *map(str, arguments)], text=True, timeout=300, **options)


def test_the_demo_finds_its_landmarks_and_leaves_the_users_store_and_selection_alone(monkeypatch):
    monkeypatch.setenv("TAGATLAS_STORE__URL", "mine")
    monkeypatch.setenv("TAGATLAS_SELECTION__MIN_VIEWS", str(10**9))
    demo = installed("demo")
    assert demo.returncode == 0, demo.stderr
    printed = demo.stdout
    assert printed.count("suggested tags:") == 3
    assert Path(printed.splitlines()[-1].removeprefix("Report: ")).is_file()
    assert not Path("mine").exists()

    collection, site = Collection("tagatlas-demo"), Path("tagatlas-demo/reports")
    store = Store(collection.settings.store)
    assert {day.state((), day.updated_at) for day in store.days.all().values()} == {"done"}
    counts = json.loads((site / "quality.json").read_bytes())["counts"]
    assert counts["quarantined"] > 0 < counts["dropped_values"]
    examples = map(collection.show, example_photos(store.publications.live()))
    assert [bool(view.tags and view.places) and view.photo.photo_id in printed for view in examples] == [True] * 3
    gallery = data_of(site / "gallery.html")
    whole, centre = (gallery["neighbours"][view] for view in ("whole", "centre"))
    assert [len(alike) for alike in centre] == [5] * len(gallery["rows"])
    assert centre != whole
    assert "Precision and recall" in (site / "accuracy.html").read_text(encoding="utf-8")
    places = collection.table("clusters").to_pandas()
    for landmark in LANDMARKS:
        distances = haversine(places.latitude.values, places.longitude.values, landmark.latitude, landmark.longitude)
        assert distances.min() < 100


def test_from_files_to_exports(world_files, scheduler, published):
    run = json.loads(output("run", *world_files, "--method", "ith", "--scheduler", scheduler, "--json"))["run"]
    status = json.loads(output("status", "--json"))
    assert status["photos"] == published.status().photos
    assert status["run"] == run
    assert status["run"]["stages"]["rank"]["seconds"] > 0
    assert f"{run['run_id']}  ith   live" in output("status")
    assert published.show("1000001").tags[0].tag in output("show", "1000001")
    assert f"{len(published.table('tags')):,} rows" in output("export", "tags", "out/tags.csv")
    assert json.loads(output("report", "--out", "site", "--json"))["verdict"] == "warning"
    assert "select of run night is done" in output("stage", "select", "--run", "night")
    assert "A rollback holds" in output("rollback", "--run", run["run_id"], "--reason", "a trial")
    assert "a trial" in output("status")
    assert tagatlas("run", "--method", "ith", "--scheduler", scheduler).status == 3
    output("rollback", "--release")
    assert run["run_id"] not in output("publish")
    assert "Photos erased: 2." in output("forget", "--photo", "1000001", "--photo", "1000002")
    assert "Runs deleted: 0." in output("prune")
    assert output("check", "--scheduler", scheduler).count("ok  ") == 4


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run", "has no photos"),
        ("run missing.csv", "missing.csv"),
        ("run --method best", "ith, qgso"),
        ("run --workers 0", "--workers"),
        ("run --workers 1 --scheduler here", "only one"),
        ("run --nope", "--nope"),
        ("stage cook --run a", "select, tags"),
        ("export tags out.csv", "no store"),
        ("export tag out.csv --store LIVE", "tags, places"),
        ("export tags out.csv --store LIVE --run other", "no finished run other"),
        ("crawl --from 2024-01-01 --to 1.2.2024", "not a day"),
        ("publish --store LIVE --run other", "no finished run other"),
        ("forget --store LIVE", "--photo"),
        ("show nobody --store LIVE", "no photo 'nobody'"),
    ],
)
def test_a_mistake_gets_one_line(arguments, cause, published, tmp_path):
    result = tagatlas(*(published.settings.store.url if word == "LIVE" else word for word in arguments.split()))
    [line] = result.err.splitlines()
    assert result.status != 0
    assert cause in line
    assert list(tmp_path.iterdir()) == []


def test_a_title_cannot_steer_the_terminal_and_progress_goes_to_standard_error(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    path = write_rows("a.jsonl", [photo(1, title="[bold]\x1b[2Jtitle")])
    screen, terminal = pty.openpty()
    with subprocess.Popen([COMMAND, "import", path, "--json"], stdout=subprocess.PIPE, stderr=terminal) as command:
        os.close(terminal)
        shown = b""
        # A terminal that nobody reads fills up and blocks the command. Its end is an error on Linux.
        with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as stream:
            while chunk := stream.read(4096):
                shown += chunk
        assert json.load(command.stdout)["imports"][0]["counts"]["kept"] == 1
    assert b"reading files" in shown
    assert "[bold] [2Jtitle" in output("show", "1")


def test_help_imports_nothing_heavy():
    imported = installed("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "typer" in imported
    assert not any(name in imported for name in ("numpy", "pyarrow", "dask", "great_expectations"))
