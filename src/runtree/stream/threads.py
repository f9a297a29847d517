"""Runs blocking code from async code."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any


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


async def finished(outcome: Future[Any], timeout: float | None = None) -> None:
    """Wait for a thread's outcome. Unlike `wrap_future`, it leaves the exception as it is, to be read."""
    loop = asyncio.get_running_loop()
    done = asyncio.Event()

    def wake(_: object) -> None:
        try:
            loop.call_soon_threadsafe(done.set)
        except RuntimeError:
            return  # the loop is closed, so nothing waits

    outcome.add_done_callback(wake)
    timer = None if timeout is None else loop.call_later(timeout, done.set)
    try:
        await done.wait()
    finally:
        if timer is not None:
            timer.cancel()
