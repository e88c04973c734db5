"""A watched connection to a Dask cluster: a local one that is started for it, or one that already runs."""

import asyncio
import logging
import time
from collections.abc import Coroutine, Iterable, Iterator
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
SILENT_SECONDS = 10

log = logging.getLogger(__name__)


class Connection:
    """Dask waits for ever if its last worker dies, or if work lies with one that has paused. This does not."""

    BUSY_STATES: tuple[str, ...] = ("executing", "long-running")

    def __init__(self, client: Client, local: LocalCluster | None = None) -> None:
        self.client, self._local = client, local

    def wait(self, request: Coroutine[Any, Any, Result], needs_workers: bool = True) -> Result:
        """For a call of Dask's that was made with `asynchronous=True`."""
        outcome = asyncio.run_coroutine_threadsafe(request, self.client.loop.asyncio_loop)
        patience = _Patience()
        try:
            while not wait([outcome], timeout=WATCH_SECONDS).done:
                trouble = self.trouble()
                patience.bear(trouble if needs_workers else None)
        finally:
            outcome.cancel()
        return outcome.result()

    def gather(self, future: Future, label: str) -> Any:
        """The task's own error is raised as it is."""
        with self.explaining(label):
            try:
                return self.wait(self.client.gather(future, asynchronous=True))
            except Exception as error:
                if future.status != "error" or isinstance(error, KilledWorker):
                    raise
                own = error
        raise own

    @contextmanager
    def explaining(self, label: str) -> Iterator[None]:
        """Around calls of Dask's. Without its scheduler, a client raises errors of many kinds."""
        try:
            yield
        except TagatlasError:
            raise
        except KilledWorker as error:
            raise ClusterError(
                f"Each Dask worker that took up this work died ({label}). Give them more memory, and run again."
            ) from error
        except Exception as error:
            if self.client.status == "running" and not isinstance(error, CancelledError | OSError):
                raise
            raise ClusterError(
                f"The Dask cluster lost a worker or its scheduler ({label}). Check its memory, and run again."
            ) from error

    def await_workers(self, count: int) -> None:
        patience = _Patience()
        while len(self.client.nthreads()) < count:
            patience.bear(self.trouble(count))
            time.sleep(0.02)

    def workers(self) -> dict[str, dict[str, Any]]:
        """By address. `scheduler_info` would hide that the scheduler has gone."""
        return self.client.sync(self.client.scheduler.identity, n_workers=-1)["workers"]

    def trouble(self, count: int = 1) -> str | None:
        """Why no work can go on for now, if so. Raises what waiting cannot mend."""
        if self._local and self._local.living() < count:
            raise ClusterError("The local Dask workers stopped. If memory ran out, run again with fewer --workers.")
        workers = self.workers().values()
        if len(workers) < count:
            return "The Dask scheduler has no workers. Start some."
        paused = [worker for worker in workers if worker["status"] == "paused"]
        is_held_up = len(paused) == len(workers) or _has_tasks(paused, ("ready", "waiting"))
        if is_held_up and not _has_tasks(workers, self.BUSY_STATES):
            return "The work is waiting for Dask workers that have paused at their memory limit. Give them more memory."
        return None


class LeadConnection(Connection):
    """Of a task that hands out work itself."""

    # It is long-running itself.
    BUSY_STATES = ("executing",)

    def __init__(self, client: Client) -> None:
        super().__init__(client)
        worker = get_worker()
        self._task = worker.state.tasks[worker.get_current_task()]

    def wait(self, request: Coroutine[Any, Any, Result], needs_workers: bool = True) -> Result:
        result = super().wait(request, needs_workers)
        self._end_if_unwanted()
        return result

    def trouble(self, count: int = 1) -> str | None:
        self._end_if_unwanted()
        return super().trouble(count)

    def _end_if_unwanted(self) -> None:
        """Dask cannot stop a task that has begun."""
        if self._task.state == "cancelled":
            raise ClusterError("The calling process has gone.")


class _Patience:
    def __init__(self) -> None:
        self._sound_at, self._has_warned = time.monotonic(), False

    def bear(self, trouble: str | None) -> None:
        """Raises once it has lasted too long."""
        if not trouble:
            self._sound_at = time.monotonic()
        elif (seconds := time.monotonic() - self._sound_at) > NO_WORKER_SECONDS:
            raise ClusterError(trouble)
        elif seconds > SILENT_SECONDS and not self._has_warned:
            self._has_warned = True
            log.warning("Warning: %s Waiting up to %s s.", trouble, NO_WORKER_SECONDS)


def _has_tasks(workers: Iterable[dict[str, Any]], states: tuple[str, ...]) -> bool:
    return any(worker["metrics"].get("task_counts", {}).get(state) for worker in workers for state in states)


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
        raise other_code(code_version())


def other_code(version: str) -> ClusterError:
    return ClusterError(f"The Dask workers do not run this tagatlas, {version}. Install it and restart them.")
