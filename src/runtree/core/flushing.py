"""Waits for deferred hooks and exporters: on request, and when the process ends."""

import atexit
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple
lazy import asyncio

from runtree.core import mailbox, span
from runtree.core.failures import count_dropped, report_dropped
from runtree.core.waiting import Backlog
from runtree.model.forks import after_fork
from runtree.model.options import check_seconds

EXIT_SECONDS = 30.0
EXIT_SECONDS_PER_CALL = 2.0


class Exports(NamedTuple):
    flush: Callable[[float], bool]
    finish: Callable[[], None]


exports: Exports | None = None
"""Set once an exporter is loaded."""

_finishes_at_exit = False


def flush(timeout: float = 10.0) -> bool:
    """Wait for the exports, and the background and async hooks, of all that happened before this call.

    Returns True only if all was delivered and nothing was dropped since the last flush. On an event loop
    use `aflush`: hooks that need that loop cannot run while this blocks it.
    """
    seconds = check_seconds("timeout", timeout)
    ends_at, boxes = time.monotonic() + seconds, mailbox.in_use()
    elsewhere = [box for box in boxes if not box.runs_here()]
    delivered = Backlog(elsewhere, seconds).wait() and elsewhere == boxes
    if exports is not None:
        delivered &= exports.flush(ends_at - time.monotonic())
    return not report_dropped() and delivered


async def aflush(timeout: float = 10.0) -> bool:
    """`flush` without blocking the event loop."""
    seconds = check_seconds("timeout", timeout)
    ends_at = time.monotonic() + seconds
    delivered = await Backlog(mailbox.in_use(), seconds).settle()
    if exports is not None:
        delivered &= await asyncio.to_thread(exports.flush, ends_at - time.monotonic())
    return not report_dropped() and delivered


def finish() -> None:
    """End the runs that are still open, give deferred hooks a last chance, and count those that miss it."""
    span.cancel_open_runs()
    if exports is not None:
        exports.finish()
    with suppress(KeyboardInterrupt):
        Backlog(mailbox.in_use(), EXIT_SECONDS, EXIT_SECONDS_PER_CALL).wait()
    for box in mailbox.in_use():
        if dropped := box.abandon():
            count_dropped(box.handler, dropped)
    report_dropped()


def _prepare_for_deferred_hooks() -> None:
    # An import on another thread can deadlock a fork, so load now what reading a record needs.
    import logging  # noqa: F401
    import traceback  # noqa: F401

    import msgspec.json  # noqa: F401

    atexit.register(finish)  # before the exit functions so far, which may close what hooks need


def finish_at_exit() -> None:
    """A multiprocessing child clears its exit functions after the fork's hooks, so this comes later."""
    global _finishes_at_exit
    if not _finishes_at_exit:
        _finishes_at_exit = True
        atexit.register(finish)


@after_fork
def _forget_exit_function() -> None:
    global _finishes_at_exit
    _finishes_at_exit = False


finish_at_exit()
mailbox.before_first_use.append(_prepare_for_deferred_hooks)
