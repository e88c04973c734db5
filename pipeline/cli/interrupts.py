"""Ctrl-C, and a scheduler's request to stop."""

import os
import signal
import socket
import sys
import time
from threading import Thread

from pipeline.cli.terminal import say

INTERRUPTED = 130
SECONDS_TO_UNWIND = 3
SHOW_CURSOR = "\x1b[?25h"


def heed_interrupts() -> None:
    """Either signal unwinds the command, or ends it outright if that takes long. The store is safe from both.

    Python raises nothing until a library's native call returns, which a wait for S3 can put off for minutes.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signals, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach())
    Thread(target=_end_soon_after_signal, args=(signals,), daemon=True).start()


def _end_soon_after_signal(signals: socket.socket) -> None:
    while signals.recv(1)[0] not in (signal.SIGINT, signal.SIGTERM):
        continue
    time.sleep(SECONDS_TO_UNWIND)
    try:
        if sys.stderr.isatty():
            print(SHOW_CURSOR, file=sys.stderr)  # A progress bar hides it.
        say("tagatlas: Interrupted. To finish the work, run the command again.", file=sys.stderr)
    finally:
        os._exit(INTERRUPTED)
