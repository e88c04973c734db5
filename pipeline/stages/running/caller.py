"""The process that asked for a stage, as the stage sees it. Only that process can reach the store."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Concatenate, ParamSpec

from pipeline.parallel import Result
from pipeline.store.files import Files
from pipeline.store.store import Store

Arguments = ParamSpec("Arguments")
Errand = Callable[Concatenate[Store, Arguments], Result]


class Caller:
    """For work that runs in the calling process itself. `relay.RelayedCaller` stands in for it on a worker.

    An errand's arguments and result travel between processes, so they must be small, and hold no part of a `Store`.
    Its error ends the job, and a lead cannot catch it.
    """

    def __init__(self, store: Store) -> None:
        self._store = store

    @property
    def files(self) -> Files:
        return self._store.files

    def ask(self, errand: Errand[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return errand(self._store, *args, **kwargs)

    def look_up(self, function: Callable[[Any], Result], argument: Any) -> Result:
        """For what depends on the caller's working folder, or on what is installed there."""
        return self.ask(lambda _: function(argument))

    @contextmanager
    def within(self, manager: Callable[[Store], AbstractContextManager]) -> Iterator[None]:
        """The caller leaves the block even if the lead never does."""

        def held(store: Store) -> Iterator[None]:
            with manager(store):
                yield

        yield from self.stream(held)

    def stream(
        self, errand: Errand[Arguments, Iterator[Result]], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Iterator[Result]:
        """For an errand that is a generator. The caller holds one of its items at a time."""
        return errand(self._store, *args, **kwargs)
