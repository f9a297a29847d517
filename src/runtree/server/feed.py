"""One poll of the store's changes, shared by all who watch it."""

import asyncio
import contextvars
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from runtree.store.engine import Engine
from runtree.store.errors import StoreBusyError
from runtree.store.results import Changes, Located, Trace

POLL_SECONDS = 0.03
_CLUSTER_POLL_SECONDS = 0.1
_MOST_UNSENT = 20_000

_log = logging.getLogger("runtree.server")


class Watcher:
    """What one viewer has yet to be sent. A trace that changes again replaces itself."""

    def __init__(self, project: str | None, trace_id: str | None) -> None:
        self.trace_id = trace_id
        self.texts: dict[str, str] | None = None  # of that trace, at the latest poll that changed it
        self.is_dropped = False
        self.woken = asyncio.Event()
        self.cursor = ""
        self._project = project
        self._traces: dict[str, Trace] = {}
        self._deleted: dict[Located, None] = {}
        self._speaking: dict[Located, None] = {}

    def add(self, changes: Changes, texts: dict[str, str] | None) -> None:
        is_first, self.cursor = not self.cursor, changes.cursor
        self._traces |= {trace.trace_id: trace for trace in changes.traces if self._sees(trace)}
        self._speaking |= dict.fromkeys(filter(self._sees, changes.speaking))
        for gone in filter(self._sees, changes.deleted):
            self._traces.pop(gone.trace_id, None)
            self._deleted[gone] = None
        if texts is not None:
            self.texts = texts
        unsent = len(self._traces) + len(self._deleted) + len(self._speaking)
        if unsent > _MOST_UNSENT:
            self.drop()
        elif unsent or is_first or texts is not None:
            self.woken.set()

    def take(self) -> Changes:
        changes = Changes(self.cursor, list(self._traces.values()), list(self._deleted), list(self._speaking))
        self._traces, self._deleted, self._speaking = {}, {}, {}
        self.woken.clear()
        return changes

    def drop(self) -> None:
        """Its stream ends, and it may come back with the last cursor that it got."""
        self.take()
        self.is_dropped = True
        self.woken.set()

    def _sees(self, item: Trace | Located) -> bool:
        return self._project in (None, item.project)


class Feed:
    """It polls only while someone watches."""

    def __init__(self, store: Engine, read: Callable[[Callable[[], Any]], Awaitable[Any]]) -> None:
        self._store = store
        self._read = read
        self._watchers: set[Watcher] = set()
        self._polling: asyncio.Task[None] | None = None

    def watcher_count(self) -> int:
        return len(self._watchers)

    @contextmanager
    def watching(self, project: str | None, trace_id: str | None) -> Iterator[Watcher]:
        watcher = Watcher(project, trace_id)
        self._watchers.add(watcher)
        if self._polling is None:
            self._polling = asyncio.create_task(self._poll(), context=contextvars.Context())
        try:
            yield watcher
        finally:
            self._watchers.remove(watcher)
            if not self._watchers:
                self._polling.cancel()
                self._polling = None

    async def _poll(self) -> None:
        cursor = None
        while True:
            watchers = [watcher for watcher in self._watchers if not watcher.is_dropped]
            watched = {watcher.trace_id for watcher in watchers if watcher.trace_id}
            unread = {watcher.trace_id for watcher in watchers if watcher.trace_id and watcher.texts is None}
            try:
                changes, texts = await self._read(partial(self._look, cursor, watched, unread))
            except StoreBusyError:
                pass
            except Exception as error:
                _log.error("The live feed cannot read the store: %s", error)
                cursor = None
                for watcher in self._watchers:
                    watcher.drop()
            else:
                cursor = changes.cursor
                for watcher in watchers:
                    watcher.add(changes, texts.get(watcher.trace_id))
            await asyncio.sleep(_CLUSTER_POLL_SECONDS if self._store.is_cluster else POLL_SECONDS)

    def _look(
        self, cursor: str | None, watched: set[str], unread: set[str]
    ) -> tuple[Changes, dict[str, dict[str, str]]]:
        changes = self._store.changes(cursor)
        speaking = watched.intersection(run.trace_id for run in changes.speaking)
        return changes, {trace_id: self._store.texts(trace_id) for trace_id in speaking | unread}
