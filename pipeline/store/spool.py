"""Sets aside on disk what is needed again, and is too large to hold."""

import mmap
import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from tempfile import TemporaryFile
from typing import IO, Any, Generic, TypeAlias, TypeVar

import pyarrow as pa

from pipeline.errors import StoreError

ROWS_A_CHUNK = 100_000
MOST_BYTES_HELD = 16 * 2**20  # So a small job needs no disk.
ALIGNMENT = 64

Item = TypeVar("Item")
Other = TypeVar("Other")


@dataclass(frozen=True)
class Shelf(Generic[Item]):
    """Items that can be gone through many times. Each is in memory only while it is in use."""

    loaders: list[Callable[[], Item]]

    def __iter__(self) -> Iterator[Item]:
        return (load() for load in self.loaders)

    def __len__(self) -> int:
        return len(self.loaders)

    def __add__(self, other: "Shelf[Item]") -> "Shelf[Item]":
        return Shelf(self.loaders + other.loaders)

    def map(self, change: Callable[[Item], Other]) -> "Shelf[Other]":
        """`change` is made anew each time an item is used."""
        return Shelf([partial(lambda load: change(load()), load) for load in self.loaders])


Rows: TypeAlias = pa.Table | Shelf[pa.Table]


def in_chunks(rows: Rows) -> Shelf[pa.Table]:
    return rows if isinstance(rows, Shelf) else Shelf([lambda: rows])


class Spool(ExitStack):
    """Its file has no name, so it is gone even if the process is killed."""

    _bytes_put = 0

    def put(self, item: Item) -> Callable[[], Item]:
        """Returns what loads it, for as long as the spool is open."""
        buffers: list[pickle.PickleBuffer] = []
        outline = pickle.dumps(item, protocol=5, buffer_callback=buffers.append)
        pieces = [memoryview(outline), *(buffer.raw() for buffer in buffers)]
        self._bytes_put += sum(map(len, pieces))
        if self._bytes_put <= MOST_BYTES_HELD:
            return lambda: item
        try:
            file, spans = self._file, []
            start = file.seek(_rounded_up(file.seek(0, os.SEEK_END), mmap.ALLOCATIONGRANULARITY))
            for piece in pieces:
                spans.append(slice(at := file.tell() - start, at + len(piece)))
                file.write(piece)
                file.write(bytes(-len(piece) % ALIGNMENT))
            file.flush()
        except OSError as error:
            cure = "Make room there, or set TMPDIR to another."
            raise StoreError(f"Cannot write to the temporary folder: {error.strerror}. {cure}") from error
        return partial(self._load, start, spans)

    def shelve(self, items: Iterable[Item]) -> Shelf[Item]:
        return Shelf(list(map(self.put, items)))

    @cached_property
    def _file(self) -> IO[bytes]:
        file = TemporaryFile()  # noqa: SIM115
        self.callback(file.raw.close)  # Closing the buffer would try a failed write again.
        return file

    def _load(self, start: int, spans: list[slice]) -> Any:
        """Mapped, so that a pass which looks at one column reads no other."""
        mapped = mmap.mmap(self._file.fileno(), spans[-1].stop, access=mmap.ACCESS_READ, offset=start)
        # Each map keeps a file open, and hundreds of small items may be in use at once.
        content = memoryview(mapped if len(mapped) > 2**20 else mapped.read())
        return pickle.loads(content[spans[0]], buffers=[content[span] for span in spans[1:]])


def _rounded_up(number: int, step: int) -> int:
    return number + -number % step
