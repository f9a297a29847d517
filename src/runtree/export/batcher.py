"""Takes runs from the program's threads at the least cost, and masks and encodes them on its own."""

import threading
import time
from bisect import bisect_left
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import accumulate, islice
from operator import itemgetter
from typing import Literal

from runtree.core import flushing
from runtree.export.counters import Counters
from runtree.export.outbox import Outbox
from runtree.export.spool import Item
from runtree.export.threads import IDLE_SECONDS, start_thread
from runtree.model.faults import contain
from runtree.model.limits import MIB
from runtree.model.redaction import NO_REDACTOR, scan_together
from runtree.model.run import Record, Run, RunFields
from runtree.model.snapshot import Snapshot
from runtree.model.state import Payload, RunState

type Phase = Literal["whole", "start", "end", "end_with_inputs"]
type Encoder = Callable[[RunFields, Phase], bytes]
type _Job = tuple[Encoder, RunState, Phase, int] | tuple[None, bytes, Phase, int]

LINGER_SECONDS = 0.25
QUEUE_BYTES = 12 * MIB
STALL_SECONDS = 2.0

_EAGER_BYTES = 2 * MIB
_RUN_BYTES = 2048  # a queued record, without its values


class Batcher:
    """A producer waits only for encoding, while the queue is full, and never for the network."""

    def __init__(self, outbox: Outbox, counters: Counters) -> None:
        self.added = self.passed_on = 0
        self.busy_at = 0.0  # when its thread last got on
        self._outbox, self._counters = outbox, counters
        self._jobs: deque[_Job] = deque()
        self._unannounced: dict[Run, Encoder] = {}
        self._announced: dict[Run, Payload | None] = {}  # with the inputs that were sent
        self._size = 0
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._thread: threading.Thread | None = None
        self._hurried = threading.Event()
        self._is_stalled = False

    def announce_later(self, run: Run, encode: Encoder) -> None:
        """Most runs end before the next batch, and are then sent once."""
        with self._lock:
            self._unannounced[run] = encode
            if self._thread is None:
                self._start()

    def add_run(self, run: Run, encode: Encoder) -> None:
        state = run._state.copy()
        with self._lock:
            phase: Phase = "whole"
            if run in self._announced:
                phase = "end" if self._announced.pop(run) is state.inputs else "end_with_inputs"
            elif self._unannounced:
                self._unannounced.pop(run, None)
            self._add((encode, state, phase, state.size() + _RUN_BYTES))

    def add_item(self, item: bytes, *, is_counted: bool = True) -> None:
        """Queue something that is no run, behind the runs so far."""
        with self._lock:
            self._announce()
            self._add((None, item, "whole" if is_counted else "start", len(item)))

    def hurry(self) -> int:
        """Pass on all that is queued or open, now. Returns what `passed_on` will then have reached."""
        with self._lock:
            self._announce()
            if self._jobs:
                self._start()
                self._hurried.set()
            return self.added

    def abandon(self) -> None:
        with self._lock:
            jobs, self._jobs = self._jobs, deque()
            self._size, self.passed_on = 0, self.added
        self._counters.drop(
            sum(job[2] != "start" for job in jobs), "the process ended before they were encoded"
        )

    def _add(self, job: _Job) -> None:
        if self._size > QUEUE_BYTES and not self._wait_for_room():
            self._counters.drop(int(job[2] != "start"), "encoding has stalled, perhaps in a redact function")
            return
        self._append(job)
        if self._thread is None:
            self._start()
        if self._size > _EAGER_BYTES and not self._hurried.is_set():
            self._hurried.set()

    def _append(self, job: _Job) -> None:
        self._jobs.append(job)
        self._size += job[3]
        self.added += 1

    def _wait_for_room(self) -> bool:
        if threading.current_thread().name.startswith("runtree-export"):
            return True  # the garbage collector ended a run here, and this thread would wait for itself
        while self._size > QUEUE_BYTES and not self._is_stalled:
            before = self.passed_on
            self._is_stalled = not self._changed.wait(STALL_SECONDS) and self.passed_on == before
        return not self._is_stalled

    def _announce(self) -> None:
        unannounced, self._unannounced = self._unannounced, {}
        for run, encode in unannounced.items():
            state = run._state.copy()
            self._announced[run] = state.inputs
            # Open runs hold their inputs anyway, but these also set how much is encoded at a time.
            self._append((encode, state, "start", state.size() + _RUN_BYTES))

    def _start(self) -> None:
        if self._thread is None:
            flushing.finish_at_exit()
            self._thread = start_thread(self._work, "runtree-export-encode")

    def _work(self) -> None:
        self.busy_at = time.monotonic()
        while True:
            self._hurried.wait(LINGER_SECONDS)
            with self._lock:
                self._hurried.clear()
                self._announce()
                if not self._jobs and time.monotonic() - self.busy_at > IDLE_SECONDS:
                    self._thread = None
                    return
                goal = self.added
            while self.passed_on < goal:
                self._pass_on_some()
                self.busy_at = time.monotonic()

    def _pass_on_some(self) -> None:
        """Jobs stay queued until their items are in the outbox, so that each is always in one of the two."""
        with self._lock:
            queue = self._jobs
            jobs = list(islice(queue, _EAGER_BYTES // _RUN_BYTES))
        sizes = list(accumulate(map(itemgetter(3), jobs), initial=0))
        del jobs[bisect_left(sizes, _EAGER_BYTES) :]
        with suppress(Exception):  # encoding meets it again, and counts the run
            scan_together(_payloads(jobs))
        self._outbox.put([item for job in jobs if (item := self._encode(job))])
        with self._lock:
            if queue is self._jobs:
                for _ in jobs:
                    queue.popleft()
                self._size -= sizes[len(jobs)]
                self.passed_on += len(jobs)
            self._is_stalled = False
            self._changed.notify_all()

    def _encode(self, job: _Job) -> Item | None:
        runs = int(job[2] != "start")
        if job[0] is None:
            return Item(job[1], runs)
        try:
            data = job[0](Record(job[1]), job[2])
        except Exception as error:
            contain(error, "a run could not be encoded")
            self._counters.drop(runs, "they could not be encoded")
            return None
        return Item(data, runs, is_start=not runs)


def _payloads(jobs: list[_Job]) -> list[Snapshot]:
    states = [job[1] for job in jobs if job[0] is not None and job[1].redactor is not NO_REDACTOR]
    return [payload.snapshot for state in states for payload in (state.inputs, state.outputs) if payload]
