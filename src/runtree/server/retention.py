"""Prunes a store regularly."""

import logging
import threading
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from runtree.model.options import shown
from runtree.store import quantities
from runtree.store.engine import Engine

_SHORTEST_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 60.0
_WHOLE_DAYS_FROM = timedelta(days=7)

_log = logging.getLogger("runtree.server")


class Retention(NamedTuple):
    age: timedelta | None
    most_bytes: int | None
    keep_failed: bool

    def cutoff(self, now: datetime, *, is_cluster: bool) -> datetime | None:
        """A cluster drops a whole day's index for far less than it deletes that day's traces one by one."""
        if self.age is None:
            return None
        exact = now.astimezone(UTC) - self.age
        is_daily = is_cluster and self.age >= _WHOLE_DAYS_FROM
        return exact.replace(hour=0, minute=0, second=0, microsecond=0) if is_daily else exact


def read_retention(text: str, keep_failed: bool) -> Retention:
    """An age, a size, or both with a comma between. A size ends in B, so `30m` is half an hour."""
    parts = [part.strip().lower() for part in str(text).split(",")]
    sizes = [quantities.size("retention", part) for part in parts if part.endswith("b")]
    ages = [quantities.duration("retention", part) for part in parts if not part.endswith("b")]
    if sizes[1:] or ages[1:] or not all([*sizes, *ages]):
        raise ValueError(
            f"retention={shown(text)} is not allowed; give an age or a size above 0, or both, as in 30d,10GB"
        )
    return Retention(ages[0] if ages else None, sizes[0] if sizes else None, keep_failed)


class Pruner:
    """On a thread of its own, since a mounted app gets no lifespan in which to start a task."""

    def __init__(self, store: Engine, retention: Retention) -> None:
        self._store = store
        self._retention = retention
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._prune_regularly, name="runtree-retention", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _prune_regularly(self) -> None:
        age, most_bytes, keep_failed = self._retention
        pause = age.total_seconds() / 10 if age else _LONGEST_PAUSE_SECONDS
        while not self._stopping.is_set():
            try:
                before = self._retention.cutoff(datetime.now(UTC), is_cluster=self._store.is_cluster)
                self._store.prune(
                    before=before, most_bytes=most_bytes, keep_failed=keep_failed, progress=self._go_on
                )
            except InterruptedError:
                return
            except Exception as error:
                _log.error("Old traces could not be deleted this time: %s", error)
            self._stopping.wait(min(max(pause, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS))

    def _go_on(self, done: int) -> None:
        if self._stopping.is_set():
            raise InterruptedError
