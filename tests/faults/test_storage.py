"""The disk fills, S3 goes away, or the store is of a later release."""

import resource
import shutil
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pyarrow as pa
import pytest
from moto.server import ThreadedMotoServer

from pipeline.api import Collection
from pipeline.config import StoreSettings
from pipeline.stages.running.registry import STAGES
from pipeline.store.delta import Table
from pipeline.store.files import Files
from pipeline.store.store import FORMAT, MARKER
from tests import servers
from tests.command_line import commands, least_arguments
from tests.faults.conftest import PHOTOS, suggestions
from tests.faults.traps import PUBLISH, WRITE, Trap, setting
from tests.forking import started, tagatlas
from tests.samples import files_in, photo, write_rows

NO_RETRIES = setting("s3fs:S3FileSystem.retries", 1)


def fill_disk(command, room):
    """From now on the command can write no file of over `room` bytes."""
    resource.prlimit(command.process.pid, resource.RLIMIT_FSIZE, (room, room))


def with_room(room):
    return [partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room, room))]


def leftovers(folder):
    return [path for path in Path(folder).rglob("*") if path.is_file() and path.suffix == ".draft"]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_the_disk_fills_at_each_kind_of_write(night):
    points = ["plan.json", "^runs/.*/photos/", "^features/", "/tags/.*parquet", "manifest.json", "verdict.json"]
    for trap in [*(Trap(WRITE, point) for point in points), Trap(PUBLISH)]:
        with started("run", before=[trap.lay]) as command:
            assert trap.catches(command), command.wait()
            fill_disk(command, 50)
            trap.release()
            ended = command.wait()
        assert (ended.status, "free space" in ended.cause) == (1, True), ended.err
        night.assert_live(night.old)
    assert not leftovers(night.folder)
    night.assert_rerun_is_right()


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_run_that_is_live_but_has_no_room_for_its_report_says_so(night):
    trap = Trap(PUBLISH, is_after=True)
    with started("run", before=[trap.lay]) as command:
        assert trap.catches(command)
        fill_disk(command, 50)
        trap.release()
        ended = command.wait()
    assert (ended.status, "the report is out of date" in ended.err) == (0, True)
    night.assert_live(night.new)


def test_without_room_an_import_an_export_and_a_report_change_nothing(night):
    night.collection.export("tags", "out/tags.csv")
    night.collection.report("out/report")
    before, photos = files_in("out"), night.collection.table("photos")
    more = write_rows("more.jsonl", [photo("new")])
    for arguments in (("import", more), ("export", "photos", "out/tags.csv"), ("report", "--out", "out/report")):
        ended = tagatlas(*arguments, before=with_room(50))
        assert (ended.status, "free space" in ended.cause) == (1, True), ended.err
    assert files_in("out") == before
    assert night.collection.table("photos") == photos
    night.collection.import_files(more)
    assert night.collection.status().photos == len(PHOTOS) + 1


class StoppableS3:
    """It keeps its objects while it is stopped."""

    def __init__(self):
        self.port = servers.free_port()
        self.endpoint = f"http://{servers.HOST}:{self.port}"

    def start(self):
        self._server = ThreadedMotoServer(servers.HOST, self.port, verbose=False)
        self._server.start()

    def stop(self):
        self._server.stop()
        self._server._server.server_close()


@pytest.fixture
def s3():
    server = StoppableS3()
    server.start()
    servers.make_bucket(server.endpoint)
    yield server
    server.stop()


def test_s3_goes_away_in_a_stage_and_as_the_run_is_published(night, s3, monkeypatch):
    store = {"url": f"s3://{servers.BUCKET}/night", "endpoint_url": s3.endpoint}
    for name, value in store.items():
        monkeypatch.setenv(f"TAGATLAS_STORE__{name.upper()}", value)
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    remote = Collection(settings=night.settings.overridden(store=store))
    *earlier, last = STAGES
    for name in earlier:
        night.collection.stage(name, "night")
    shutil.rmtree(night.folder / "reports")
    files = Files(remote.settings.store)
    for path, content in files_in(night.folder).items():
        files.write(path.relative_to(night.folder).as_posix(), content)
    # Files and Delta tables have an S3 client each.
    for trap, name in ((Trap(WRITE, "/tags/.*parquet", is_after=True), last), (Trap(PUBLISH), "publish")):
        with started("stage", name, "--run", "night", before=[trap.lay, NO_RETRIES]) as command:
            assert trap.catches(command), command.wait()
            s3.stop()
            trap.release()
            ended = command.wait()
        s3.start()
        assert (ended.status, store["url"] in ended.cause) == (1, True)
        assert not any(text in ended.err for text in ("testing", "[31m"))
        assert suggestions(remote) == night.old
        remote.stage(name, "night")
    assert suggestions(remote) == night.new


def test_tables_go_to_the_server_that_an_aws_profile_names(s3, monkeypatch):
    keys = "aws_access_key_id = of-profile\naws_secret_access_key = its-secret"
    Path("config").write_text(f"[profile photos]\nendpoint_url = {s3.endpoint}\n{keys}\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", "config")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", "absent")
    monkeypatch.setenv("AWS_PROFILE", "photos")
    for name in ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    files = Files(StoreSettings(url=f"s3://{servers.BUCKET}/profile"))
    # First, so that a failure sends nothing to another server.
    assert {s3.endpoint, "of-profile", "its-secret"} <= set(files.delta_options.values())
    row = pa.table({"number": [1]})
    (table := Table(files, "table", row.schema)).merge(row, ["number"], {})
    assert table.read() == row


class BreakingOff(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 900000\r\n\r\n" + bytes(800_000))


def test_a_download_from_s3_breaks_off(monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    with HTTPServer((servers.HOST, 0), BreakingOff) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("TAGATLAS_STORE__ENDPOINT_URL", f"http://{servers.HOST}:{server.server_port}")
        ended = tagatlas("status", "--store", "s3://photos/store", before=[NO_RETRIES])
        server.shutdown()
    assert "Cannot use s3://photos/store" in ended.cause


def test_a_damaged_catalog_is_named_without_a_backtrace(night, monkeypatch):
    monkeypatch.setenv("RUST_BACKTRACE", "1")
    max((night.folder / "catalog/photos/_delta_log").glob("*.json")).write_text('{"add')
    cause = tagatlas("run").cause
    assert "catalog/photos" in cause
    assert " 0: " not in cause


WITH_A_STORE = [name for name, command in commands().items() if any("--store" in each.opts for each in command.params)]


@pytest.mark.parametrize("name", WITH_A_STORE)
def test_a_store_of_a_newer_format_is_refused_untouched(name, night):
    (night.folder / MARKER).write_text(f'{{"format": {FORMAT + 1}, "since": "later"}}')
    before = files_in(night.folder)
    extra = {"import": [write_rows("a.jsonl", [photo(1)])], "forget": ["--photo", PHOTOS[0]["photo_id"]]}
    ended = tagatlas(*least_arguments(name), *extra.get(name, ()), "--store", night.folder)
    assert ended.status == 3
    assert "Upgrade tagatlas" in ended.out + ended.cause
    assert files_in(night.folder) == before
