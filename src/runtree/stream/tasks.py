"""What a stream needs to know about the tasks of an event loop."""

import asyncio
import time
from typing import Any

from runtree.core.audience import audience_of
from runtree.core.context import TOP, current
from runtree.core.handlers import Gate
from runtree.core.loops import Loop

PROBE_SECONDS = 0.1


def gates_of(task: asyncio.Task[Any]) -> tuple[Gate, ...]:
    """Those of the streams that would hear a run which `task` started now."""
    audience = audience_of((task.get_context().get(current) or TOP).scope)
    return () if audience is None else audience.gates


def has_open_run(task: asyncio.Task[Any]) -> bool:
    span = (task.get_context().get(current) or TOP).span
    return span is not None and not span.ended


def is_shielded(task: asyncio.Future[Any]) -> bool:
    """Whether it runs under `asyncio.shield`, which shows only in its callbacks, or is awaited from there."""
    pending, seen = [task], {task}
    while pending:
        future = pending.pop()
        for callback, _ in getattr(future, "_callbacks", None) or ():
            if getattr(callback, "__qualname__", "").startswith("shield."):
                return True
        waiters = set(getattr(future, "_asyncio_awaited_by", None) or ()) - seen
        seen |= waiters
        pending += waiters
    return False


class LoopWatch:
    """Finds out whether a stream's own work is blocking the loop of its reader.

    Such work may be waiting for a thread, which then must not wait for the reader.
    """

    def __init__(self, loop: Loop) -> None:
        self.loop = loop
        self._asked_at: float | None = None
        self._held_since: float | None = None

    @property
    def is_held(self) -> bool:
        """True until the loop runs again."""
        return (self._asked_at is not None and self._held_since == self._asked_at) or self.loop.is_closed()

    def probe(self, gate: Gate) -> None:
        """For a producer that has been waiting on another thread."""
        asked_at = self._asked_at
        if asked_at is None:
            self._asked_at = time.monotonic()
            try:
                self.loop.call_soon_threadsafe(self._answer)
            except RuntimeError:
                return  # the loop is closed
        elif time.monotonic() - asked_at >= PROBE_SECONDS:
            holder = asyncio.current_task(self.loop)
            if holder is not None and gate in gates_of(holder):
                self._held_since = asked_at

    def _answer(self) -> None:
        self._asked_at = None
