"""Stops a stream's work: its task by cancelling it, and sync code at its next traced step."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from runtree.core.handlers import Gate
from runtree.core.loops import running_loop
from runtree.model.errors import status_of
from runtree.stream.errors import StreamClosed
from runtree.stream.tasks import gates_of, has_open_run, is_shielded

_CONTEXT_DEPTH = 20  # exceptions can be chained in a ring


class Cancellation:
    """The work's task is told once, so that its clean-up code can await."""

    def __init__(self) -> None:
        self.is_requested = False
        self._task: asyncio.Task[Any] | None = None
        self._gate: Gate | None = None
        self._task_knows = self._is_enlisted = self._is_delivered = False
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
            self._enlist()
        else:
            with suppress(RuntimeError):  # its loop is closed
                task.get_loop().call_soon_threadsafe(self._enlist)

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
            elif self._is_enlisted:
                return
        raise StreamClosed("the stream was closed")

    def _enlist(self) -> None:
        """Streams that are closed together share one look through the loop's tasks, at its next turn."""
        if self._is_enlisted or self._gate is None:
            return
        self._is_enlisted, loop = True, asyncio.get_running_loop()
        if (due := _due.get(loop)) is None:
            due = _due[loop] = _Due()
            loop.call_soon(due.deliver)
        due.by_gate[self._gate] = self

    async def _cancel_strays(self) -> None:
        """Cancellation does not pass through `create_task`, `wait` or `as_completed`."""
        self._task_knows = True
        if not self._is_delivered:
            self._enlist()
            await asyncio.sleep(0)
        others, self._other_tasks = self._other_tasks, []
        strays = [task for task in others if not task.done() and has_open_run(task)]
        for task in strays:
            if not task.cancelling():
                task.cancel()
        if strays:
            await asyncio.wait(strays)


class _Due:
    """The cancellations that one loop has yet to deliver."""

    def __init__(self) -> None:
        self.by_gate: dict[Gate, Cancellation] = {}

    def deliver(self) -> None:
        del _due[asyncio.get_running_loop()]
        # A shield leaves no mark once its caller is cancelled, so look first.
        for task in asyncio.all_tasks():
            for gate in gates_of(task):
                if (due := self.by_gate.get(gate)) and task is not due._task and not is_shielded(task):
                    due._other_tasks.append(task)
        for due in self.by_gate.values():
            due._is_delivered = True
            if due._task is not None and not due._task_knows:
                due._task.cancel()


# Only the loop's callback holds each, so a loop that is closed first leaves nothing here.
_due: WeakValueDictionary[asyncio.AbstractEventLoop, _Due] = WeakValueDictionary()


def _is_cleaning_up() -> bool:
    handled = sys.exception()
    for _ in range(_CONTEXT_DEPTH):
        if handled is None:
            break
        if status_of(handled) == "cancelled":
            return True
        handled = handled.__context__
    return False
