"""Reports a handler that raises, and hook calls that had to be dropped."""

import weakref
from collections import Counter

from runtree.core.context import untraced_context
from runtree.model.faults import warn
from runtree.model.forks import after_fork

_failed: weakref.WeakValueDictionary[int, object] = weakref.WeakValueDictionary()
_dropped: Counter[str] = Counter()
_unreported: Counter[str] = Counter()
after_fork(_dropped.clear)
after_fork(_unreported.clear)


def report_failure(handler: object, error: BaseException) -> None:
    if id(handler) not in _failed:
        _failed[id(handler)] = handler
        message = f"the handler {type(handler).__name__} raised. Its later failures are not logged."
        untraced_context().run(warn, message, error)


def count_dropped(handler: object, calls: int = 1) -> None:
    """Warn at the first drop, and give the full count at the next flush or at exit."""
    name = type(handler).__name__
    if name not in _dropped:
        untraced_context().run(
            warn, f"the handler {name} is not keeping up, so calls to it are being dropped."
        )
    _dropped[name] += calls
    _unreported[name] += calls


def report_dropped() -> bool:
    """Log the drops since the last report, and say whether there were any."""
    counts = _unreported.copy()
    for name, calls in counts.items():
        untraced_context().run(
            warn, f"dropped {calls} calls to the handler {name} ({_dropped[name]} in all)."
        )
    _unreported.__isub__(counts)
    return bool(counts)
