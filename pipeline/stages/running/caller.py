"""The process that asked for a stage, as the stage sees it. Only that process can reach the store."""

from collections.abc import Callable, Iterator
from typing import Concatenate, ParamSpec

from pipeline.parallel import Result
from pipeline.store.files import Files
from pipeline.store.store import Store

Arguments = ParamSpec("Arguments")
Errand = Callable[Concatenate[Store, Arguments], Result]


class Caller:
    """For work that runs in the calling process itself. `relay.RelayedCaller` stands in for it on a worker.

    An errand's arguments and result travel between processes, so they must be small, and hold no part of a `Store`.
    """

    def __init__(self, store: Store) -> None:
        self.store = store

    @property
    def files(self) -> Files:
        return self.store.files

    def ask(self, errand: Errand[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return errand(self.store, *args, **kwargs)

    def stream(
        self, errand: Errand[Arguments, Iterator[Result]], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Iterator[Result]:
        """For an errand that is a generator. The caller holds one of its items at a time."""
        return errand(self.store, *args, **kwargs)
