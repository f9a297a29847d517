"""The bounded queue between a stream's producers, on any thread or loop, and its one reader."""

import asyncio
import concurrent.futures.thread  # noqa: F401 - its exit hook must be older than the one below
import math
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from threading import get_ident
from time import time
from typing import Any

from runtree.core.loops import waker
from runtree.model.forks import after_fork
from runtree.model.limits import MIB
from runtree.stream.cancellation import Cancellation
from runtree.stream.errors import StreamOverflowError
from runtree.stream.tasks import PROBE_SECONDS, LoopWatch

type Item = tuple[Any, Any, float]

WAIT_BYTES = 256 * 1024
OVERFLOW_BYTES = 32 * MIB
# What a queued item costs beside its data's size.
_TEXT_ITEM_BYTES = 160
_OTHER_ITEM_BYTES = 360
# A producer that never awaits lets a reader on its own loop have a turn: at first after each
# event, and later at this interval.
_TURN_SECONDS = 0.001
_PROMPT_TURNS = 16
# Waking an async reader costs more than an event does. So while this many come within this time,
# it is woken only at that interval.
_BURST_ITEMS = 64
_BURST_SECONDS = 0.025

_buffers: weakref.WeakSet[Buffer] = weakref.WeakSet()


class Buffer:
    """Producers `put`, which never blocks, and then wait at the gate if `blocked` is set.

    What the reader has taken still counts until it comes back for more. The garbage collector can
    end a run in the middle of any method, so the lock is re-entrant.
    """

    def __init__(self) -> None:
        self.blocked = False
        self.error: BaseException | None = None
        self.lock = threading.RLock()
        # Set by a stream that owns its work, and so may stop it.
        self.cancellation: Cancellation | None = None
        self._items: list[Item] = []
        self._size = self._taken_size = self._turns = self._burst_items = 0
        self._counted_from = 0.0
        self._is_burst = self._is_gathering = False
        self._unwaited_from: int | None = None
        self.is_closed = False
        self._turn_at = math.inf
        self._sleeper: threading.Lock | asyncio.Future[None] | None = None
        self._wake_producers: list[Callable[[], None]] = []
        self._reader_thread: int | None = None
        self._reader_task: asyncio.Task[Any] | None = None
        self._watch: LoopWatch | None = None  # of an async reader's loop
        _buffers.add(self)

    @property
    def is_cancelled(self) -> bool:
        return self.cancellation is not None and self.cancellation.is_requested

    def put(self, head: Any, data: Any, size: int) -> None:
        with self.lock:
            if self.is_closed:
                return
            self._items.append((head, data, now := time()))
            self._size += size + (_TEXT_ITEM_BYTES if type(data) is str else _OTHER_ITEM_BYTES)
            if self._size > WAIT_BYTES or now > self._turn_at:
                self.blocked = True
            if self._sleeper is not None and (self.blocked or not self._is_gathering):
                self._wake_reader()

    def close(self, error: BaseException | None = None) -> None:
        """Take no more. The reader gets what is queued, then `error` or the end."""
        with self.lock:
            if not self.is_closed:
                self.is_closed, self.error = True, error
            self._wake_reader()
            self.release()

    def abandon(self) -> None:
        """The reader has left."""
        with self.lock:
            self.close()
            self._items = []

    def release(self) -> None:
        """Let the waiting producers look again: at the room, or at their cancellation."""
        with self.lock:
            self.blocked = self.is_cancelled
            wakes, self._wake_producers = self._wake_producers, []
            for wake in wakes:
                wake()

    def expect_reader(self, loop: asyncio.AbstractEventLoop | None) -> None:
        """Note where the reader is, since a producer there cannot wait for it."""
        self._reader_thread = get_ident()
        if loop is None:
            self._watch, self._turn_at = None, math.inf
        elif self._watch is None or self._watch.loop is not loop:
            self._watch, self._turn_at = LoopWatch(loop), 0
        if self.cancellation is None:
            self._reader_task = None if loop is None else asyncio.current_task(loop)

    def take(self) -> list[Item]:
        """Block until there are items. None are left once it is closed."""
        self.expect_reader(None)
        while (items := self._take(sleeper := _held_lock())) is None:
            sleeper.acquire()
        return items

    async def atake(self) -> list[Item]:
        loop, watch = asyncio.get_running_loop(), self._watch
        if watch is None or watch.loop is not loop or self.cancellation is None:
            self.expect_reader(loop)
        if self._is_burst:
            await self._gather(loop)
        sleeper = None if self._items else loop.create_future()
        while (items := self._take(sleeper)) is None:
            if sleeper is not None:
                await sleeper
            sleeper = None if self._items else loop.create_future()
        self._turns += 1
        if self._turns > _PROMPT_TURNS:
            now = time()
            self._turn_at = now + _TURN_SECONDS
            self._burst_items += len(items)
            if self._burst_items >= _BURST_ITEMS or now > self._counted_from + _BURST_SECONDS:
                self._is_burst = self._burst_items >= _BURST_ITEMS
                self._burst_items, self._counted_from = 0, now
        return items

    async def _gather(self, loop: asyncio.AbstractEventLoop) -> None:
        """Sleep until the reader's next turn, unless the queue fills or closes first."""
        with self.lock:
            if self.blocked or self.is_closed or time() > self._turn_at:
                return
            self._sleeper = sleeper = loop.create_future()
            self._is_gathering = True
        timer = loop.call_later(_TURN_SECONDS, _complete, sleeper)
        try:
            await sleeper
        finally:
            self._is_gathering = False
            timer.cancel()

    def wait(self) -> None:
        # A sync reader of owned work may be a pool's thread, which is a producer between its reads.
        is_reader = get_ident() == self._reader_thread and (
            self._watch is not None or self.cancellation is None
        )
        while self._must_wait(is_reader=is_reader):
            room = _held_lock()
            if self._enlist(room.release):
                while not room.acquire(timeout=PROBE_SECONDS) and self._reader_can_come():
                    pass
        if self.cancellation is not None:
            self.cancellation.check()

    async def await_room(self) -> None:
        loop, watch = asyncio.get_running_loop(), self._watch
        if watch is None:
            is_reader = self.cancellation is None and get_ident() == self._reader_thread
        else:
            is_reader = self._reader_task is asyncio.current_task()
        while self._must_wait(is_reader=is_reader):
            room = loop.create_future()
            if not self._enlist(waker(room)):
                continue
            if watch is not None and watch.loop is loop:
                await room
            while not room.done() and self._reader_can_come():
                await asyncio.wait([room], timeout=PROBE_SECONDS)
        await asyncio.sleep(0)  # the reader's turn, and the moment for a cancellation to arrive
        if self.cancellation is not None:
            self.cancellation.check()

    def _take(self, sleeper: threading.Lock | asyncio.Future[None] | None) -> list[Item] | None:
        """The queued items, or None, in which case the next `put` wakes `sleeper`."""
        with self.lock:
            self._sleeper = sleeper
            self._size = self._taken_size = self._size - self._taken_size
            items, self._items = self._items, []
            if self._size <= WAIT_BYTES:
                self._unwaited_from = None
                if self.blocked or self._wake_producers:
                    self.release()
            if not (items or self.is_closed):
                return None
            self._sleeper = None
            return items

    def _wake_reader(self) -> None:
        """Not through `waker`: with many streams, its closures keep the garbage collector busy."""
        sleeper, self._sleeper = self._sleeper, None
        if isinstance(sleeper, threading.Lock):
            sleeper.release()
        elif sleeper is not None:
            try:
                if get_ident() == self._reader_thread:
                    _complete(sleeper)
                else:
                    sleeper.get_loop().call_soon_threadsafe(_complete, sleeper)
            except RuntimeError:
                return  # the loop is closed, so nothing waits

    def _is_full(self) -> bool:
        return self._size > WAIT_BYTES and not (self.is_closed or self.is_cancelled)

    def _must_wait(self, *, is_reader: bool) -> bool:
        with self.lock:
            if not self._is_full():
                self.blocked = self.is_cancelled
                return False
            watch = self._watch
            if is_reader or self._reader_thread is None or (watch is not None and watch.is_held):
                self._check_overflow()
                return False
            return True

    def _enlist(self, wake: Callable[[], None]) -> bool:
        with self.lock:
            if is_full := self._is_full():
                self._wake_producers.append(wake)
            return is_full

    def _reader_can_come(self) -> bool:
        if (watch := self._watch) is not None:
            watch.probe(self)
        return watch is None or not watch.is_held

    def _check_overflow(self) -> None:
        """For a producer that would wait for itself. The item that filled the queue is not counted."""
        if self._unwaited_from is None:
            self._unwaited_from = self._size
        elif self._size - self._unwaited_from > OVERFLOW_BYTES:
            if self.cancellation is not None:
                self.cancellation.request(loop_is_stuck=True)
            self.close(
                StreamOverflowError(
                    f"over {OVERFLOW_BYTES // MIB} MiB of events piled up while their reader could not run; "
                    "move the code that makes them to a thread, or make it async"
                )
            )


def _complete(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)


def _held_lock() -> threading.Lock:
    lock = threading.Lock()
    lock.acquire()
    return lock


@after_fork
def _close_parents_buffers() -> None:
    """Their readers stayed behind, so a producer here would wait for ever."""
    for buffer in list(_buffers):
        buffer.lock = threading.RLock()
        if buffer.cancellation is None or buffer._reader_thread is not None:
            buffer._sleeper, buffer._wake_producers, buffer.cancellation = None, [], None
            buffer.abandon()


def _close_main_threads_buffers() -> None:
    """Python joins pools and threads before `atexit`, so they must not be waiting for this thread."""
    for buffer in list(_buffers):
        if buffer._reader_thread == get_ident() and not buffer.is_closed:
            if buffer.cancellation is not None:
                buffer.cancellation.request()
            buffer.close()


with suppress(RuntimeError):  # the main thread has ended already
    threading._register_atexit(_close_main_threads_buffers)  # type: ignore[attr-defined]
