"""Hands out the DAG files that came with this tagatlas."""

from pathlib import Path

import pipeline
from pipeline.errors import InputError

_ROOT = Path(pipeline.__file__).parents[1]
# Beside `pipeline` in both cases: as a wheel installs them, or else in the checkout.
DAGS = _ROOT / "tagatlas_dags" if (_ROOT / "tagatlas_dags").is_dir() else _ROOT / "dags"
POOLS = "tagatlas_pools.json"


def write_dags(folder: Path, is_replacing: bool) -> list[Path]:
    """Every name at the top starts with `tagatlas_`, so the folder may hold other people's DAGs."""
    sources = sorted(path for path in DAGS.rglob("*") if path.is_file() and path.parent.name != "__pycache__")
    contents = {folder / path.relative_to(DAGS): path.read_bytes() for path in sources}
    for target, content in contents.items():
        if not is_replacing and target.exists() and target.read_bytes() != content:
            raise InputError(f"{target} was edited, or is of another version. To overwrite it, add --replace.")
    for target, content in contents.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)
    return list(contents)
