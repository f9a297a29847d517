"""One destination's queue, from the batcher through the outbox, and waiting for it to empty."""

import threading
import weakref
from pathlib import Path

from runtree.export.batcher import Batcher
from runtree.export.counters import Counters, Counts
from runtree.export.outbox import Outbox
from runtree.export.sender import Sender
from runtree.export.spool import Spool, folder_from_environment
from runtree.model.forks import after_fork

# Exporters and running threads keep a delivery alive.
_deliveries: weakref.WeakValueDictionary[tuple[object, ...], Delivery] = weakref.WeakValueDictionary()
_lock = threading.RLock()


class Delivery:
    def __init__(self, sender: Sender, folder: Path) -> None:
        self._sender, self._folder = sender, folder
        self.reset()

    def reset(self) -> None:
        """A forked child starts empty: what was queued is its parent's to send."""
        self.counters = Counters(self._sender.hints.target)
        spool = Spool(self._folder, self._sender.identity, self.counters)
        self.outbox = Outbox(self._sender, spool, self.counters)
        self.outbox.owner = self
        self.batcher = Batcher(self.outbox, self.counters)

    def counts(self) -> Counts:
        return self.counters.counts()


class Goal:
    """The delivery of all that was queued, open or spooled when it was set.

    Without `covers_others`, files that another process has claimed are left to it.
    """

    def __init__(self, delivery: Delivery, *, covers_others: bool = True) -> None:
        self.delivery = delivery
        self._covers_others = covers_others
        self._jobs = delivery.batcher.hurry()
        self._stamp: int | None = None
        delivery.outbox.hurry()

    @property
    def is_encoded(self) -> bool:
        return self.delivery.batcher.passed_on >= self._jobs

    def is_reached(self) -> bool:
        if not self.is_encoded:
            return False
        self._stamp = self._stamp or self.delivery.outbox.stamp()
        return not self.delivery.outbox.holds_any_before(self._stamp, covers_others=self._covers_others)


def delivery_for(sender: Sender) -> Delivery:
    folder = folder_from_environment()
    with _lock:
        delivery = _deliveries.get(key := (folder, sender.login, *sender.identity))
        if delivery is None:
            delivery = _deliveries[key] = Delivery(sender, folder)
            delivery.outbox.hurry()  # with whatever an earlier process left
        return delivery


def all_deliveries() -> list[Delivery]:
    with _lock:
        return list(_deliveries.values())


@after_fork
def _reset_all() -> None:
    global _lock
    _lock = threading.RLock()
    for delivery in all_deliveries():
        delivery.reset()
