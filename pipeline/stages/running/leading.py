"""Hands a whole job to one worker, the lead, so that the calling process need hold none of its data.

The lead gives parts of the job to all workers. Meanwhile the calling process runs its errands.
"""

import gc
import logging
import math
import traceback
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any
from uuid import uuid4

import dask
from distributed import Queue, get_worker, worker_client
from distributed.protocol import pickle

from pipeline.config import ComputeSettings
from pipeline.memory import give_back_memory
from pipeline.parallel import Result, Workers
from pipeline.stages.running.caller import Caller
from pipeline.stages.running.connection import Connection, LeadConnection, other_code
from pipeline.stages.running.dask_workers import DaskWorkers
from pipeline.stages.running.planning import code_version
from pipeline.stages.running.relay import Desk, RelayedCaller
from pipeline.store.store import Store

Job = Callable[[Caller, Workers], Result]

log = logging.getLogger(__name__)


def delegate(job: Job[Result], store: Store, workers: Workers, label: str) -> Result:
    """If the lead dies, another worker starts the job again, so its writes must bear being repeated."""
    if not isinstance(workers, DaskWorkers):
        return job(Caller(store), workers)
    connection, client = workers.connection, workers.connection.client
    with connection.explaining(label):
        errands, present = Queue(client=client), connection.workers().keys()
        lead = partial(_lead, job, errands.name, workers.settings, store.files.root, code_version())
        future = client.submit(lead, key=(label, uuid4().hex))
    future.add_done_callback(lambda ended: ended.status == "error" and errands.put(None))
    try:
        with Desk(store, workers.track) as desk:
            _serve(connection, errands, desk, label)
        with connection.explaining(label):
            if desk.results and (gone := present - connection.workers().keys()):
                log.warning("Warning: %s went on without Dask workers that left: %s.", label, ", ".join(sorted(gone)))
        # As an errand the result cannot be lost with its worker, which would start the job again.
        return desk.results[0] if desk.results else connection.gather(future, label)
    finally:
        future.release()
        errands.close()


def _serve(connection: Connection, errands: Queue, desk: Desk, label: str) -> None:
    """Until the job ends. Each attempt has its own queue, so that none gets a reply that was meant for another."""
    replies: dict[str, Queue] = {}
    try:
        while not desk.results:
            with connection.explaining(label):
                if not (errand := connection.wait(errands.get(asynchronous=True))):
                    return
            attempt, method, args = pickle.loads(errand)
            reply = pickle.dumps(method(desk, *args))
            with connection.explaining(label):
                if attempt not in replies:
                    replies[attempt] = Queue(attempt, connection.client)
                connection.wait(replies[attempt].put(reply, asynchronous=True))
    finally:
        for queue in replies.values():
            queue.close()


def _lead(job: Job[Result], name: str, settings: ComputeSettings, root: str, version: str) -> None:
    # This worker may have joined after the caller had checked the others.
    if code_version() != version:
        raise other_code(version)
    with worker_client() as client, closing(Queue(name, client)) as errands, closing(Queue(client=client)) as replies:
        connection = LeadConnection(client)

        def send(method: Callable[..., Any], *args: Any) -> Any:
            # A warning about workers would be a second errand in the midst of this one.
            wait = partial(connection.wait, needs_workers=False)
            wait(errands.put(pickle.dumps((replies.name, method, args)), asynchronous=True))
            return pickle.loads(wait(replies.get(asynchronous=True)))

        caller = RelayedCaller(send, root)
        with _holding_memory(), caller.forwarding_log(), DaskWorkers(settings, caller.track, connection) as workers:
            result = job(caller, workers)
        send(Desk.finish, result)


@contextmanager
def _holding_memory() -> Iterator[None]:
    """Near its limit Dask would pause this worker and spill its data. That frees none of the lead's, and stalls it."""
    manager = get_worker().memory_manager
    manager.memory_pause_fraction = manager.memory_spill_fraction = math.inf
    try:
        yield
    except BaseException as error:
        _clear_frames(error)
        gc.collect()
        raise
    finally:
        give_back_memory()
        limits = dask.config.get("distributed.worker.memory")
        manager.memory_pause_fraction, manager.memory_spill_fraction = limits["pause"], limits["spill"]


def _clear_frames(error: BaseException | None) -> None:
    """An error's frames hold all that the job had."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__
