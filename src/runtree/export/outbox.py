"""Encoded items on their way out: in memory, in the spool, or in a request."""

import random
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from runtree.export.attempts import Setback, deliver
from runtree.export.counters import Counters
from runtree.export.sender import Connection, Sender
from runtree.export.spool import Item, Spool, drop, runs_in
from runtree.export.threads import IDLE_SECONDS, start_thread
from runtree.model.faults import contain
from runtree.model.limits import MIB
from runtree.model.wording import counted

MEMORY_BYTES = 12 * MIB
MOST_STRIKES = 10

_ITEM_BYTES = 128
_SLOW_SECONDS = 2.0
_FIRST_BACKOFF_SECONDS = 0.25
_LONGEST_BACKOFF_SECONDS = 8.0
_jitter = random.SystemRandom()


@dataclass(eq=False)
class _Batch:
    items: list[Item]  # those that are not settled yet
    file: str | None = None
    is_as_filed: bool = True


class Outbox:
    """`put` never waits for the network. Threads come with the backlog, and go when there is none."""

    def __init__(self, sender: Sender, spool: Spool, counters: Counters) -> None:
        self.stalled_since: float | None = None  # the first attempt after the last one that got on
        self.resume_at = 0.0
        self.owner: object = None  # kept alive by this one's threads
        self._sender, self._spool, self._counters = sender, spool, counters
        self._changed = threading.Condition()
        self._items: deque[Item] = deque()
        self._in_flight: set[_Batch] = set()
        self._size = self._stamp = self._threads = self._setbacks = 0
        self._earliest_resume_at = 0.0  # as the receiver demands, without our own backoff
        self._is_closed = self._has_just_delivered = False
        self._cause = ""
        self._is_refused = False  # which has had a warning of its own
        self._spool_error = ""  # as text, since its traceback would keep whole batches alive

    @property
    def is_held_up(self) -> bool:
        since = self.stalled_since
        return bool(
            self._setbacks or (self._in_flight and since and time.monotonic() - since > _SLOW_SECONDS)
        )

    def put(self, items: list[Item]) -> None:
        with self._changed:
            stamp = self.stamp()
            for item in items:
                item.stamp = stamp
            self._items += items
            self._size += _size_of(items)
            if self._size > MEMORY_BYTES:
                self._spill(keep_bytes=MEMORY_BYTES)
            self._wake()

    def stamp(self) -> int:
        """Later than that of every item so far, even if the clock is set back."""
        with self._changed:
            self._stamp = max(self._stamp + 1, time.time_ns())
            return self._stamp

    def hurry(self) -> None:
        """Try now, unless the receiver has asked for a pause."""
        with self._changed:
            self.resume_at, self._is_closed = self._earliest_resume_at, False
            if self._items or self._spool.waiting():
                self._wake()

    def holds_any_before(self, stamp: int, *, covers_others: bool) -> bool:
        with self._changed:
            held = [self._items, *(batch.items for batch in self._in_flight)]
            if any(items and items[0].stamp < stamp for items in held):
                return True
            files = [entry for entry in self._spool.waiting() if entry.stamp < stamp]
            if all(map(self._spool.is_held_by_another, files)):
                return covers_others and bool(files)
            if not (self._in_flight or self._is_closed):
                self._wake()  # another process has let go of one, or has died
            return True

    def save(self, *, is_last_chance: bool) -> None:
        """Put all that is undelivered on disk. Requests go on, and remove their file if they succeed."""
        with self._changed:
            self._is_closed = is_last_chance
            self._spill(keep_bytes=0 if is_last_chance else MEMORY_BYTES)
            for batch in self._in_flight:
                if not self._file(batch) and is_last_chance:
                    self._drop_unspooled(batch.items)
                    batch.items = []
            if is_last_chance:
                self._warn_of_waiting_runs()

    def _wake(self) -> None:
        """Start a thread for the first batch, and one more for a full batch that the others leave."""
        self._changed.notify()
        is_behind = len(self._items) >= self._sender.batch_items or self._size >= self._sender.batch_bytes
        self._add_thread(self._sender.most_requests if is_behind else 1)

    def _add_thread(self, most: int) -> None:
        is_needed = len(self._in_flight) == self._threads < (1 if self._setbacks else most)
        if is_needed and start_thread(self._work, "runtree-export-send"):
            self._threads += 1

    def _work(self) -> None:
        connection: Connection | None = None
        while batch := self._next_batch():
            try:
                connection = connection or self._sender.connect()
                setback = deliver(
                    batch.items, self._sender, connection, self._counters, partial(self._settle, batch)
                )
            except Exception as error:
                contain(error, f"runs could not be sent to {self._sender.hints.target}")
                setback = Setback(0, type(error).__name__)
            self._finish(batch, setback)
        if connection is not None:
            connection.close()

    def _next_batch(self) -> _Batch | None:
        with self._changed:
            idle_until = time.monotonic() + IDLE_SECONDS
            while not self._is_closed and not (self._setbacks and self._threads > 1):
                now = time.monotonic()
                if now >= self.resume_at and (batch := self._claim() or self._take()):
                    self._in_flight.add(batch)
                    self.stalled_since = self.stalled_since or now
                    if batch.file is not None:
                        self._add_thread(self._sender.most_requests)
                    elif self._items:
                        self._wake()
                    return batch
                if now >= max(idle_until, self.resume_at):
                    break
                self._changed.wait((self.resume_at if now < self.resume_at else idle_until) - now)
            self._threads -= 1
            return None

    def _claim(self) -> _Batch | None:
        claimed = self._spool.claim_next(skip={batch.file for batch in self._in_flight})
        return claimed and _Batch(claimed[1], claimed[0])

    def _take(self) -> _Batch | None:
        items: list[Item] = []
        size, sender = 0, self._sender
        while self._items and len(items) < sender.batch_items:
            size += len(self._items[0].data)
            if items and size > sender.batch_bytes:
                break
            items.append(self._items.popleft())
        self._size -= _size_of(items)
        return _Batch(items) if items else None

    def _put_back(self, items: list[Item]) -> None:
        self._items.extendleft(reversed(items))
        self._size += _size_of(items)

    def _settle(self, batch: _Batch, count: int) -> None:
        with self._changed:
            batch.items, batch.is_as_filed = batch.items[count:], False
            if self._setbacks:
                self._counters.sum_up()  # a server may never flush, and may end by being killed
            self._setbacks, self._cause, self._is_refused, self._has_just_delivered = 0, "", False, True
            self.stalled_since = time.monotonic() if batch.items or len(self._in_flight) > 1 else None
            if batch.file is not None:
                (self._spool.renew if batch.items else self._spool.remove)(batch.file)

    def _finish(self, batch: _Batch, setback: Setback | None) -> None:
        with self._changed:
            self._in_flight.remove(batch)
            if setback is None:
                return
            if setback.may_be_content and batch.file is not None:
                self._single_out(batch, setback.cause)
            self._has_just_delivered = False
            self._changed.notify_all()  # the one thread that stays may be an idle one
            now, self._cause, self._is_refused = time.monotonic(), setback.cause, not setback.cause
            backoff = min(_FIRST_BACKOFF_SECONDS * 2 ** min(self._setbacks, 10), _LONGEST_BACKOFF_SECONDS)
            self._setbacks += 1
            self._earliest_resume_at = max(self._earliest_resume_at, now + setback.seconds)
            self.resume_at = max(self._earliest_resume_at, now + backoff * _jitter.uniform(0.5, 1))
            if not self._file(batch):
                self._put_back(batch.items)
            self._spill(keep_bytes=MEMORY_BYTES)
            if backoff == _LONGEST_BACKOFF_SECONDS:
                self._warn_of_waiting_runs()

    def _single_out(self, batch: _Batch, cause: str) -> None:
        """Halve a batch that fails again, at no extra request. Only others' success condemns a lone run."""
        if middle := len(batch.items) // 2:
            with suppress(OSError):
                self._spool.write(batch.items[middle:])
                batch.items, batch.is_as_filed = batch.items[:middle], False
        elif batch.file and batch.items and self._has_just_delivered:
            batch.items[0].strikes += 1
            batch.is_as_filed = False
            if batch.items[0].strikes >= MOST_STRIKES:
                drop(batch.items, self._counters, "it keeps failing on them, and takes others", f": {cause}")
                self._spool.remove(batch.file)
                batch.items = []

    def _file(self, batch: _Batch) -> bool:
        """Leave what remains of the batch in the spool, for any process to claim."""
        earlier = batch.file
        if batch.items and (earlier is None or not batch.is_as_filed):
            try:
                batch.file, batch.is_as_filed = self._spool.write(batch.items), True
            except OSError as error:
                self._spool_error = str(error)
            else:
                if earlier is None:
                    self._counters.add("spooled", runs_in(batch.items))
                else:
                    self._spool.remove(earlier)
        if batch.file is not None:
            self._spool.release(batch.file)
        return batch.file is not None or not batch.items

    def _spill(self, *, keep_bytes: int) -> None:
        """Move what is in memory to disk. If that fails, up to `keep_bytes` stay, and the oldest go."""
        while batch := self._take():
            if not self._file(batch):
                if self._size + _size_of(batch.items) <= keep_bytes:
                    self._put_back(batch.items)
                    return
                self._drop_unspooled(batch.items)

    def _drop_unspooled(self, items: list[Item]) -> None:
        detail = f" ({self._spool_error}); set RUNTREE_SPOOL to a folder that can be written"
        drop(items, self._counters, "they could not be sent, nor kept on disk", detail)

    def _warn_of_waiting_runs(self) -> None:
        runs = sum(entry.runs for entry in self._spool.waiting() if not entry.suffix)
        if runs and not self._is_refused:
            hints, cause = self._sender.hints, f": {self._cause}" if self._cause else ""
            message = (
                f"{counted(runs, 'run')} did not reach {hints.target} yet{cause}. They wait in "
                f"{self._spool.folder}, for this process or the next with the same settings"
            )
            self._counters.warn_once("waiting", message)


def _size_of(items: list[Item]) -> int:
    return sum([len(item.data) for item in items]) + len(items) * _ITEM_BYTES
