"""Reads a stream into its feed, apart from any connection, so that it can outlive one."""

import asyncio
import math
import threading
from collections.abc import Iterator
from contextlib import aclosing
from contextvars import copy_context
from time import monotonic, sleep
from typing import Any

from runtree.core.loops import waker
from runtree.model.errors import status_of
from runtree.model.faults import warn
from runtree.sse.feed import Feed
from runtree.sse.selection import Select
from runtree.stream.api import Stream

_GATHER_SECONDS = 0.002
_tasks: set[asyncio.Task[None]] = set()  # a loop holds its tasks only weakly


class Pump:
    def __init__(self, stream: Stream[Any], select: Select, feed: Feed, *, must_finish: bool) -> None:
        self._stream = stream
        self._select = select
        self._feed = feed
        self._must_finish = must_finish
        self._context = copy_context()  # the request's, for `select`
        self._task: asyncio.Task[None] | None = None
        self._asked_at = -math.inf  # for the batch that is being poured

    def start_thread(self) -> None:
        thread = threading.Thread(
            target=self._run, name="runtree-sse", daemon=not self._must_finish, context=self._context
        )
        try:
            thread.start()
        except RuntimeError as error:  # no more threads can be started
            self._end(error)

    def start_task(self) -> None:
        self._task = asyncio.create_task(self._arun(), name="runtree-sse", context=self._context)
        _tasks.add(self._task)
        self._task.add_done_callback(_tasks.discard)

    async def join(self) -> None:
        """Wait for the work. Cancelling the wait leaves the work alone."""
        if self._task is not None:
            await asyncio.wait([self._task])

    def _run(self) -> None:
        try:
            with self._stream as stream:
                for batch in stream._batches():
                    came_at = monotonic()
                    while not self._pour(batch):
                        while self._feed.is_full((room := threading.Event()).set):
                            room.wait()
                    if seconds := self._pause_after(came_at):
                        sleep(seconds)
        except BaseException as error:
            self._end(error)
        else:
            self._end(None)

    async def _arun(self) -> None:
        loop = asyncio.get_running_loop()
        try:
            async with self._stream as stream, aclosing(stream._abatches()) as batches:
                async for batch in batches:
                    came_at = monotonic()
                    while not self._pour(batch):
                        while self._feed.is_full(waker(room := loop.create_future())):
                            await room
                    if seconds := self._pause_after(came_at):
                        await asyncio.sleep(seconds)
        except BaseException as error:
            self._end(error)
            if isinstance(error, asyncio.CancelledError | GeneratorExit):
                raise
        else:
            self._end(None)

    def _pour(self, batch: Iterator[object]) -> bool:
        """False if the feed filled up first."""
        select, add = self._select, self._feed.add
        return not any(add(b"data", value) for event in batch if (value := select(event)) is not None)

    def _pause_after(self, came_at: float) -> float:
        """A write costs as much as ten events, so those of a fast producer are left to gather."""
        now = monotonic()
        is_fast = came_at - self._asked_at < _GATHER_SECONDS
        seconds = max(0, came_at + _GATHER_SECONDS - now) if is_fast else 0
        self._asked_at = now + seconds
        return seconds

    def _end(self, error: BaseException | None) -> None:
        status = self._stream.status if error is None else status_of(error)
        if status == "error":
            # The response has begun, so the framework will not hear of this.
            message = f"the stream of run {self._stream.run_id} failed; its client gets an error frame."
            warn(message, error, with_causes=True)
            self._feed.add(b"error", {"type": type(error).__name__})
        self._feed.end(status)
