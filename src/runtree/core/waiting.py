"""Waits on mailboxes: for room in one, or for the calls that are queued now to finish."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
lazy import asyncio

from runtree.core import loops, mailbox
from runtree.core.mailbox import Mailbox

_POLL_SECONDS = 0.002
_RECHECK_SECONDS = 0.05  # how soon a waiter notices that a mailbox's loop has stopped


def wait_for_room(handler: object) -> bool:
    """Block while the handler is far behind and getting on. False if this thread must not block."""
    box = mailbox.by_handler.get(id(handler))
    if box is not None and box.runs_here():
        return False
    while box is not None and box.holds_producers():
        time.sleep(_POLL_SECONDS)
    return True


async def await_room(handler: object) -> None:
    if loops.running_loop() is None:  # another library drives this coroutine
        wait_for_room(handler)
        return
    await asyncio.sleep(0)
    box = mailbox.by_handler.get(id(handler))
    while box is not None and box.holds_producers():
        await asyncio.sleep(_POLL_SECONDS)


class Backlog:
    """The calls that are unfinished now. Waiting for them ends after `seconds` in all.

    A mailbox is given up sooner if it spends `patience` seconds on one call.
    """

    def __init__(self, boxes: list[Mailbox], seconds: float, patience: float = float("inf")) -> None:
        with mailbox.lock:
            self._goals = {box: box.finished + box.unfinished for box in boxes}
        self._deadline = time.monotonic() + seconds
        self._patience = patience

    def wait(self) -> bool:
        for box in self._goals:
            reached = threading.Event()
            with self._watching(box, reached.set):
                while seconds := self._next_pause(box):
                    if not reached.wait(seconds):
                        mailbox.in_use()
        return self._is_done()

    async def settle(self) -> bool:
        for box in self._goals:
            if self._next_pause(box):
                await asyncio.sleep(0)
            if not self._next_pause(box):  # one turn is enough for hooks on this loop that wait for nothing
                continue
            reached: asyncio.Future[None] = asyncio.get_running_loop().create_future()
            with self._watching(box, loops.waker(reached)):
                while seconds := self._next_pause(box):
                    await asyncio.wait([reached], timeout=seconds)
                    if not reached.done():
                        mailbox.in_use()
        return self._is_done()

    def _next_pause(self, box: Mailbox) -> float:
        """Zero when there is nothing more to wait for in this mailbox."""
        if box.finished >= self._goals[box] or (box.busy and box.seconds_stalled > self._patience):
            return 0
        return max(0, min(self._deadline - time.monotonic(), _RECHECK_SECONDS))

    def _is_done(self) -> bool:
        return all(box.finished >= goal for box, goal in self._goals.items())

    @contextmanager
    def _watching(self, box: Mailbox, wake: Callable[[], None]) -> Iterator[None]:
        with mailbox.lock:
            box.waiters[wake] = self._goals[box]
        try:
            yield
        finally:
            with mailbox.lock:
                box.waiters.pop(wake, None)
