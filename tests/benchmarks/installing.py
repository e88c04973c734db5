"""Installs tagatlas outside the checkout, with no extras, from a built wheel and from a git URL, and runs it.

    python -m tests.benchmarks.installing

Both are of the last commit. Dependencies are resolved afresh, as for a user, so it needs the package index.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[2]
UV = ROOT / ".tools/bin/uv"
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "TAGATLAS_"))}


def call(folder, *command):
    return subprocess.check_output(command, cwd=folder, env=ENVIRONMENT, text=True)


def built_wheel(folder):
    """By way of the source archive, so that both are tried."""
    call(folder, "git", "clone", "--quiet", ROOT, "clone")
    call(folder / "clone", UV, "build", "--quiet", "--python", sys.executable, "--out-dir", folder)
    [wheel] = folder.glob("*.whl")
    return wheel


def try_out(source, folder):
    folder.mkdir()
    call(folder, UV, "venv", "--quiet", "--python", sys.executable, "venv")
    call(folder, UV, "pip", "install", "--quiet", "--python", "venv/bin/python", source)
    printed = call(folder, "venv/bin/tagatlas", "demo")
    assert "suggested tags:" in printed, printed
    assert (folder / "tagatlas-demo/reports/index.html").stat().st_size
    call(folder, "venv/bin/tagatlas", "dags", "dags")
    written = {f"{path.relative_to(folder)}" for path in (folder / "dags").rglob("*") if path.is_file()}
    assert written == set(call(ROOT, "git", "ls-tree", "-r", "--name-only", "HEAD", "dags").split())
    print(f"{source}: the demo ran, and {len(written)} DAG files were written.")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, ThreadPoolExecutor() as threads:
        sources = [built_wheel(Path(scratch)), f"git+{ROOT.as_uri()}"]
        list(threads.map(try_out, sources, [Path(scratch) / "wheel", Path(scratch) / "git"]))
