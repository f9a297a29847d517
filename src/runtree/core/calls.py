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
    span.start()
    token = current.set(span)
    try:
        result = function(*args, **kwargs)
    except BaseException as error:
        span.fail(error)
        raise
    finally:
        current.reset(token)
    if not ends_unless or type(result) not in ends_unless:
        span.end(result)
    return result


async def await_in[R](span: Span, make: Callable[[], Awaitable[R]]) -> R:
    if not span.started:
        if span.gates:
            await span.apace()
        span.start()
    token = current.set(span)
    may_wait = True
    try:
        result = await make()
    except BaseException as error:
        may_wait = not isinstance(error, GeneratorExit | KeyboardInterrupt | SystemExit)
        span.fail(error)
        raise
    else:
        span.end(result)
        return result
    finally:
        try:
            current.reset(token)
        except ValueError:
            pass  # the garbage collector closed it, in some other context
        if may_wait and span.awaits_hooks:
            await span.settle()
