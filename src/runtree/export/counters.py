"""Counts what became of a destination's runs, and warns of those that were not delivered."""

import threading
from collections import Counter
from typing import NamedTuple

from runtree.core.context import untraced_context
from runtree.model.faults import warn
from runtree.model.wording import counted


class Counts(NamedTuple):
    """Finished runs and pieces of feedback. Those that were spooled count as `sent` too, once they are."""

    sent: int
    spooled: int
    dropped: int


class Counters:
    """Each kind of trouble gets a warning the first time. Later drops are summed up by `report`."""

    def __init__(self, target: str) -> None:
        self._target = target
        self._totals: Counter[str] = Counter()
        self._warned: set[object] = set()
        self._unreported = self._dropped_at_report = 0
        self._lock = threading.RLock()

    def counts(self) -> Counts:
        return Counts(*(self._totals[name] for name in Counts._fields))

    def add(self, outcome: str, runs: int) -> None:
        with self._lock:
            self._totals[outcome] += runs

    def drop(self, runs: int, reason: str, detail: str = "") -> None:
        if not runs:
            return
        with self._lock:
            self._totals["dropped"] += runs
            self._unreported += runs if reason in self._warned else 0
        self.warn_once(reason, f"dropped {counted(runs, 'run')} for {self._target}: {reason}{detail}")

    def warn_once(self, kind: object, message: str) -> None:
        with self._lock:
            if kind in self._warned:
                return
            self._warned.add(kind)
        untraced_context().run(warn, message)

    def report(self) -> bool:
        """Log the drops that no warning has counted, and say whether any came since the last report."""
        with self._lock:
            total, earlier = self._totals["dropped"], self._dropped_at_report
            unreported, self._unreported, self._dropped_at_report = self._unreported, 0, total
        if unreported:
            message = f"dropped {counted(unreported, 'more run')} for {self._target} ({total:,} in all)"
            untraced_context().run(warn, message)
        return total > earlier
