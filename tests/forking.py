"""The `tagatlas` command in real processes that start at once, as forks of one that has imported everything."""

import multiprocessing
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import forkserver
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).parents[1]
SECONDS_TO_GIVE_UP = 600
FORKS = multiprocessing.get_context("forkserver")


@dataclass(frozen=True)
class Ended:
    status: int
    out: str
    err: str

    @property
    def cause(self):
        """The line that explains a failure. All before it must be the stages' own progress."""
        *progress, last = self.err.splitlines() or [""]
        assert last.startswith("tagatlas: "), self
        assert not any(line.startswith(("tagatlas:", "Traceback", " ", "20")) for line in progress), self.err
        return last


class Fork:
    """A function at work in another process, with this one's folder and variables."""

    def __init__(self, function, *arguments):
        FORKS.set_forkserver_preload(["tests.warm"])
        with mock.patch.dict(os.environ, PYTHONPATH=str(ROOT), PYTHONSAFEPATH="1"):
            forkserver.ensure_running()
        readers, writers = zip(FORKS.Pipe(duplex=False), FORKS.Pipe(duplex=False), strict=True)
        self.process = FORKS.Process(target=_enter, args=(dict(os.environ), writers, function, arguments))
        self.process.start()
        for writer in writers:
            writer.close()
        threads = ThreadPoolExecutor(2)
        self._printed = [threads.submit(_read_all, reader) for reader in readers]
        threads.shutdown(wait=False)

    def wait(self):
        """Until all that it started has ended too, since those hold its standard error open."""
        out, err = (each.result(SECONDS_TO_GIVE_UP) for each in self._printed)
        self.process.join()
        return Ended(self.process.exitcode, out, err)

    def kill(self):
        self.process.kill()
        return self.wait()


@contextmanager
def forked(function, *arguments):
    fork = Fork(function, *arguments)
    try:
        yield fork
    finally:
        fork.kill()


def started(*arguments, before=()):
    """The command. The functions in `before` are called in its process first."""
    return forked(_command, [str(each) for each in arguments], before)


def tagatlas(*arguments, before=()):
    with started(*arguments, before=before) as command:
        return command.wait()


def output(*arguments):
    ended = tagatlas(*arguments)
    assert ended.status == 0, ended.err
    return ended.out


def _enter(environment, streams, function, arguments):
    os.environ.clear()
    os.environ.update(environment)
    # A shell starts background jobs deaf to Ctrl-C, and the tests may be one.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Under a limit on file size, Python would leave half a .pyc for every later process to trip over.
    sys.dont_write_bytecode = True
    for number, stream in enumerate(streams, 1):
        os.dup2(stream.fileno(), number)
        stream.close()
    sys.stdout, sys.stderr = (os.fdopen(number, "w", buffering=1, encoding="utf-8") for number in (1, 2))
    function(*arguments)


def _command(arguments, before):
    from pipeline.cli.main import main

    for prepare in before:
        prepare()
    sys.argv = ["tagatlas", *arguments]
    main()


def _read_all(reader):
    with reader, open(reader.fileno(), encoding="utf-8", closefd=False) as stream:
        return stream.read()
