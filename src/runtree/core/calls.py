"""Runs a function or a coroutine inside a span."""

from collections.abc import Awaitable, Callable
from typing import Any

from runtree.core.context import current
from runtree.core.span import Span


def call_in[R](
    span: Span,
    function: Callable[..., R],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    ends_unless: tuple[type, ...] = (),
) -> R:
    """The span stays open after a result whose type is in `ends_unless`."""
    if span.gates:
        span.pace()
    try:
        span.start()
        token = current.set(span)
        try:
            result = function(*args, **kwargs)
        finally:
            current.reset(token)
        if not ends_unless or type(result) not in ends_unless:
            span.end(result)
    except BaseException as error:
        abort(span, error)
        raise
    return result


async def await_in[R](span: Span, make: Callable[[], Awaitable[R]]) -> R:
    if span.gates and not span.started:
        await span.apace()
    may_wait = True
    try:
        if not span.started:
            span.start()
        token = current.set(span)
        try:
            result = await make()
        finally:
            try:
                current.reset(token)
            except ValueError:
                pass  # the garbage collector closed it, in some other context
        span.end(result)
        return result
    except BaseException as error:
        may_wait = not isinstance(error, GeneratorExit | KeyboardInterrupt | SystemExit)
        abort(span, error)
        raise
    finally:
        if may_wait and span.awaits_hooks:
            await span.settle()


def abort(span: Span, error: BaseException) -> None:
    """End a span with whatever left its driver. Ctrl-C can land in the driver's own lines."""
    if current.get() is span:
        span.lapsed = True
    span.fail(error)
