"""Waits for deferred hooks: on request, and when the process ends."""

import atexit
import threading
import time
from contextlib import suppress

from runtree.core import mailbox, span
from runtree.core.failures import count_dropped, report_dropped
from runtree.model.options import check_seconds

EXIT_SECONDS = 2.0


def flush(timeout: float = 10.0) -> bool:
    """Wait for the background and async hooks of all that happened before this call.

    Returns True only if they all ran and none was dropped since the last flush. On an event loop
    use `aflush`: hooks that need that loop cannot run while this blocks it.
    """
    deadline = time.monotonic() + check_seconds("timeout", timeout)
    boxes = mailbox.in_use()
    marks = [(box.handler, threading.Event()) for box in boxes if not box.runs_here()]
    for handler, reached in marks:
        mailbox.mark(handler, reached.set)
    for _, reached in marks:
        while (left := deadline - time.monotonic()) > 0 and not reached.wait(
            min(left, mailbox.RECHECK_SECONDS)
        ):
            mailbox.in_use()
    delivered = len(marks) == len(boxes) and all(reached.is_set() for _, reached in marks)
    return not report_dropped() and delivered


async def aflush(timeout: float = 10.0) -> bool:
    """`flush` without blocking the event loop."""
    deadline = time.monotonic() + check_seconds("timeout", timeout)
    delivered = await mailbox.settle([box.handler for box in mailbox.in_use()], deadline)
    return not report_dropped() and delivered


def finish() -> None:
    """End the runs that are still open, and give deferred hooks a last chance.

    They get longer only for as long as each call takes under `EXIT_SECONDS`.
    """
    span.cancel_open_runs()
    with suppress(KeyboardInterrupt):
        while not flush(EXIT_SECONDS):
            now = time.monotonic()
            if not any(now - box.progress_at < EXIT_SECONDS for box in mailbox.in_use()):
                break
    for box in mailbox.in_use():
        count_dropped(box.handler, box.abandon())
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
