"""Waits for deferred hooks: on request, and when the process ends."""

import atexit
from contextlib import suppress

from runtree.core import mailbox, span
from runtree.core.failures import count_dropped, report_dropped
from runtree.core.waiting import Backlog
from runtree.model.options import check_seconds

EXIT_SECONDS = 30.0
EXIT_SECONDS_PER_CALL = 2.0


def flush(timeout: float = 10.0) -> bool:
    """Wait for the background and async hooks of all that happened before this call.

    Returns True only if they all ran and none was dropped since the last flush. On an event loop
    use `aflush`: hooks that need that loop cannot run while this blocks it.
    """
    seconds = check_seconds("timeout", timeout)
    boxes = mailbox.in_use()
    elsewhere = [box for box in boxes if not box.runs_here()]
    delivered = Backlog(elsewhere, seconds).wait() and elsewhere == boxes
    return not report_dropped() and delivered


async def aflush(timeout: float = 10.0) -> bool:
    """`flush` without blocking the event loop."""
    seconds = check_seconds("timeout", timeout)
    delivered = await Backlog(mailbox.in_use(), seconds).settle()
    return not report_dropped() and delivered


def finish() -> None:
    """End the runs that are still open, give deferred hooks a last chance, and count those that miss it."""
    span.cancel_open_runs()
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

    # A multiprocessing child starts with no exit functions.
    atexit.register(finish)


atexit.register(finish)
mailbox.before_first_use.append(_prepare_for_deferred_hooks)
