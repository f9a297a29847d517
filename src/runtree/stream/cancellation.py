"""Stops a stream's work: its task by cancelling it, and sync code at its next traced step."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from runtree.core.handlers import Gate
from runtree.core.loops import running_loop
from runtree.model.errors import status_of
from runtree.stream.errors import StreamClosed
from runtree.stream.tasks import has_open_run, is_shielded, works_for

_CONTEXT_DEPTH = 20  # exceptions can be chained in a ring


class Cancellation:
    """The work's task is told once, so that its clean-up code can await."""

    def __init__(self) -> None:
        self.is_requested = False
        self._task: asyncio.Task[Any] | None = None
        self._gate: Gate | None = None
        self._task_knows = self._is_delivered = False
        self._other_tasks: list[asyncio.Task[Any]] = []

    async def guard(self, work: Callable[[], Awaitable[object]], gate: Gate) -> object:
        """Run `work` as the task to cancel. Once cancelled, it takes the tasks that it left behind along."""
        self._gate, self._task = gate, asyncio.current_task()
        try:
            self.check()
            return await work()
        except asyncio.CancelledError:
            self.acknowledge()
            raise
        finally:
            if self.is_requested and not isinstance(sys.exception(), GeneratorExit):
                await self._cancel_strays()

    def request(self, *, loop_is_stuck: bool = False) -> None:
        if self.is_requested:
            return
        self.is_requested = True
        if (task := self._task) is None:
            return
        if not loop_is_stuck and running_loop() is task.get_loop() and asyncio.current_task() is not task:
            self._deliver()
        else:
            with suppress(RuntimeError):  # its loop is closed
                task.get_loop().call_soon_threadsafe(self._deliver)

    def acknowledge(self) -> None:
        """The task has been cancelled, perhaps by a loop that is shutting down."""
        self.is_requested = self._task_knows = True

    def check(self) -> None:
        """Raise at a traced step, unless it is clean-up code or the loop will see to it."""
        if not self.is_requested or _is_cleaning_up():
            return
        task = self._task
        if task is not None and running_loop() is task.get_loop():
            if asyncio.current_task() is task:
                self._task_knows = True
            elif self._is_delivered:
                return
        raise StreamClosed("the stream was closed")

    def _deliver(self) -> None:
        task, gate = self._task, self._gate
        if self._is_delivered or task is None or gate is None:
            return
        self._is_delivered = True
        # A shield leaves no mark once its caller is cancelled, so look first.
        self._other_tasks = [
            other
            for other in asyncio.all_tasks(task.get_loop())
            if other is not task and works_for(other, gate) and not is_shielded(other)
        ]
        if not self._task_knows:
            task.cancel()

    async def _cancel_strays(self) -> None:
        """Cancellation does not pass through `create_task`, `wait` or `as_completed`."""
        self._task_knows = True
        self._deliver()
        others, self._other_tasks = self._other_tasks, []
        strays = [task for task in others if not task.done() and has_open_run(task)]
        for task in strays:
            if not task.cancelling():
                task.cancel()
        if strays:
            await asyncio.wait(strays)


def _is_cleaning_up() -> bool:
    handled = sys.exception()
    for _ in range(_CONTEXT_DEPTH):
        if handled is None:
            break
        if status_of(handled) == "cancelled":
            return True
        handled = handled.__context__
    return False
