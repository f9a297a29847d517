"""The part of `runtree run` that lives inside the traced program and its children."""

import atexit
import os
import time
from contextlib import suppress
from typing import NamedTuple, TextIO, cast

from runtree import settings
from runtree.cli.stderr import Destination, SessionStderr
from runtree.cli.summary import Tally
from runtree.core import flushing
from runtree.integrations import sdks
from runtree.tracers.live_tree import LiveTree
from runtree.tracers.terminal import Terminal

_VARIABLE = "_RUNTREE_RUN"


class Session(NamedTuple):
    folder: str  # where child processes leave their counts and lines
    quiet: bool
    main_pid: int | None  # None until the program's own process has started
    stderr: Destination

    def publish(self) -> None:
        os.environ[_VARIABLE] = ",".join([f"{self.main_pid or ''},{self.quiet:d}", *self.stderr, self.folder])


def begin() -> None:
    if _VARIABLE not in os.environ:
        return
    pid, quiet, identity, path, folder = os.environ[_VARIABLE].split(",", 4)
    main_pid = int(pid or os.getpid())
    destination = Destination(identity, path)
    Session(folder, quiet == "1", main_pid, destination).publish()
    # A subinterpreter has the main process's id, and is a child in all else.
    reporter = 0 if pid and _is_subinterpreter() else main_pid
    stderr = SessionStderr(destination, folder, main_pid, passes_on=bool(reporter))
    terminal, started = Terminal(cast(TextIO, stderr)), time.monotonic()
    tally = Tally(folder, reporter)
    settings.attach(tally, *([] if quiet == "1" else [LiveTree(terminal, main_pid)]))
    sdks.instrument()

    @atexit.register
    def summarise() -> None:
        if os.getpid() == reporter:
            flushing.finish()
            with suppress(OSError, ValueError):  # standard error is closed
                stderr.pass_on_left_lines()
                terminal.write([tally.summary(time.monotonic() - started)])


def _is_subinterpreter() -> bool:
    import _interpreters  # `concurrent.interpreters` would load pickle and queue into the program

    return _interpreters.get_current() != _interpreters.get_main()
