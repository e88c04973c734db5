"""numba kernels whose cached machine code is never stale or damaged."""

import hashlib
import inspect
import json
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from pipeline.checked_files import read_checked, write_checked


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile `function` when first called, and keep the result on disk until any source of its package changes.

    numba itself watches only the function's own file, and would go on running old copies of the kernels it calls.
    """
    compiled: Any = numba.njit(nogil=True, **options)(function)
    # Raised if numba finds no folder to write to.
    with suppress(RuntimeError):
        compiled._cache = _Cache(function, options)
    return compiled


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function)
        source = Path(inspect.getfile(function))
        makings = [_digest(source.parent), function.__code__.co_firstlineno, options, numba.__version__, sys.version]
        name = f"{source.stem}.{function.__name__}"
        self._cache_file: Any = _Entries(Path(self.cache_path), name, json.dumps(makings, default=sorted))

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


class _Entries:
    """A file for each signature. numba's own have no checksum, and processes that race can mix up their index."""

    def __init__(self, folder: Path, name: str, makings: str) -> None:
        self._folder, self._name, self._makings = folder, name, makings

    def load(self, key: object) -> object:
        if content := read_checked(self._path(key)):
            saved_key, code = pickle.loads(content)
            return code if saved_key == key else None
        return None

    def save(self, key: object, code: object) -> None:
        write_checked(self._path(key), dumps((key, code)))

    def _path(self, key: object) -> Path:
        return self._folder / f"{self._name}-{hashlib.sha256(f'{self._makings}{key}'.encode()).hexdigest()[:16]}.kernel"


@cache
def _digest(package: Path) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(package.glob("*.py")))).hexdigest()
