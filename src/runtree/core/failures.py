"""Reports a handler that raises, and hook calls that had to be dropped."""

import threading
import weakref
from collections import Counter

from runtree.core.context import untraced_context
from runtree.model.faults import warn
from runtree.model.forks import after_fork
from runtree.model.wording import counted

_failed: weakref.WeakValueDictionary[int, object] = weakref.WeakValueDictionary()
_dropped: Counter[str] = Counter()
_unreported: Counter[str] = Counter()
_lock = threading.RLock()


def report_failure(handler: object, error: BaseException) -> None:
    if id(handler) not in _failed:
        _failed[id(handler)] = handler
        _warn(f"the handler {type(handler).__name__} raised. Its later failures are not logged.", error)


def count_dropped(handler: object, calls: int) -> None:
    """Warn at the first drop, and give the full count at the next flush or at exit."""
    name = type(handler).__name__
    with _lock:
        is_first = name not in _dropped
        _dropped[name] += calls
        _unreported[name] += calls
    if is_first:
        _warn(f"the handler {name} is not keeping up, or its loop has stopped, so calls to it are dropped.")


def report_dropped() -> bool:
    """Log the drops since the last report, and say whether there were any."""
    global _unreported
    with _lock:
        counts, _unreported = _unreported, Counter()
    for name, calls in counts.items():
        _warn(f"dropped {counted(calls, 'call')} to the handler {name} ({_dropped[name]:,} in all).")
    return bool(counts)


def report_unfinished(handler: object, calls: int) -> None:
    _warn(
        f"the handler {type(handler).__name__} has not finished {counted(calls, 'call')} in this "
        "worker. They are lost if it is terminated; call the pool's close() and join() to wait for them."
    )


def _warn(message: str, error: BaseException | None = None) -> None:
    """Outside the trace, so that a log handler which is itself traced cannot loop."""
    untraced_context().run(warn, message, error)


@after_fork
def _forget_parents_drops() -> None:
    global _lock
    _lock = threading.RLock()
    _dropped.clear()
    _unreported.clear()
