"""A deferred handler's queue of hook calls: ordered, bounded, and there only while it is in use."""

import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable
from typing import NamedTuple

from runtree.core.failures import count_dropped
from runtree.core.loops import Loop
from runtree.model.forks import after_fork
from runtree.model.limits import MIB

WAIT_BYTES = 16 * MIB  # producers wait here, as long as the handler is getting on
DROP_BYTES = 64 * MIB
STALL_SECONDS = 1.0

# Re-entrant: the garbage collector can end a generator's run at any point. Nothing is logged under it.
lock = threading.RLock()
by_handler: dict[int, Mailbox] = {}
before_first_use: list[Callable[[], None]] = []
_used = False


class Call(NamedTuple):
    function: Callable[[], object]
    size: int
    loop: Loop | None


class Mailbox:
    """The queue alone. A subclass runs the calls, and holds the lock around `take` and `finish`."""

    def __init__(self, handler: object) -> None:
        self.handler = handler
        self.key = id(handler)
        self.calls: deque[Call] = deque()
        self.size = 0
        self.busy = False
        self.finished = 0  # calls that ran, or were given up
        self.progress_at = time.monotonic()
        self.waiters: OrderedDict[Callable[[], None], int] = OrderedDict()  # by the count that each waits for

    @property
    def unfinished(self) -> int:
        return len(self.calls) + self.busy

    @property
    def seconds_stalled(self) -> float:
        return time.monotonic() - self.progress_at

    def holds_producers(self) -> bool:
        return self.size > WAIT_BYTES and self.seconds_stalled < STALL_SECONDS

    def runs_here(self) -> bool:
        """Whether a caller that blocked would be waiting for itself."""
        raise NotImplementedError

    def nudge(self) -> int:
        """With the lock held, see that the calls are being worked on. Returns how many it gave up."""
        raise NotImplementedError

    def take(self) -> Call:
        call = self.calls.popleft()
        self.size -= call.size
        self.busy = True
        self.progress_at = time.monotonic()
        return call

    def finish(self) -> int:
        """Be done with the call that was taken. Returns 1 if there was one."""
        was_busy, self.busy = self.busy, False
        self.finished += was_busy
        self.progress_at = time.monotonic()
        while self.waiters and next(iter(self.waiters.values())) <= self.finished:
            wake, _ = self.waiters.popitem(last=False)
            wake()
        return int(was_busy)

    def abandon(self) -> int:
        """Give up on the unfinished calls, and count them."""
        with lock:
            queued = len(self.calls)
            self.calls.clear()
            self.size = 0
            self.finished += queued
            return queued + self.finish()

    def retire_if_empty(self) -> bool:
        # No function is called between the test and the removal, so no finaliser can post there.
        if self.calls:
            return False
        if self.key in by_handler and by_handler[self.key] is self:
            del by_handler[self.key]
        return True


def post(handler: object, call: Call, kind: type[Mailbox]) -> bool:
    """Queue a call without ever blocking. Returns True if the producer should wait for room."""
    global _used
    if not _used:
        _used = True
        for prepare in before_first_use:
            prepare()
    with lock:
        box = by_handler.get(id(handler)) or by_handler.setdefault(id(handler), kind(handler))
        is_full = box.size > DROP_BYTES
        if not is_full:
            box.calls.append(call)
            box.size += call.size
        dropped = is_full + box.nudge()
    if dropped:
        count_dropped(handler, dropped)
    return box.size > WAIT_BYTES


def in_use() -> list[Mailbox]:
    """The mailboxes with unfinished calls. Any whose loop has stopped is moved on."""
    with lock:
        nudged = [(box, box.nudge()) for box in list(by_handler.values()) if box.unfinished]
    for box, dropped in nudged:
        if dropped:
            count_dropped(box.handler, dropped)
    return [box for box, _ in nudged if box.unfinished]


@after_fork
def _forget_parents_calls() -> None:
    global lock, _used
    lock, _used = threading.RLock(), False
    by_handler.clear()
