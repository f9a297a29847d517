"""Runs a stream's work beside its reader: as a task of an async reader's loop, or on a thread."""

import asyncio
import atexit
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context, copy_context
from typing import Any

from runtree.core.context import Block, current
from runtree.core.loops import waker
from runtree.core.runnables import Source
from runtree.core.span import NO_RESULT
from runtree.model.forks import after_fork
from runtree.stream.tap import Tap

CLOSE_SECONDS = 1.0
"""How long closing waits for a thread, which may be deep in a call that is not traced."""

# Also keeps each task alive: a loop holds its tasks only weakly.
_running: set[Work] = set()
after_fork(_running.clear)


class Work:
    """It never refers to its `Stream`, so that dropping the stream can stop it."""

    def __init__(self, source: Source, tap: Tap[Any], frame: Block) -> None:
        self.started = False
        self.result: Any = NO_RESULT
        self.error: BaseException | None = None
        self._source = source
        self._tap = tap
        self._frame = frame
        self._context: Context = copy_context()
        self._context.run(current.set, frame)
        self._task: asyncio.Task[Any] | None = None
        self._thread: threading.Thread | None = None
        tap.buffer.stop_work = self._cancel_task

    def start(self, *, is_async: bool) -> None:
        self.started = True
        _running.add(self)
        if is_async:
            loop = self._frame.scope.loop = asyncio.get_running_loop()
            self._task = self._tap.buffer.work_task = loop.create_task(self._arun(), context=self._context)
            self._task.add_done_callback(self._finish)
        else:
            self._thread = threading.Thread(
                target=self._run, name="runtree-stream", daemon=True, context=self._context
            )
            self._thread.start()

    def stop(self) -> None:
        """The reader has left. Work whose root has ended is only tidying up, and may finish."""
        root = self._tap.root
        cancel = self in _running and not (root is not None and root.ended and root.state.status != "error")
        was_cancelled = self._tap.buffer.is_cancelled
        self.started = True
        self._tap.buffer.abandon(cancel=cancel)
        if cancel and not was_cancelled:
            self._cancel_task()

    def join(self) -> None:
        if self._thread is not None and self._thread is not threading.current_thread():
            self._thread.join(CLOSE_SECONDS)

    async def ajoin(self) -> None:
        task = self._task
        if self not in _running:
            return
        if self._thread is not None:
            await asyncio.to_thread(self.join)
        elif task and task.get_loop() is asyncio.get_running_loop() and task is not asyncio.current_task():
            await asyncio.wait([task])

    def _run(self) -> None:
        try:
            if self._source.needs_loop():
                asyncio.run(self._arun())
            else:
                self.result = self._source.run()
        except BaseException as error:
            self.error = error
        self._finish()

    async def _arun(self) -> None:
        self._task = asyncio.current_task()
        try:
            if not self._tap.buffer.is_cancelled:
                self.result = await self._source.arun()
        except GeneratorExit:
            raise
        except BaseException as error:  # the reader raises it
            self.error = error

    def _finish(self, task: asyncio.Task[Any] | None = None) -> None:
        if task is not None and task.cancelled() and self.result is NO_RESULT:
            self.error = self.error or asyncio.CancelledError()
        _running.discard(self)
        self._tap.buffer.close(self.error)

    def _cancel_task(self) -> None:
        if self._task is not None:
            with suppress(RuntimeError):  # its loop is closed
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)


async def in_thread[R](function: Callable[[], R]) -> R:
    """Like `asyncio.to_thread`, but on a thread of its own, and cancellation waits a moment for it.

    The loop's pool has few threads, and a stream holds one for as long as its reader stalls.
    """
    finished: asyncio.Future[None] = asyncio.get_running_loop().create_future()
    wake = waker(finished)
    outcome: list[Any] = []

    def run() -> None:
        try:
            outcome.extend((function(), None))
        except BaseException as error:
            outcome.extend((None, error))
        wake()

    threading.Thread(target=run, name="runtree-stream", daemon=True, context=copy_context()).start()
    try:
        await asyncio.wait([finished])
    except asyncio.CancelledError:
        await asyncio.wait([finished], timeout=CLOSE_SECONDS)
        raise
    if outcome[1] is not None:
        raise outcome.pop()
    return outcome[0]  # type: ignore[no-any-return]


@atexit.register
def _stop_all() -> None:
    unfinished = list(_running)
    for work in unfinished:
        work.stop()
    for work in unfinished[:1]:  # they all stop at once, so one wait serves for all
        work.join()
