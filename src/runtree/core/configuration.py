"""What holds for the whole process: the environment's options, then those of `configure`."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from runtree.core import pools
from runtree.core.audience import audience_of
from runtree.core.callables import kind_of
from runtree.core.context import TOP, Options, process
from runtree.core.handlers import CallbackHandler, check_handlers
from runtree.core.rules import UserRule
from runtree.model.forks import after_fork
from runtree.model.options import check_rate, check_text, shown
from runtree.model.redaction import Rule

_environment = _configured = Options()
_temporary: dict[int, CallbackHandler] = {}
_lock = threading.RLock()

# Each runs once, with the first handler or redact function. Until then no other library is touched.
on_activation: list[Callable[[], None]] = [pools.carry_context]


def configure(
    *,
    handlers: Sequence[CallbackHandler] | None = None,
    redact: Callable[[str], str] | bool | None = None,
    project: str | None = None,
    sample_rate: float | None = None,
) -> None:
    """Set options for the whole process. Each one given replaces its value from an earlier call.

    Handlers that the environment or `runtree run` attached stay attached. `sample_rate` is the
    share of traces that exporters take; other handlers and streams hear them all.
    """
    changes: dict[str, Any] = {}
    if handlers is not None:
        changes["handlers"] = check_handlers(handlers)
    if redact is not None:
        changes["masking"], changes["rules"] = check_redact(redact)
    if project is not None:
        changes["project"] = check_text("project", project)
    if sample_rate is not None:
        changes["sample_rate"] = check_rate("sample_rate", sample_rate)
    change(**changes)


def change(**options: Any) -> None:
    global _configured
    with _lock:
        _configured = _configured._replace(**options)
        _publish()


def configured() -> Options:
    return _configured


def environment() -> Options:
    return _environment


def set_environment(options: Options) -> None:
    global _environment
    with _lock:
        _environment = options
        _publish()


@contextmanager
def attached(handler: CallbackHandler) -> Iterator[None]:
    """Attach a handler to the whole process for a while, whatever is configured meanwhile."""
    with _lock:
        _temporary[id(handler)] = handler
        _publish()
    try:
        yield
    finally:
        with _lock:
            del _temporary[id(handler)]
            _publish()


def activate() -> None:
    if on_activation:
        with _lock:
            while on_activation:
                on_activation[0]()
                del on_activation[0]


def check_redact(redact: object) -> tuple[bool | None, tuple[Rule, ...]]:
    """Whether to mask, and the user's rule, which is kept out of the trace that it masks."""
    if redact is None or isinstance(redact, bool):
        return redact, ()
    if not callable(redact) or kind_of(redact):
        raise TypeError(
            f"redact={shown(redact)} is not allowed; pass a plain function from text to text, or False"
        )
    return True, (UserRule(redact),)


def _publish() -> None:
    options = _environment.then(_configured).then(Options(tuple(_temporary.values())))
    if options.handlers or options.rules:  # a child process may have handlers, and need the rules
        activate()
    process.options, process.is_idle = options, not options.handlers
    if process.is_idle:
        audience_of(TOP.scope)  # no idle call gets this far, so the old handlers would stay in memory


@after_fork
def _replace_lock() -> None:
    global _lock
    _lock = threading.RLock()
