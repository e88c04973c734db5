"""Workers on a Dask cluster, which is first reached when there is work for it."""

import operator
import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING, Any, Self
from uuid import uuid4
from weakref import WeakSet

from pipeline.config import ComputeSettings
from pipeline.memory import give_back_memory
from pipeline.parallel import Result, Workers
from pipeline.stages.running.progress import Track

if TYPE_CHECKING:
    from distributed import Future

    from pipeline.stages.running.connection import Connection

MOST_DEFAULT_WORKERS = 8
PARTITIONS_PER_THREAD = 4
# Results are taken in order, so this bounds how many finished ones wait in memory.
PARTS_IN_FLIGHT_PER_THREAD = 8
# The scheduler keeps a copy of every task, so larger parts go past it.
MOST_BYTES_IN_A_TASK = 8_000_000


class DaskWorkers(Workers):
    def __init__(self, settings: ComputeSettings, track: Track, connection: "Connection | None" = None) -> None:
        self.settings, self.track, self._given = settings, track, connection
        self._cleanup = ExitStack()
        self._kept: dict[int, Future | None] = {}
        self._futures: WeakSet[Future] = WeakSet()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # A failure's traceback holds them, and a lead's connection outlives its job.
        for future in list(self._futures):
            future.release()
        self._cleanup.close()

    @cached_property
    def connection(self) -> "Connection":
        from pipeline.stages.running.connection import connected

        return self._given or self._cleanup.enter_context(connected(self.settings.scheduler, self._local_workers))

    @cached_property
    def partitions(self) -> int:  # type: ignore[override]
        return self.settings.partitions or PARTITIONS_PER_THREAD * self._threads

    def map(self, function: Callable[..., Result], parts: Sequence[Any], *shared: Any, label: str) -> Iterator[Result]:
        return self.track(self._results(function, parts, shared, label), len(parts), label) if parts else iter(())

    @contextmanager
    def keeping(self, shared: object) -> Iterator[None]:
        """Inside the block, `shared` goes to each worker once, however many calls of `map` name it."""
        self._kept[id(shared)] = None
        try:
            yield
        finally:
            del self._kept[id(shared)]

    def _send(self, shared: object) -> "Future":
        if (future := self._kept.get(id(shared))) is None:
            future = self._scatter(shared)
            # Raised if workers pause or die meanwhile. Those that lack it then fetch it when they need it.
            with suppress(ValueError):
                self.connection.wait(self.connection.client.replicate([future], asynchronous=True))
            if id(shared) in self._kept:
                self._kept[id(shared)] = future
        return future

    def _results(
        self, function: Callable[..., Result], parts: Sequence[Any], shared: Sequence[Any], label: str
    ) -> Iterator[Result]:
        # A lead shares its process with a worker.
        give_back_memory()
        with self.connection.explaining(label):
            sent = [self._send(each) for each in shared]
            futures = (self._submit(function, part, sent, label) for part in parts)
            most_in_flight = PARTS_IN_FLIGHT_PER_THREAD * self._threads
        in_flight = deque(islice(futures, most_in_flight))
        while in_flight:
            result = self.connection.gather(in_flight.popleft(), label)
            in_flight.extend(islice(futures, 1))
            yield result

    def _submit(self, function: Callable[..., Any], part: Any, sent: list["Future"], label: str) -> "Future":
        # A part hides in a partial, or Dask would search it for task keys.
        client, work, arrays = self.connection.client, partial(function, part), list[pickle.PickleBuffer]()
        size = len(pickle.dumps(part, 5, buffer_callback=arrays.append)) + sum(memoryview(a).nbytes for a in arrays)
        with self.connection.explaining(label):
            call = [work] if size <= MOST_BYTES_IN_A_TASK else [operator.call, self._scatter(work)]
            self._futures.add(future := client.submit(*call, *sent, key=(label, uuid4().hex)))
        return future

    def _scatter(self, data: object) -> "Future":
        request = self.connection.client.scatter([data], hash=False, asynchronous=True)
        self._futures.add(future := self.connection.wait(request)[0])
        return future

    @cached_property
    def _threads(self) -> int:
        if self._given or self.settings.scheduler:
            return max(1, sum(self.connection.client.nthreads().values()))
        return self._local_workers

    @property
    def _local_workers(self) -> int:
        from dask.system import CPU_COUNT

        return self.settings.workers or min(CPU_COUNT, MOST_DEFAULT_WORKERS)
