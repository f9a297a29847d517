"""Runs a stream's work beside its reader: as a task of an async reader's loop, or on a thread."""

import asyncio
import atexit
import threading
import time
from contextvars import Context, copy_context
from typing import Any

from runtree.core.context import Block, current
from runtree.core.loops import running_loop
from runtree.core.runnables import Source
from runtree.core.span import NO_RESULT
from runtree.model.forks import after_fork
from runtree.stream.cancellation import Cancellation
from runtree.stream.tap import Tap
from runtree.stream.threads import finished, start_thread

CLOSE_SECONDS = 1.0
"""How long closing waits for a thread, which may be deep in a call that is not traced."""

# Also keeps each task alive: a loop holds its tasks only weakly.
_running: set[Work] = set()
after_fork(_running.clear)


class Work:
    """It never refers to its `Stream`, so that dropping the stream can stop it."""

    def __init__(self, source: Source, tap: Tap[Any], frame: Block, cancellation: Cancellation) -> None:
        self.started = False
        self.result: Any = NO_RESULT
        self._error: BaseException | None = None
        self._source = source
        self._tap = tap
        self._frame = frame
        self._cancellation = tap.buffer.cancellation = cancellation
        self._context: Context = copy_context()
        self._context.run(current.set, frame)
        self._task: asyncio.Task[None] | None = None
        self._thread: threading.Thread | None = None

    @property
    def needs_this_thread(self) -> bool:
        return self._task is not None and not self._task.done() and self._task.get_loop() is running_loop()

    def start(self, *, is_async: bool) -> None:
        self.started = True
        loop = asyncio.get_running_loop() if is_async else None
        self._tap.buffer.expect_reader(loop)
        _running.add(self)
        if loop is not None:
            self._frame.scope.loop = loop
            # Not `create_task`: an eager task factory would run sync code before the reader is ready.
            self._task = asyncio.Task(self._arun(), loop=loop, name="runtree-stream", context=self._context)
            self._task.add_done_callback(self._finish)
            return
        thread = threading.Thread(target=self._run, name="runtree-stream", daemon=True, context=self._context)
        try:
            thread.start()
        except RuntimeError as error:  # no more threads can be started
            self._error = error
            self._finish()
        else:
            self._thread = thread

    def stop(self) -> None:
        """The reader has left. Work whose root has ended is only tidying up, and may finish."""
        self.started = True
        root = self._tap.root
        if self in _running and not (root is not None and root.ended and root.state.status != "error"):
            self._cancellation.request()
        self._tap.buffer.abandon()

    def join(self, timeout: float = CLOSE_SECONDS) -> None:
        if self._thread is not None and self._thread is not threading.current_thread():
            self._thread.join(timeout)

    async def ajoin(self) -> None:
        if self not in _running:
            return
        if self._task is None:
            await finished(start_thread(self.join))
        elif self.needs_this_thread and self._task is not asyncio.current_task():
            await finished(self._task)

    def _run(self) -> None:
        try:
            if self._source.needs_loop():
                asyncio.run(self._arun())
            else:
                self.result = self._source.run()
        except BaseException as error:
            self._error = error
        self._finish()

    async def _arun(self) -> None:
        try:
            self.result = await self._cancellation.guard(self._source.arun, self._tap.buffer)
        except GeneratorExit:
            raise
        except BaseException as error:  # the reader raises it
            self._error = error

    def _finish(self, task: asyncio.Task[None] | None = None) -> None:
        if task is not None and task.cancelled() and self.result is NO_RESULT:
            self._error = self._error or asyncio.CancelledError()
        _running.discard(self)
        self._tap.buffer.close(self._error)


@atexit.register
def _stop_all() -> None:
    unfinished, deadline = list(_running), time.monotonic() + CLOSE_SECONDS
    for work in unfinished:
        work.stop()
    for work in unfinished:
        work.join(max(0, deadline - time.monotonic()))
