"""Hands a whole job to one worker, the lead, so that the calling process need hold none of its data.

The lead gives parts of the job to all workers. Meanwhile the calling process runs its errands.
"""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any
from uuid import uuid4

from distributed import Queue, worker_client
from distributed.protocol import pickle

from pipeline.config import ComputeSettings
from pipeline.parallel import Result, Workers
from pipeline.stages.running.caller import Caller
from pipeline.stages.running.connection import Connection, LeadConnection
from pipeline.stages.running.dask_workers import DaskWorkers
from pipeline.stages.running.relay import Desk, RelayedCaller
from pipeline.store.store import Store

Job = Callable[[Caller, Workers], Result]


def delegate(job: Job[Result], store: Store, workers: Workers, label: str) -> Result:
    """If the lead dies, another worker starts the job again, so its writes must bear being repeated."""
    if not isinstance(workers, DaskWorkers):
        return job(Caller(store), workers)
    connection, client = workers.connection, workers.connection.client
    with connection.explaining(label):
        errands = Queue(client=client)
        lead = partial(_lead, job, errands.name, workers.settings, store.files.root)
        future = client.submit(lead, key=(label, uuid4().hex))
    future.add_done_callback(lambda _: errands.put(None))
    try:
        with Desk(store, workers.track) as desk:
            _serve(connection, errands, desk, label)
        with connection.explaining(label):
            return connection.result(future)
    finally:
        future.release()
        errands.close()


def _serve(connection: Connection, errands: Queue, desk: Desk, label: str) -> None:
    """Each attempt has its own queue of replies, so that none gets a reply that was meant for the one before."""
    replies: dict[str, Queue] = {}
    try:
        while True:
            with connection.explaining(label):
                if not (errand := connection.outcome(errands.get(asynchronous=True))):
                    return
            attempt, method, args = pickle.loads(errand)
            reply = pickle.dumps(method(desk, *args))
            with connection.explaining(label):
                if attempt not in replies:
                    replies[attempt] = Queue(attempt, connection.client)
                connection.outcome(replies[attempt].put(reply, asynchronous=True))
    finally:
        for queue in replies.values():
            queue.close()


def _lead(job: Job[Result], name: str, settings: ComputeSettings, root: str) -> Result:
    with worker_client() as client, closing(Queue(name, client)) as errands, closing(Queue(client=client)) as replies:
        connection = LeadConnection(client)

        def send(method: Callable[..., Any], *args: Any) -> Any:
            connection.outcome(errands.put(pickle.dumps((replies.name, method, args)), asynchronous=True))
            return pickle.loads(connection.outcome(replies.get(asynchronous=True)))

        caller = RelayedCaller(send, root)
        with caller.forwarding_log(), DaskWorkers(settings, caller.track, connection) as workers:
            return job(caller, workers)
