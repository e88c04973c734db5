"""Hold a command at an exact point of its work, so that a fault can strike there."""

import inspect
import re
from functools import partial
from multiprocessing.connection import wait
from pkgutil import resolve_name

from tests.forking import FORKS, SECONDS_TO_GIVE_UP

WRITE = "pipeline.store.files:Files.write"
PUBLISH = "pipeline.store.publications:Publications.publish"
SUBMIT = "distributed:Client.submit"


class Trap:
    """Holds the first call of `method` whose first argument matches `pattern`: before it, or else after it."""

    def __init__(self, method, pattern="", is_after=False):
        self._line, far_end = FORKS.Pipe()
        self.lay = partial(_lay, method, pattern, is_after, far_end)

    def catches(self, command):
        """False if the command ends without coming there."""
        wait([self._line, command.process.sentinel], SECONDS_TO_GIVE_UP)
        return self._line.poll()

    def release(self):
        self._line.send(None)


def setting(name, value):
    """For `before`: changes a constant such as `module.SECONDS`."""
    return partial(_set, *name.rsplit(".", 1), value)


def _set(owner, constant, value):
    assert hasattr(resolve_name(owner), constant)
    setattr(resolve_name(owner), constant, value)


def _lay(method, pattern, is_after, line):
    owner_name, _, name = method.rpartition(".")
    owner = resolve_name(owner_name)
    original = inspect.getattr_static(owner, name)

    def hold():
        setattr(owner, name, original)
        line.send(None)
        line.recv()

    def trapped(self, *arguments, **options):
        is_caught = not pattern or re.search(pattern, arguments[0])
        if is_caught and not is_after:
            hold()
        result = original(self, *arguments, **options)
        if is_caught and is_after:
            hold()
        return result

    setattr(owner, name, trapped)
