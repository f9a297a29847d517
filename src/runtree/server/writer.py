"""Writes off the event loop. Requests that arrive during a commit share the next one."""

import asyncio
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from runtree.model.entries import Entry
from runtree.server import limits
from runtree.store.base import Store
from runtree.store.errors import StoreError
from runtree.store.results import Refusal

_MOST_SHARED_ENTRIES = 2_000


class _Batch(NamedTuple):
    entries: Sequence[Entry]
    project: str | None
    arrived: float
    outcome: Future[list[Refusal]]


class Writer:
    def __init__(self, store: Store, *, threads: int = 1) -> None:
        self._store = store
        self._pool = ThreadPoolExecutor(threads, "runtree-write")
        self._waiting: list[_Batch] = []
        self._lock = threading.Condition()

    def waiting_entries(self) -> int:
        with self._lock:
            return sum(len(batch.entries) for batch in self._waiting)

    def wait_for_room(self, since: float) -> None:
        """Holds decoding back while a whole commit is queued, so that a refused request has cost little."""
        with self._lock:
            self._lock.wait_for(
                lambda: self.waiting_entries() < _MOST_SHARED_ENTRIES,
                since + limits.WAIT_SECONDS - time.monotonic(),
            )
        limits.check_wait(since)

    async def write(self, entries: Sequence[Entry], project: str | None) -> list[Refusal]:
        """Returns after the commit."""
        batch = _Batch(entries, project, time.monotonic(), Future())
        batch.outcome.set_running_or_notify_cancel()  # it is written even if its request is cancelled
        with self._lock:
            if self._waiting:
                limits.check_wait(self._waiting[0].arrived)
            self._waiting.append(batch)
        self._pool.submit(self._commit_waiting)
        return await asyncio.wrap_future(batch.outcome)

    def close(self) -> None:
        self._pool.shutdown()

    def _commit_waiting(self) -> None:
        shared: list[_Batch] = []
        others: list[_Batch] = []
        room = _MOST_SHARED_ENTRIES
        with self._lock:
            for batch in self._waiting:
                if not shared or (batch.project == shared[0].project and len(batch.entries) <= room):
                    shared.append(batch)
                    room -= len(batch.entries)
                else:
                    others.append(batch)
            self._waiting = others
            self._lock.notify_all()
        if shared:
            self._commit(shared)

    def _commit(self, batches: list[_Batch]) -> None:
        try:
            entries = [entry for batch in batches for entry in batch.entries]
            refusals = self._store.write(entries, project=batches[0].project)
        except Exception as error:
            for batch in batches:
                if len(batches) == 1 or isinstance(error, StoreError):
                    batch.outcome.set_exception(error)
                else:  # one request's data may be the cause, and must not fail the others
                    self._commit([batch])
            return
        start = 0
        for batch in batches:
            end = start + len(batch.entries)
            own = [Refusal(each.index - start, each.reason) for each in refusals if start <= each.index < end]
            batch.outcome.set_result(own)
            start = end
