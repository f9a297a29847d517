"""Runs blocking code from async code."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any

from runtree.core.loops import waker


def start_thread[R](function: Callable[[], R]) -> Future[R]:
    """Call `function` on a thread of its own, in a copy of this context.

    A loop's pool has few threads, and a producer holds one for as long as its reader stalls.
    """
    outcome: Future[R] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="runtree-work", daemon=True, context=copy_context()).start()
    return outcome


async def finished(outcome: Future[Any] | asyncio.Future[Any], timeout: float | None = None) -> None:
    """Wait for a thread or task. Unlike `wrap_future`, it leaves the exception as it is, to be read."""
    loop = asyncio.get_running_loop()
    wake = waker(done := loop.create_future())
    outcome.add_done_callback(lambda _: wake())
    timer = None if timeout is None else loop.call_later(timeout, wake)
    try:
        await done
    finally:
        if timer is not None:
            timer.cancel()
