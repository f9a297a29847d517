"""Wraps generators so that a run is current only while their own code executes.

No `ContextVar` token is held across a `yield`, so any task or thread may resume or close them.
"""

import sys
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import suppress
from typing import Any

from runtree.core.calls import abort
from runtree.core.context import Frame, current
from runtree.core.span import NO_RESULT, Span


def drive[Y, S, R](generator: Generator[Y, S, R], frame: Frame) -> Generator[Y, S, R]:
    """Run `generator` under `frame`. If that is a span, it starts at the first resumption."""
    wrapper: Any = _drive(generator, frame)
    wrapper.__name__, wrapper.__qualname__ = generator.__name__, generator.__qualname__  # type: ignore[attr-defined]
    return wrapper  # type: ignore[no-any-return]


def adrive[Y, S](generator: AsyncGenerator[Y, S], frame: Frame) -> AsyncGenerator[Y, S]:
    wrapper: Any = _adrive(generator, frame)
    wrapper.__name__, wrapper.__qualname__ = generator.__name__, generator.__qualname__  # type: ignore[attr-defined]
    return wrapper  # type: ignore[no-any-return]


def owned[G: AsyncGenerator[Any, Any]](generator: G) -> G:
    """Hide a new async generator from the event loop, for a caller that will close it.

    Otherwise the loop's hooks close it and its wrapper in either order.
    """
    if generator.ag_state != "AGEN_CREATED":  # type: ignore[attr-defined]
        return generator
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=_ignore)
    try:
        with suppress(TypeError):  # the attempt fixes its hooks, and is refused before any of its code runs
            generator.asend(generator).send(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
    return generator


def _drive(generator: Generator[Any, Any, Any], frame: Frame | None) -> Generator[Any, Any, Any]:
    span = frame if isinstance(frame, Span) else None
    record, gates = (_ignore, ()) if span is None else (span.on_yield, span.gates)
    send: Callable[[Any], Any] = generator.send
    resume, value, stopped_by = send, None, None
    try:
        if span is not None:
            span.yields = True
            if not span.started:
                span.pace()
                span.start()
        while True:
            token = current.set(frame)
            try:
                chunk = resume(value)
            except StopIteration as stop:
                _end(span, stop.value, stopped_by)
                return stop.value
            finally:
                frame, value = current.get(), None  # a block may still be open inside the generator
                current.reset(token)
            try:
                record(chunk)
                for gate in gates:
                    if gate.blocked:
                        gate.wait()
                value = yield chunk
                resume, stopped_by = send, None
            except BaseException as error:
                resume, value, stopped_by = generator.throw, error, type(error)
    except BaseException as error:
        if span is not None:
            abort(span, error)
        raise


async def _adrive(generator: AsyncGenerator[Any, Any], frame: Frame | None) -> AsyncGenerator[Any, Any]:
    span = frame if isinstance(frame, Span) else None
    record, gates = (_ignore, ()) if span is None else (span.on_yield, span.gates)
    send: Callable[[Any], Any] = owned(generator).asend
    resume, value, stopped_by = send, None, None
    may_wait = True
    try:
        if span is not None:
            span.yields = True
            if not span.started:
                await span.apace()
                span.start()
        while True:
            token = current.set(frame)
            try:
                chunk = await resume(value)
            except StopAsyncIteration:
                _end(span, None, stopped_by)
                return
            finally:
                frame, value = current.get(), None
                try:
                    current.reset(token)
                except ValueError:
                    pass  # the garbage collector closed it, in some other context
            try:
                record(chunk)
                for gate in gates:
                    if gate.blocked:
                        await gate.await_room()
                value = yield chunk
                resume, stopped_by = send, None
            except BaseException as error:
                resume, value, stopped_by = generator.athrow, error, type(error)
    except BaseException as error:
        # With nothing thrown in, a GeneratorExit means that the task itself is being destroyed.
        is_destroyed = isinstance(error, GeneratorExit) and stopped_by is None
        may_wait = not (is_destroyed or isinstance(error, KeyboardInterrupt | SystemExit))
        if span is not None:
            abort(span, error)
        raise
    finally:
        if span is not None and may_wait and span.awaits_hooks:
            await span.settle()


def _end(span: Span | None, result: object, stopped_by: type[BaseException] | None) -> None:
    """A generator that returns when it is closed or cancelled was still stopped early."""
    if span is None:
        return
    if stopped_by is None or issubclass(stopped_by, Exception):
        span.end(result)
    else:
        span.end(NO_RESULT, "cancelled")


def _ignore(chunk: object) -> None:
    pass
