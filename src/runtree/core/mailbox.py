"""Each deferred handler's queue of hook calls: ordered, bounded, and there only while it is in use."""

import inspect
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple
lazy import asyncio

from runtree.core import loops
from runtree.core.context import untraced_context
from runtree.core.failures import count_dropped, report_failure
from runtree.core.loops import Loop
from runtree.model.forks import after_fork
from runtree.model.limits import MIB
lazy from runtree.core.patient_task import PatientTask

WAIT_BYTES = 16 * MIB  # producers wait here, as long as the handler is getting on
DROP_BYTES = 64 * MIB
STALL_SECONDS = 1.0
_LINGER_SECONDS = 0.2
_POLL_SECONDS = 0.002
RECHECK_SECONDS = 0.05  # how soon a waiter notices that a mailbox's loop has stopped

_lock = threading.RLock()
_mailboxes: dict[int, Mailbox] = {}
# Called before the first mailbox of a process opens.
before_first_use: list[Callable[[], None]] = []
_used = False


class _Call(NamedTuple):
    function: Callable[[], object]
    size: int
    loop: Loop | None


class Mailbox:
    def __init__(self, handler: object) -> None:
        self.handler = handler
        self.calls: deque[_Call] = deque()
        self.size = 0
        self.busy = False
        self.progress_at = time.monotonic()

    def holds_producers(self) -> bool:
        return self.size > WAIT_BYTES and time.monotonic() - self.progress_at < STALL_SECONDS

    def runs_here(self) -> bool:
        """Whether a caller that blocked would be waiting for itself."""
        raise NotImplementedError

    def nudge(self) -> None:
        """See that the calls are being worked on. The lock is held."""
        raise NotImplementedError

    def abandon(self) -> int:
        """Give up on the unfinished calls, and count them."""
        with _lock:
            unfinished = sum(call.size > 0 for call in self.calls) + self.busy
            self.calls.clear()
            self.size, self.busy = 0, False
            return unfinished

    def _take(self) -> _Call:
        call = self.calls.popleft()
        self.size -= call.size
        self.progress_at = time.monotonic()
        self.busy = True
        return call


class _ThreadMailbox(Mailbox):
    """Has a thread of its own, which ends when there has been nothing to do for a moment."""

    def __init__(self, handler: object) -> None:
        super().__init__(handler)
        self._posted = threading.Condition(_lock)
        self._thread = threading.Thread(target=self._drain, name="runtree-handler", daemon=True)

    def runs_here(self) -> bool:
        return threading.current_thread() is self._thread

    def nudge(self) -> None:
        self._posted.notify()

    def _drain(self) -> None:
        while True:
            with _lock:
                self.busy = False
                if not self._posted.wait_for(self.calls.__len__, _LINGER_SECONDS):
                    del _mailboxes[id(self.handler)]
                    return
                call = self._take()
            try:
                result = untraced_context().run(call.function)
                if inspect.isawaitable(result):
                    with _lock:
                        loop = loops.private_loop()
                    asyncio.run_coroutine_threadsafe(_awaited(self.handler, result), loop).result()
            except BaseException as error:
                report_failure(self.handler, error)


class _LoopMailbox(Mailbox):
    """Runs each call on the loop that it came from, or on the private loop if that has stopped."""

    _loop: Loop | None = None
    _stopping: Loop | None = None
    _task: asyncio.Task[None] | None = None
    _turn = 0  # a task from an earlier turn has been replaced

    def runs_here(self) -> bool:
        return self._loop is loops.running_loop()

    def nudge(self) -> None:
        if self._loop is None or not self._can_use(self._loop):
            if self.busy and self._loop is not None and self._loop.is_closed():
                count_dropped(self.handler)
            self._hand_over()

    def _can_use(self, loop: Loop) -> bool:
        return loops.is_private(loop) or (loop.is_running() and loop is not self._stopping)

    def _loop_for(self, call: _Call) -> Loop:
        if call.size == 0 and self._loop is not None and self._can_use(self._loop):  # a marker runs anywhere
            return self._loop
        return call.loop if call.loop is not None and self._can_use(call.loop) else loops.private_loop()

    def _hand_over(self) -> None:
        self._turn += 1
        self.busy = False
        if not self.calls:
            _mailboxes.pop(id(self.handler), None)
            return
        self._loop = loop = self._loop_for(self.calls[0])
        if loop is loops.running_loop():
            self._spawn(loop, self._turn)
        else:
            loop.call_soon_threadsafe(self._spawn, loop, self._turn)

    def _spawn(self, loop: Loop, turn: int) -> None:
        self._task = PatientTask(self._drain(loop, turn), loop=loop, context=untraced_context())

    async def _drain(self, loop: Loop, turn: int) -> None:
        while True:
            with _lock:
                if turn != self._turn:
                    return
                if not self.calls or self._loop_for(self.calls[0]) is not loop:
                    self._hand_over()
                    return
                call = self._take()
            try:
                result = call.function()
                if inspect.isawaitable(result):
                    await result
            except GeneratorExit:
                raise
            except BaseException as error:
                if isinstance(error, KeyboardInterrupt) or (self._task and self._task.cancelling()):
                    count_dropped(self.handler)
                    with _lock:
                        self._stopping = loop
                        self._hand_over()
                    raise
                report_failure(self.handler, error)


async def _awaited(handler: object, result: object) -> None:
    try:
        await result  # type: ignore[misc]
    except BaseException as error:  # SystemExit would stop the private loop
        report_failure(handler, error)


def post(
    handler: object, function: Callable[[], object], size: int, loop: Loop | None, *, is_async: bool
) -> bool:
    """Queue a call without ever blocking. Returns True if the producer should wait for room."""
    global _used
    if not _used:
        _used = True
        for prepare in before_first_use:
            prepare()
    with _lock:
        box = _mailboxes.get(id(handler))
        if box is None:
            box = _mailboxes[id(handler)] = (_LoopMailbox if is_async else _ThreadMailbox)(handler)
            if isinstance(box, _ThreadMailbox):
                try:
                    box._thread.start()
                except RuntimeError:  # out of threads, or the interpreter is shutting down
                    del _mailboxes[id(handler)]
                    box = None
        if box is not None and box.size <= DROP_BYTES:
            box.calls.append(_Call(function, size, loop))
            box.size += size
            box.nudge()
            return box.size > WAIT_BYTES
    count_dropped(handler)
    return True


def wait_for_room(handler: object) -> bool:
    """Block while the handler is far behind and getting on. False if this thread must not block."""
    box = _mailboxes.get(id(handler))
    if box is not None and box.runs_here():
        return False
    while box is not None and box.holds_producers():
        time.sleep(_POLL_SECONDS)
    return True


async def await_room(handler: object) -> None:
    await asyncio.sleep(0)
    box = _mailboxes.get(id(handler))
    while box is not None and box.holds_producers():
        await asyncio.sleep(_POLL_SECONDS)


def mark(handler: object, reached: Callable[[], None]) -> None:
    """Call `reached` once the calls that are queued now have finished."""
    with _lock:
        box = _mailboxes.get(id(handler))
        if box is not None and (box.calls or box.busy):
            box.calls.append(_Call(reached, 0, None))
            box.nudge()
            return
    reached()


async def settle(handlers: list[object], deadline: float) -> bool:
    """Wait until the calls that are queued now for these handlers have finished, or the deadline."""
    loop = asyncio.get_running_loop()
    pending = {loop.create_future() for _ in handlers}
    for handler, future in zip(handlers, pending, strict=True):
        mark(handler, loops.waker(future))
    pending = {future for future in pending if not future.done()}
    while pending and (left := deadline - time.monotonic()) > 0:
        _, pending = await asyncio.wait(pending, timeout=min(left, RECHECK_SECONDS))
        if pending:
            in_use()
    return not pending


def in_use() -> list[Mailbox]:
    """The mailboxes with unfinished calls. Any whose loop has stopped is moved on."""
    with _lock:
        for box in list(_mailboxes.values()):
            box.nudge()
        return [box for box in _mailboxes.values() if box.calls or box.busy]


@after_fork
def _forget_parents_calls() -> None:
    global _lock, _used
    _lock, _used = threading.RLock(), False
    _mailboxes.clear()
