"""A file that only saves time is damaged."""

import resource
import shutil
import sys
from importlib import import_module
from pathlib import Path

import pytest

from pipeline.errors import TagatlasError
from pipeline.vision import caching, checkpoints
from tests.forking import forked, tagatlas


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0x55
    path.write_bytes(content)


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def newest_run(night):
    return night.folder / "runs" / night.collection.run(publish=False).run_id


@pytest.mark.parametrize("damage", [flip, cut, Path.unlink])
def test_damaged_output_and_vectors_are_computed_again(damage, night):
    for path in [*newest_run(night).rglob("*.parquet"), *(night.folder / "features").rglob("*.parquet")]:
        damage(path)
    night.assert_rerun_is_right()


def test_a_damaged_record_of_a_stage_is_not_reused(night):
    cut(newest_run(night) / "stages/tags.json")
    night.assert_rerun_is_right()


@pytest.mark.parametrize("record", ["plan.json", "manifest.json"])
def test_a_damaged_record_of_the_live_run_is_named_with_a_cure_that_works(record, night):
    [live] = (night.folder / "runs").iterdir()
    cut(live / record)
    assert f"Delete {live}, and make a new run" in tagatlas("run").cause
    shutil.rmtree(live)
    night.assert_rerun_is_right()


def test_a_damaged_live_run_is_named_and_the_next_run_replaces_it(night):
    for path in (night.folder / "runs").rglob("*.parquet"):
        cut(path)
    with pytest.raises(TagatlasError, match="Make a new run"):
        night.collection.table("tags")
    night.assert_rerun_is_right()


def use_kernel(room):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    sys.path.insert(0, ".")
    double = import_module("doubling").double
    print(double(21), len(double.stats.cache_hits))


def test_a_kernel_is_compiled_again_if_its_cache_is_damaged_or_has_no_room(tmp_path):
    def call(room=resource.RLIM_INFINITY):
        with forked(use_kernel, room) as fork:
            ended = fork.wait()
        assert not ended.err
        return ended.out.split()

    Path("doubling.py").write_text("from pipeline.compiling import kernel\n@kernel\ndef double(x): return 2 * x\n")
    assert [call(room=50), call(), call()] == [["42", "0"], ["42", "0"], ["42", "1"]]
    [cached] = Path().rglob("*.kernel")
    for damage in (flip, cut):
        damage(cached)
        assert [call(), call()] == [["42", "0"], ["42", "1"]]


def use_model_without_room(folder):
    resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))
    caching.user_cache_path = lambda _: folder
    print(len(caching.made_once("model", lambda: bytes(1000))))


def test_a_model_that_has_no_room_in_the_cache_is_used_all_the_same(tmp_path):
    with forked(use_model_without_room, tmp_path) as fork:
        assert fork.wait().out == "1000\n"
    assert not (tmp_path / "models/model").exists()


@pytest.mark.parametrize("damage", [flip, Path.unlink])
def test_downloaded_weights_are_fetched_again_only_if_damaged(damage, tmp_path, monkeypatch):
    weights, downloads = tmp_path / "model.safetensors", []

    def snapshot_download(name, allow_patterns, force_download):
        downloads.append(name)
        if force_download or not weights.exists():
            weights.write_bytes(b"weights")
        return str(tmp_path)

    monkeypatch.setattr(pytest.importorskip("huggingface_hub"), "snapshot_download", snapshot_download)
    monkeypatch.setattr(caching, "user_cache_path", lambda _: tmp_path / "cache")
    in_a_new_process = checkpoints._downloaded.__wrapped__
    assert in_a_new_process("a/model") == in_a_new_process("a/model") == tmp_path
    assert len(downloads) == 1
    damage(weights)
    checkpoints._digest.cache_clear()
    assert (in_a_new_process("a/model") / weights.name).read_bytes() == b"weights"
