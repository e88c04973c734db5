"""Errands from a worker to the calling process: its way to the store, the log and the progress bars."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from typing import Any

from pipeline.stages.running.caller import Caller
from pipeline.stages.running.progress import Track
from pipeline.store.files import Files
from pipeline.store.store import Store

Send = Callable[..., Any]
"""Has a method of `Desk` called, with these arguments, and gives its result."""


class Desk(ExitStack):
    """The calling process's end. Leaving it closes the streams that the worker did not finish."""

    def __init__(self, store: Store, track: Track) -> None:
        super().__init__()
        self._store, self._track = store, track
        self._streams: dict[int, Iterator[Any]] = {}
        self._numbers = count()
        self.results: list[Any] = []

    def finish(self, result: Any) -> None:
        self.results.append(result)

    def ask(self, errand: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> Any:
        return errand(self._store, *args, **kwargs)

    def use_files(self, method: str, *args: Any) -> Any:
        return getattr(self._store.files, method)(*args)

    def open_stream(self, errand: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> int:
        return self._opened(self.ask(errand, args, kwargs))

    def open_progress(self, total: int, label: str) -> int:
        return self._opened(self._track(iter(range(total)), total, label))

    def advance(self, stream: int) -> list[Any]:
        """The next item, or none at the end."""
        for item in self._streams[stream]:
            return [item]
        del self._streams[stream]
        return []

    def log(self, name: str, level: int, message: str) -> None:
        logging.getLogger(name).log(level, "%s", message)

    def _opened(self, items: Iterator[Any]) -> int:
        def closable() -> Any:
            yield from items

        self._streams[number := next(self._numbers)] = self.enter_context(closing(closable()))
        return number


class RelayedCaller(Caller):
    """The worker's end."""

    def __init__(self, send: Send, root: str) -> None:
        self._send, self._files = send, _RelayedFiles(send, root)

    @property
    def files(self) -> Files:
        return self._files

    def ask(self, errand: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return self._send(Desk.ask, errand, args, kwargs)

    def stream(self, errand: Callable[..., Any], *args: Any, **kwargs: Any) -> Iterator[Any]:
        return self._items(self._send(Desk.open_stream, errand, args, kwargs))

    def track(self, items: Iterator[Any], total: int, label: str) -> Iterator[Any]:
        steps = self._items(self._send(Desk.open_progress, total, label))
        return (item for _, item in zip(steps, items, strict=True))

    @contextmanager
    def forwarding_log(self) -> Iterator[None]:
        log, handler = logging.getLogger("pipeline"), _Forwarder(self._send)
        log.setLevel(logging.INFO)
        log.addHandler(handler)
        try:
            yield
        finally:
            log.removeHandler(handler)

    def _items(self, stream: int) -> Iterator[Any]:
        while found := self._send(Desk.advance, stream):
            yield found.pop()


class _RelayedFiles(Files):
    """Enough for runs and vectors. It has no keys."""

    def __init__(self, send: Send, root: str) -> None:
        self._send, self.root = send, root

    def names(self, folder: str) -> list[str]:
        return self._send(Desk.use_files, "names", folder)

    def exists(self, path: str) -> bool:
        return self._send(Desk.use_files, "exists", path)

    def read(self, path: str) -> bytes | None:
        return self._send(Desk.use_files, "read", path)

    def write(self, path: str, content: bytes) -> None:
        self._send(Desk.use_files, "write", path, content)

    def delete(self, path: str) -> None:
        self._send(Desk.use_files, "delete", path)


class _Forwarder(logging.Handler):
    def __init__(self, send: Send) -> None:
        super().__init__()
        self._send, thread = send, threading.get_ident()
        # The same worker may be working for another caller too.
        self.addFilter(lambda record: record.thread == thread)

    def emit(self, record: logging.LogRecord) -> None:
        self._send(Desk.log, record.name, record.levelno, record.getMessage())
