"""Workers on a Dask cluster: a local one that starts when first needed, or one that already runs."""

import asyncio
import operator
import pickle
import time
from collections import deque
from collections.abc import Callable, Coroutine, Iterator, Sequence
from concurrent.futures import CancelledError, wait
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING, Any, Self
from uuid import uuid4

from pipeline.config import ComputeSettings
from pipeline.errors import ClusterError, TagatlasError
from pipeline.parallel import Result, Workers
from pipeline.stages.running.planning import code_version
from pipeline.stages.running.progress import Track

if TYPE_CHECKING:
    from distributed import Client, Future

    from pipeline.stages.running.local_cluster import LocalCluster

MOST_DEFAULT_WORKERS = 8
PARTITIONS_PER_THREAD = 4
# Results are taken in order, so this bounds how many finished ones wait in memory.
PARTS_IN_FLIGHT_PER_THREAD = 8
# The scheduler keeps a copy of every task, so larger parts go past it.
MOST_BYTES_IN_A_TASK = 8_000_000
CONNECT_SECONDS = 10
NO_WORKER_SECONDS = 120
WATCH_SECONDS = 1


class DaskWorkers(Workers):
    def __init__(self, settings: ComputeSettings, track: Track) -> None:
        self._settings = settings
        self._track = track
        self._local: LocalCluster | None = None
        self._cleanup = ExitStack()
        self._kept: dict[int, Future | None] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @cached_property
    def partitions(self) -> int:  # type: ignore[override]
        return self._settings.partitions or PARTITIONS_PER_THREAD * self._threads

    def map(self, function: Callable[..., Result], parts: Sequence[Any], *shared: Any, label: str) -> Iterator[Result]:
        return self._track(self._results(function, parts, shared, label), len(parts), label) if parts else iter(())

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
            future = self._scatter(shared, broadcast=True)
            if id(shared) in self._kept:
                self._kept[id(shared)] = future
        return future

    def _results(
        self, function: Callable[..., Result], parts: Sequence[Any], shared: Sequence[Any], label: str
    ) -> Iterator[Result]:
        client, awaited = self._client, None
        try:
            sent = [self._send(each) for each in shared]
            futures = (self._submit(function, part, sent, (label, uuid4().hex)) for part in parts)
            in_flight = deque(islice(futures, PARTS_IN_FLIGHT_PER_THREAD * self._threads))
            while in_flight:
                result = self._outcome(client.gather(awaited := in_flight.popleft(), asynchronous=True))
                in_flight.extend(islice(futures, 1))
                yield result
        except Exception as error:
            if fault := _cluster_fault(error, client, awaited, label):
                raise fault from error
            raise

    def _submit(self, function: Callable[..., Any], part: Any, sent: list["Future"], key: tuple[str, str]) -> "Future":
        # A part hides in a partial, or Dask would search it for task keys.
        work, arrays = partial(function, part), list[pickle.PickleBuffer]()
        size = len(pickle.dumps(part, 5, buffer_callback=arrays.append)) + sum(memoryview(a).nbytes for a in arrays)
        if size <= MOST_BYTES_IN_A_TASK:
            return self._client.submit(work, *sent, key=key)
        return self._client.submit(operator.call, self._scatter(work, broadcast=False), *sent, key=key)

    def _scatter(self, data: object, broadcast: bool) -> "Future":
        return self._outcome(self._client.scatter([data], broadcast=broadcast, hash=False, asynchronous=True))[0]

    def _outcome(self, request: Coroutine[Any, Any, Result]) -> Result:
        """Watches the cluster meanwhile. Dask waits for ever if the last worker dies as its result is fetched."""
        outcome = asyncio.run_coroutine_threadsafe(request, self._client.loop.asyncio_loop)
        while not wait([outcome], timeout=WATCH_SECONDS).done:
            self._await_workers(self._client, 1)
        return outcome.result()

    def _await_workers(self, client: "Client", count: int) -> None:
        deadline = time.monotonic() + NO_WORKER_SECONDS
        while len(client.nthreads()) < count:
            if self._local and self._local.living() < count:
                raise ClusterError("The local Dask workers stopped. If memory ran out, run again with fewer --workers.")
            if time.monotonic() > deadline:
                raise ClusterError(f"The Dask scheduler has had no workers for {NO_WORKER_SECONDS} s. Start some.")
            time.sleep(0.02)

    @cached_property
    def _threads(self) -> int:
        from dask.system import CPU_COUNT

        if self._settings.scheduler:
            return max(1, sum(self._client.nthreads().values()))
        return self._settings.workers or min(CPU_COUNT, MOST_DEFAULT_WORKERS)

    @cached_property
    def _client(self) -> "Client":
        from distributed import Client

        from pipeline.stages.running.local_cluster import local_cluster

        if not (address := self._settings.scheduler):
            self._local = self._cleanup.enter_context(local_cluster(self._threads))
            address = self._local.address
        try:
            # Another cluster's workers may be out of reach. Going past the scheduler saves a copy of everything.
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False, direct_to_workers=bool(self._local))
        except (OSError, ValueError) as error:
            raise ClusterError(f"No Dask scheduler answers at {address}. Start one, or use --workers N.") from error
        self._cleanup.callback(client.close)
        self._await_workers(client, self._threads if self._local else 1)
        if not self._local:
            _check_code(client)
        return client


def _cluster_fault(error: Exception, client: "Client", awaited: "Future | None", label: str) -> ClusterError | None:
    """None if the error is the work's own. Without its scheduler, a client raises errors of many kinds."""
    from distributed import KilledWorker

    is_raised_by_task = awaited is not None and awaited.status == "error" and not isinstance(error, KilledWorker)
    if is_raised_by_task or isinstance(error, TagatlasError):
        return None
    if client.status == "running" and not isinstance(error, KilledWorker | CancelledError | OSError):
        return None
    return ClusterError(
        f"The Dask cluster lost a worker or its scheduler ({label.lower()}). Check its memory, and run again."
    )


def _check_code(client: "Client") -> None:
    """Workers import the mathematics by name, so another version would silently give other results."""
    try:
        is_same = set(client.run(code_version).values()) <= {code_version()}
    except (ImportError, AttributeError):
        is_same = False
    if not is_same:
        raise ClusterError(f"The Dask workers do not run this tagatlas, {code_version()}. Install it and restart them.")
