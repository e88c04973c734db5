"""What the wheel holds. `tests/benchmarks/installing.py` installs and runs it."""

import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from zipfile import ZipFile

import pytest
from hatchling.build import build_wheel

from tests.forking import ROOT, output, tagatlas
from tests.samples import files_in


def contents(folder):
    """By relative path. Files that git ignores count too, since the wheel would silently lack them."""
    found = (path for path in Path(folder).rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    with chdir(ROOT), ZipFile(folder / build_wheel(str(folder))) as wheel:
        wheel.extractall(folder / "unpacked")
    return folder / "unpacked"


def test_the_wheel_holds_every_file_of_the_package_and_of_the_dags_and_no_other(unpacked):
    assert {path.name for path in unpacked.iterdir() if path.suffix != ".dist-info"} == {"pipeline", "tagatlas_dags"}
    assert sorted(contents(unpacked / "pipeline")) == sorted(contents(ROOT / "pipeline"))
    assert any(name.endswith(".html") for name in contents(unpacked / "pipeline"))
    assert sorted(contents(unpacked / "tagatlas_dags")) == sorted(contents(ROOT / "dags"))


def test_the_wheel_hands_out_its_own_dags(unpacked, tmp_path):
    code = "import pipeline.cli.main as cli; print(cli.__file__); cli.main()"
    printed = subprocess.check_output([sys.executable, "-c", code, "dags", tmp_path], cwd=unpacked, text=True)
    assert printed.startswith(str(unpacked))
    assert contents(tmp_path) == contents(ROOT / "dags")


def test_dags_overwrite_nothing_unasked():
    assert "airflow pools import 'my dags/tagatlas_pools.json'" in output("dags", "my dags")
    assert all(path.name.startswith("tagatlas_") for path in Path("my dags").iterdir())
    output("dags", "my dags")
    Path("my dags/tagatlas_upkeep.py").write_text("edited")
    Path("my dags/tagatlas_crawl.py").unlink()
    before = files_in("my dags")
    assert "--replace" in tagatlas("dags", "my dags").cause
    assert files_in("my dags") == before
    output("dags", "my dags", "--replace")
    assert contents("my dags") == contents(ROOT / "dags")
