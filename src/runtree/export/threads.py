"""The threads of the delivery path. Each starts when there is work, and ends once there is none."""

import os
import re
import threading
import warnings
from collections.abc import Callable
from typing import cast

from runtree.core.context import untraced_context
from runtree.export import missed_signals
from runtree.model.faults import contain

IDLE_SECONDS = 5.0

_FORK_WARNING = re.compile(r"This process \(pid=\d+\) is multi-threaded")
_NO_FORK_WARNING = "ignore", _FORK_WARNING, DeprecationWarning, None, 0


def start_thread(work: Callable[[], None], name: str) -> threading.Thread | None:
    missed_signals.watch()
    thread = threading.Thread(target=work, name=name, daemon=True, context=untraced_context())
    try:
        thread.start()
    except RuntimeError as error:
        contain(error, "a thread could not be started, so runs wait for the next attempt")
        return None
    return thread


def _warn_only_of_others() -> None:
    """Python warns of a fork beside other threads. These are safe, and the program did not start them.

    The list is changed directly, since `filterwarnings` would make earlier warnings show again.
    """
    filters = cast(list[object], warnings.filters)
    if _NO_FORK_WARNING in filters:
        filters.remove(_NO_FORK_WARNING)
    others = [thread for thread in threading.enumerate() if thread.ident != threading.get_ident()]
    if (others or missed_signals.is_watching) and all(
        thread.name.startswith("runtree-export") for thread in others
    ):
        filters.insert(0, _NO_FORK_WARNING)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_warn_only_of_others)
