"""The user's cache of what is slow to make, shared by all workers on a machine."""

from collections.abc import Callable

from filelock import FileLock
from platformdirs import user_cache_path

from pipeline.checked_files import read_checked, write_checked


def made_once(name: str, make: Callable[[], bytes], is_current: Callable[[bytes], bool] = bool) -> bytes:
    """One process makes it while the others wait. A file that is damaged or half written is made again."""
    path = user_cache_path("tagatlas") / "models" / name
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(f"{path}.lock").acquire()
    except OSError:
        # Containers often have no home to write to.
        return make()
    with lock:
        if (content := read_checked(path)) is None or not is_current(content):
            write_checked(path, content := make())
        return content
