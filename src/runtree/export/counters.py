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
    """Each kind of trouble gets a warning the first time. Later drops are summed up by `sum_up`."""

    def __init__(self, target: str) -> None:
        self._target = target
        self._totals: Counter[str] = Counter()
        self._warned: set[object] = set()
        self._dropped: Counter[str] = Counter()
        self._unreported: Counter[str] = Counter()
        self._dropped_at_report = 0
        self._lock = threading.RLock()

    def counts(self) -> Counts:
        return Counts(self._totals["sent"], self._totals["spooled"], self._dropped["run"])

    def add(self, outcome: str, runs: int) -> None:
        with self._lock:
            self._totals[outcome] += runs

    def drop(self, runs: int, reason: str, detail: str = "", *, what: str = "run") -> None:
        if not runs:
            return
        with self._lock:
            self._dropped[what] += runs
            if (what, reason) in self._warned:
                self._unreported[what] += runs
                return
            self._warned.add((what, reason))
        untraced_context().run(warn, f"dropped {counted(runs, what)} for {self._target}: {reason}{detail}")

    def warn_once(self, kind: object, message: str) -> None:
        with self._lock:
            if kind in self._warned:
                return
            self._warned.add(kind)
        untraced_context().run(warn, message)

    def sum_up(self) -> None:
        """Log the drops that no warning has counted."""
        with self._lock:
            unreported, self._unreported = self._unreported, Counter()
        for what, runs in unreported.items():
            more, total = counted(runs, f"more {what}"), self._dropped[what]
            untraced_context().run(warn, f"dropped {more} for {self._target} ({total:,} in all)")

    def report(self) -> bool:
        """Sum up, and say whether any drop came since the last report."""
        with self._lock:
            earlier = self._dropped_at_report
            total = self._dropped_at_report = self._dropped.total()
        self.sum_up()
        return total > earlier
