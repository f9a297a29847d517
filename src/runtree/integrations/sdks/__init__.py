"""The model SDKs. This module imports none of them; the others load once the program has."""

import threading
from collections.abc import Callable
from functools import partial
from types import ModuleType

from runtree.core.imports import when_imported
from runtree.model.forks import after_fork
lazy from runtree.integrations.sdks import patches

# Each has a module of the same name in `runtree.model.providers`. With it goes the method of its
# client that first sees a request as plain data: until then, the messages may be an iterator.
_SDKS = {"openai": "request", "anthropic": "_request"}

_lock = threading.RLock()
_is_on = False
_undo: dict[str, Callable[[], None]] = {}


def instrument() -> None:
    """Trace the model calls of the `openai` and `anthropic` packages, and of clients already made.

    It imports neither, and works whether the program does so before or after. Calling it again
    changes nothing.
    """
    global _is_on
    _is_on = True
    for package in _SDKS:
        when_imported(f"{package}._base_client", partial(_patch, package))


def uninstrument() -> None:
    """Put back all that `instrument` replaced."""
    global _is_on
    with _lock:
        _is_on = False
        while _undo:
            _undo.popitem()[1]()


def _patch(package: str, base_client: ModuleType) -> None:
    with _lock:
        if _is_on and package not in _undo:
            _undo[package] = patches.apply(package, base_client, _SDKS[package])


@after_fork
def _replace_lock() -> None:
    global _lock
    _lock = threading.RLock()
