"""A watched connection to a Dask cluster: a local one that is started for it, or one that already runs."""

import asyncio
import time
from collections.abc import Coroutine, Iterator
from concurrent.futures import CancelledError, wait
from contextlib import ExitStack, contextmanager
from typing import Any

from distributed import Client, Future, KilledWorker, get_worker

from pipeline.errors import ClusterError, TagatlasError
from pipeline.parallel import Result
from pipeline.stages.running.local_cluster import LocalCluster, local_cluster
from pipeline.stages.running.planning import code_version

CONNECT_SECONDS = 10
NO_WORKER_SECONDS = 120
WATCH_SECONDS = 1


class Connection:
    """Dask waits for ever if its last worker dies, or if all have paused for lack of memory. This does not."""

    BUSY_STATES: tuple[str, ...] = ("executing", "long-running")

    def __init__(self, client: Client, local: LocalCluster | None = None) -> None:
        self.client, self._local = client, local
        self._is_own_error = False

    def outcome(self, request: Coroutine[Any, Any, Result]) -> Result:
        """The result of a call of Dask's that was made with `asynchronous=True`."""
        outcome = asyncio.run_coroutine_threadsafe(request, self.client.loop.asyncio_loop)
        able_at = time.monotonic()
        try:
            while not wait([outcome], timeout=WATCH_SECONDS).done:
                able_at = self._watch(able_at)
        finally:
            outcome.cancel()
        return outcome.result()

    def result(self, future: Future) -> Any:
        """Call it inside `explaining`."""
        try:
            return self.outcome(self.client.gather(future, asynchronous=True))
        except Exception as error:
            self._is_own_error = future.status == "error" and not isinstance(error, KilledWorker)
            raise

    @contextmanager
    def explaining(self, label: str) -> Iterator[None]:
        """Without its scheduler, a client raises errors of many kinds."""
        self._is_own_error = False
        try:
            yield
        except Exception as error:
            if self._is_own_error or isinstance(error, TagatlasError):
                raise
            if self.client.status == "running" and not isinstance(error, KilledWorker | CancelledError | OSError):
                raise
            raise ClusterError(
                f"The Dask cluster lost a worker or its scheduler ({label.lower()}). Check its memory, and run again."
            ) from error

    def await_workers(self, count: int) -> None:
        started_at = time.monotonic()
        while len(self.client.nthreads()) < count:
            self._refuse_to_wait(started_at, count, is_paused=False)
            time.sleep(0.02)

    def _watch(self, able_at: float) -> float:
        """When the cluster was last seen able to work."""
        # `scheduler_info` alone would hide that the scheduler has gone.
        workers = self.client.scheduler_info()["workers"].values() if self.client.nthreads() else ()
        if any(map(self._is_able, workers)):
            return time.monotonic()
        self._refuse_to_wait(able_at, 1, is_paused=bool(workers))
        return able_at

    def _is_able(self, worker: dict[str, Any]) -> bool:
        """A paused worker finishes what it has begun."""
        tasks = worker["metrics"].get("task_counts", {})
        return worker["status"] == "running" or any(map(tasks.get, self.BUSY_STATES))

    def _refuse_to_wait(self, since: float, count: int, is_paused: bool) -> None:
        if self._local and self._local.living() < count:
            raise ClusterError("The local Dask workers stopped. If memory ran out, run again with fewer --workers.")
        if time.monotonic() > since + NO_WORKER_SECONDS:
            if is_paused:
                raise ClusterError("Every Dask worker has paused at its memory limit. Give them more memory.")
            raise ClusterError(f"The Dask scheduler has had no workers for {NO_WORKER_SECONDS} s. Start some.")


class LeadConnection(Connection):
    """Of a task that hands out work itself."""

    # It is long-running itself.
    BUSY_STATES = ("executing",)

    def __init__(self, client: Client) -> None:
        super().__init__(client)
        worker = get_worker()
        self._task = worker.state.tasks[worker.get_current_task()]

    def outcome(self, request: Coroutine[Any, Any, Result]) -> Result:
        result = super().outcome(request)
        self._end_if_unwanted()
        return result

    def _watch(self, able_at: float) -> float:
        self._end_if_unwanted()
        return super()._watch(able_at)

    def _end_if_unwanted(self) -> None:
        """Dask cannot stop a task that has begun."""
        if self._task.state == "cancelled":
            raise ClusterError("The calling process has gone.")


@contextmanager
def connected(address: str | None, local_workers: int) -> Iterator[Connection]:
    with ExitStack() as cleanup:
        local = None if address else cleanup.enter_context(local_cluster(local_workers))
        address = local.address if local else address
        try:
            # Another cluster's workers may be out of reach. Going past the scheduler saves a copy of everything.
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False, direct_to_workers=bool(local))
        except (OSError, ValueError) as error:
            raise ClusterError(f"No Dask scheduler answers at {address}. Start one, or use --workers N.") from error
        cleanup.callback(client.close)
        connection = Connection(client, local)
        connection.await_workers(local_workers if local else 1)
        if not local:
            _check_code(client)
        yield connection


def _check_code(client: Client) -> None:
    """Workers import the mathematics by name, so another version would silently give other results."""
    try:
        is_same = set(client.run(code_version).values()) <= {code_version()}
    except (ImportError, AttributeError):
        is_same = False
    if not is_same:
        raise ClusterError(f"The Dask workers do not run this tagatlas, {code_version()}. Install it and restart them.")
