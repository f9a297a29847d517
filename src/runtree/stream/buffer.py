"""The bounded queue between a stream's producers, on any thread or loop, and its one reader."""

import asyncio
import math
import sys
import threading
import weakref
from collections.abc import Callable
from time import time
from typing import Any

from runtree.core.loops import Loop, running_loop, waker
from runtree.model.errors import status_of
from runtree.model.forks import after_fork
from runtree.model.limits import MIB
from runtree.stream.errors import StreamClosed, StreamOverflowError

type Item = tuple[Any, Any, float]

WAIT_BYTES = 256 * 1024
OVERFLOW_BYTES = 36 * MIB
_ITEM_BYTES = 160
_TURN_SECONDS = 0.001
_PROMPT_TURNS = 16

_buffers: weakref.WeakSet[Buffer] = weakref.WeakSet()


class Buffer:
    """Producers `put`, which never blocks, and then wait at the gate if `blocked` is set.

    What the reader has taken still counts until it comes back for more.
    """

    def __init__(self) -> None:
        self.blocked = False
        self.error: BaseException | None = None
        # Set by a stream that owns its work, and so may stop it.
        self.stop_work: Callable[[], None] | None = None
        self.work_task: asyncio.Task[Any] | None = None
        self._lock = threading.RLock()
        self._items: list[Item] = []
        self._size = self._taken_size = self._takes = 0
        self._unwaited_from: int | None = None
        self._closed = self._cancelled = self._overflowed = False
        self._turn_at = math.inf
        self._wake_reader: Callable[[], None] | None = None
        self._wake_producers: list[Callable[[], None]] = []
        self._reader_thread: int | None = None
        self._reader_task: asyncio.Task[Any] | None = None
        _buffers.add(self)

    def put(self, head: Any, data: Any, size: int) -> None:
        item = head, data, (now := time())
        with self._lock:
            if self._closed:
                return
            self._items.append(item)
            self._size += size + _ITEM_BYTES
            # A producer that never awaits must still let a reader on its own loop have a turn.
            if self._size > WAIT_BYTES or now > self._turn_at:
                self.blocked = True
            if (wake := self._wake_reader) is not None:
                self._wake_reader = None
                wake()

    def close(self, error: BaseException | None = None) -> None:
        """Take no more. The reader gets what is queued, then `error` or the end."""
        with self._lock:
            if not self._closed:
                self._closed, self.error = True, error
            self.blocked = self._cancelled
            wakes, self._wake_producers = [self._wake_reader, *self._wake_producers], []
            self._wake_reader = None
        for wake in filter(None, wakes):
            wake()

    def abandon(self, *, cancel: bool) -> None:
        """The reader has left. With `cancel`, producers stop at their next traced step."""
        with self._lock:
            self._cancelled |= cancel
            self.close()
            self._items, self.error = [], None

    def take(self) -> list[Item]:
        """Block until there are items. None are left once it is closed."""
        if self.stop_work is None:
            self._reader_thread = threading.get_ident()
        while True:
            with self._lock:
                if (items := self._take()) or self._closed:
                    return items
                ready = _held_lock()
                self._wake_reader = ready.release
            ready.acquire()

    async def atake(self) -> list[Item]:
        loop = asyncio.get_running_loop()
        self._reader_thread = threading.get_ident()
        if self.stop_work is None:
            self._reader_task = asyncio.current_task()
        while True:
            with self._lock:
                if (items := self._take()) or self._closed:
                    self._takes += 1
                    self._turn_at = time() + _TURN_SECONDS if self._takes > _PROMPT_TURNS else 0
                    return items
                ready = loop.create_future()
                self._wake_reader = waker(ready)
                self._turn_at = self._turn_at if self._takes else 0
            await ready

    def wait(self) -> None:
        if threading.get_ident() == self._reader_thread or not self._has_reader():
            self._check_overflow()
        else:
            while (room := self._enlist(_held_lock, lambda lock: lock.release)) is not None:
                room.acquire()
        self._raise_if_stopped()

    async def await_room(self) -> None:
        loop = asyncio.get_running_loop()
        if not self._has_reader() or self._reader_task is asyncio.current_task():
            self._check_overflow()
        else:
            while (room := self._enlist(loop.create_future, waker)) is not None:
                await room
        await asyncio.sleep(0)  # the reader's turn, and the moment for a cancellation to arrive
        if not self._is_on_works_loop(loop):
            self._raise_if_stopped()

    @property
    def is_cancelled(self) -> bool:
        return self._cancelled

    def _take(self) -> list[Item]:
        items, self._items = self._items, []
        self._size -= self._taken_size
        self._taken_size = self._size
        if self._size <= WAIT_BYTES:
            self.blocked, self._unwaited_from = self._cancelled, None
            if self._wake_producers:
                wakes, self._wake_producers = self._wake_producers, []
                for wake in wakes:
                    wake()
        return items

    def _enlist[W](self, make: Callable[[], W], to_wake: Callable[[W], Callable[[], None]]) -> W | None:
        """Something to wait on until the reader has made room, or None if there is room."""
        with self._lock:
            if self._closed or self._size <= WAIT_BYTES:
                self.blocked = self._cancelled
                return None
            waiter = make()
            self._wake_producers.append(to_wake(waiter))
            return waiter

    def _has_reader(self) -> bool:
        return self.stop_work is not None or self._reader_thread is not None

    def _check_overflow(self) -> None:
        """For a producer that would wait for itself. The item that filled the queue is not counted."""
        if self._closed or self._size <= WAIT_BYTES:
            return
        if self._unwaited_from is None:
            self._unwaited_from = self._size
        elif self._size - self._unwaited_from > OVERFLOW_BYTES:
            self._overflowed = self._cancelled = self.stop_work is not None
            self.close(
                StreamOverflowError(
                    f"over {OVERFLOW_BYTES // MIB} MiB of events piled up while their reader could not run; "
                    "move the code that makes them to a thread, or make it async"
                )
            )
            if self.stop_work is not None:
                self.stop_work()

    def _is_on_works_loop(self, loop: Loop | None) -> bool:
        """There, cancelling the work's task reaches all that it should, and spares what is shielded."""
        return self.work_task is not None and self.work_task.get_loop() is loop

    def _raise_if_stopped(self) -> None:
        if not self._cancelled:
            return
        handled = sys.exception()
        if handled is not None and status_of(handled) == "cancelled":
            return  # clean-up code may make traced calls
        task = self.work_task
        if task is not None and self._is_on_works_loop(running_loop()):
            is_stuck = self._overflowed or task is asyncio.current_task()
            if task.done() or not is_stuck:
                return
        raise StreamClosed("the stream was closed")


def _held_lock() -> threading.Lock:
    lock = threading.Lock()
    lock.acquire()
    return lock


@after_fork
def _close_parents_buffers() -> None:
    """Their readers stayed behind, so a producer here would wait for ever."""
    for buffer in list(_buffers):
        buffer._lock = threading.RLock()
        buffer._wake_reader, buffer._wake_producers = None, []
        buffer.abandon(cancel=False)
