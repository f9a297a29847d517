"""The part of `runtree run` that lives inside the traced program and its children."""

import atexit
import os
import sys
import time
from contextlib import suppress
from typing import NamedTuple

from runtree import settings
from runtree.cli.summary import Tally
from runtree.core import flushing
from runtree.integrations import sdks
from runtree.tracers.live_tree import LiveTree
from runtree.tracers.terminal import Terminal

_VARIABLE = "_RUNTREE_RUN"


class Session(NamedTuple):
    folder: str  # where child processes leave their counts
    quiet: bool
    main_pid: int | None  # None until the program's own process has started

    def publish(self) -> None:
        os.environ[_VARIABLE] = f"{self.main_pid or ''},{self.quiet:d},{self.folder}"


def begin() -> None:
    if _VARIABLE not in os.environ:
        return
    pid, quiet, folder = os.environ[_VARIABLE].split(",", 2)
    main_pid = int(pid or os.getpid())
    Session(folder, quiet == "1", main_pid).publish()
    # The program may redirect `sys.stderr` to capture what it prints itself.
    terminal, started = Terminal(sys.stderr), time.monotonic()
    tally = Tally(folder, main_pid)
    settings.attach(tally, *([] if quiet == "1" else [LiveTree(terminal, main_pid)]))
    sdks.instrument()

    @atexit.register
    def summarise() -> None:
        if os.getpid() == main_pid:
            flushing.finish()
            with suppress(OSError, ValueError):  # standard error is closed
                terminal.write([tally.summary(time.monotonic() - started)])
