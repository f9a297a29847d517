"""Wakes a main thread that has missed SIGTERM.

Python sees a signal that comes just before a blocking call only once that call ends, so with
runtree's handler in place a program could sleep through a signal that would have killed it. The
signal still reaches the wake-up pipe. One thread reads that, and interrupts the call with SIGURG,
which does nothing. Repeating SIGTERM itself could kill a program that has just handled the first.
"""

import _thread
import functools
import os
import select
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any
lazy import fcntl

from runtree.core.imports import when_imported
from runtree.model.forks import after_fork

_PAUSES = (0.05, 0.25, 1.0)
_WAKE_SECONDS = 0.5
# A program that closes every file leaves Python writing to this number, so it must not be soon reused.
_LOWEST_FD = 200

is_watching = False
_pipe: tuple[int, int] | None = None
_sigterm_handler: Callable[..., None] | None = None


def guard(sigterm_handler: Callable[..., None]) -> None:
    """On the main thread. It gives way to a program that uses the wake-up pipe or SIGURG itself."""
    global _sigterm_handler
    _sigterm_handler = sigterm_handler
    when_imported("multiprocessing.synchronize", _wake_waiting_workers)
    if _pipe is None and hasattr(signal, "SIGURG") and signal.getsignal(signal.SIGURG) is signal.SIG_DFL:
        _replace_wakeup_fd(-1, _open_pipe())
        signal.signal(signal.SIGURG, _do_nothing)
        when_imported("trio", _give_way)
        watch()


def watch() -> None:
    """The thread lasts as long as the process, and `threading` does not list it."""
    global is_watching
    if _pipe is not None and not is_watching:
        is_watching = True
        with suppress(RuntimeError):
            _thread.start_new_thread(_read_signals, (_pipe[0], threading.main_thread().ident or 0))


def _read_signals(reading: int, main_thread: int) -> None:
    with suppress(OSError, ValueError):  # the program has closed it
        # Through `select`, which gevent makes cooperative.
        while select.select([reading], [], []) and (numbers := os.read(reading, 256)):
            for pause in _PAUSES if signal.SIGTERM in numbers else ():
                time.sleep(pause)
                handlers = signal.getsignal(signal.SIGTERM), signal.getsignal(signal.SIGURG)
                if handlers == (_sigterm_handler, _do_nothing):
                    signal.pthread_kill(main_thread, signal.SIGURG)


def _open_pipe() -> int:
    global _pipe
    _pipe = None
    with suppress(OSError):  # too many files are open
        low_ends = os.pipe()
        try:
            reading, writing = (fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, _LOWEST_FD) for end in low_ends)
        finally:
            for end in low_ends:
                os.close(end)
        os.set_blocking(writing, False)
        _pipe = reading, writing
    return _pipe[1] if _pipe else -1


def _replace_wakeup_fd(old: int, new: int) -> bool:
    """Python tells which one was set only when another is."""
    found = signal.set_wakeup_fd(new, warn_on_full_buffer=False)
    if found != old:
        with suppress(OSError, ValueError):
            signal.set_wakeup_fd(found)
    return found == old


def _give_way(trio: object) -> None:
    """trio warns if it finds a wake-up pipe, and sets its own."""
    with suppress(ValueError):  # not on the main thread
        if _pipe is not None:
            _replace_wakeup_fd(_pipe[1], -1)


def _do_nothing(number: int, frame: object) -> None:
    pass


@after_fork
def _begin_anew() -> None:
    """The thread waits for the child's first run, since some system calls need a process to have only one."""
    global is_watching
    is_watching = False
    if (inherited := _pipe) and _replace_wakeup_fd(inherited[1], _open_pipe()):
        for end in inherited:
            with suppress(OSError):
                os.close(end)


@functools.cache
def _wake_waiting_workers(synchronize: Any) -> None:
    """For a forked worker that has made no run, and so has no thread to wake it.

    `Pool.terminate` takes the lock that its workers are about to wait for, and then signals and joins them.
    """
    enter, current_process = synchronize.SemLock.__enter__, synchronize.process.current_process

    @functools.wraps(enter)
    def enter_wakefully(lock: Any) -> Any:
        if not current_process().daemon:
            return enter(lock)
        while not lock._semlock.acquire(True, _WAKE_SECONDS):
            pass
        return True

    synchronize.SemLock.__enter__ = enter_wakefully
