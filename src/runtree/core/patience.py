"""Lets queued hooks finish on the program's loop while `asyncio.run` is closing it."""

import asyncio
from collections.abc import AsyncGenerator, Coroutine
from contextlib import suppress
from typing import Any

GRACE_SECONDS = 2.0


class PatientTask(asyncio.Task[None]):
    """Puts off the cancellation with which `asyncio.run` ends.

    That one comes while the loop stands still. Any other, such as a hook's own timeout, acts at once.
    """

    def cancel(self, msg: object = None) -> bool:
        loop = self.get_loop()
        if self.done() or loop.is_running() or loop.is_closed():
            return super().cancel(msg)
        loop.call_later(GRACE_SECONDS, super().cancel, msg)
        return True


def may_be_closing(loop: asyncio.AbstractEventLoop) -> bool:
    """Whether the caller could be a task that `asyncio.run` has cancelled on its way out."""
    task = asyncio.current_task(loop)
    return task is not None and task.cancelling() > 0


def hold_loop_for(task: asyncio.Task[None]) -> None:
    """`asyncio.run` waits for no task that starts after it has cancelled the others.

    It does close async generators next, so one of those waits in the task's place.
    """
    holder: Any = _waiting_for(task)
    _step(holder.asend(None))
    task.add_done_callback(lambda _: None if holder.ag_running else _step(holder.aclose()))


async def _waiting_for(task: asyncio.Task[None]) -> AsyncGenerator[None]:
    try:
        yield
    finally:
        if not task.done():
            await asyncio.wait([task], timeout=GRACE_SECONDS)


def _step(coroutine: Coroutine[Any, Any, None]) -> None:
    with suppress(StopIteration):
        coroutine.send(None)
