"""Continues a plain function's run in the coroutine or generator that it returns."""

import weakref
from collections.abc import Callable
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

from runtree.core.calls import await_in, call_in
from runtree.core.generators import adrive, drive
from runtree.core.span import NO_RESULT, Span

_LAZY_RESULTS = (CoroutineType, GeneratorType, AsyncGeneratorType)


def call_and_follow(span: Span, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """The run has started, so it must end even if the result is closed or dropped before it starts."""
    result = call_in(span, function, args, kwargs, ends_unless=_LAZY_RESULTS)
    if type(result) not in _LAZY_RESULTS:
        return result
    if type(result) is CoroutineType:
        outer: Any = await_in(span, _Handover(result, span))
        outer.__name__, outer.__qualname__ = result.__name__, result.__qualname__
        return outer
    weakref.finalize(result, span.end, NO_RESULT, "cancelled").atexit = False
    return drive(result, span) if type(result) is GeneratorType else adrive(result, span)


class _Handover:
    """Closes a coroutine that nobody came for, so that Python warns of the outer one alone."""

    def __init__(self, coroutine: CoroutineType[Any, Any, Any], span: Span) -> None:
        self._coroutine = coroutine
        self._span = span
        self._is_taken = False

    def __call__(self) -> CoroutineType[Any, Any, Any]:
        self._is_taken = True
        return self._coroutine

    def __del__(self) -> None:
        if not self._is_taken:
            self._coroutine.close()
            self._span.end(status="cancelled")
