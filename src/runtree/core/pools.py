"""Carries the current frame, and no other context, to other threads.

`Thread` itself is left alone: a worker that one request started lazily would send every later
request's runs to the first.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from runtree.core import context
from runtree.core.callables import flagged, kind_of
from runtree.core.context import Frame, current
from runtree.core.generators import adrive, drive
from runtree.core.imports import when_imported
from runtree.model.options import shown


def bind[F: Callable[..., Any]](function: F) -> F:
    """Tie `function` to the current run, for a thread or a callback that would not inherit it."""
    if not callable(function):
        raise TypeError(f"bind needs a function, not {shown(function)}; pass it without calling it")
    frame = context.locate_for_thread()

    def bound(*args: Any, **kwargs: Any) -> Any:
        return call_under(frame, function, *args, **kwargs)

    async def bound_async(*args: Any, **kwargs: Any) -> Any:
        block = context.Block(frame, frame.scope)
        token = current.set(block)
        try:
            return await function(*args, **kwargs)
        finally:
            context.leave(block, token)

    def bound_generator(*args: Any, **kwargs: Any) -> Any:
        driver: Callable[..., Any] = drive if kind == inspect.CO_GENERATOR else adrive
        return driver(bound(*args, **kwargs), context.Block(frame, frame.scope))

    kind = kind_of(function)
    wrapper = (
        bound_async if kind == inspect.CO_COROUTINE else flagged(bound_generator, kind) if kind else bound
    )
    return functools.wraps(function)(wrapper)  # type: ignore[return-value]


def carry_context() -> None:
    when_imported("concurrent.futures.thread", _patch_executor)
    when_imported("multiprocessing.pool", lambda module: patch_pool(module.ThreadPool, _carried))


def call_under(frame: Frame, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    token = current.set(None if frame is context.TOP else frame)
    try:
        return function(*args, **kwargs)
    finally:
        current.reset(token)


def _carried(function: Callable[..., Any]) -> Callable[..., Any]:
    return functools.partial(call_under, context.locate_for_thread(), function)


def _patch_executor(module: Any) -> None:
    executor = module.ThreadPoolExecutor
    original, prepare_threads = executor.submit, executor.prepare_context.__func__

    @functools.wraps(original)
    def submit(self: Any, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
        # A subclass that prepares its workers differently, such as the interpreter pool, pickles the work.
        in_threads = getattr(self.prepare_context, "__func__", None) is prepare_threads
        return original(self, _carried(fn) if in_threads else fn, *args, **kwargs)

    executor.submit = submit


def patch_pool(pool: type, carried: Callable[[Callable[..., Any]], Callable[..., Any]]) -> None:
    """`ThreadPool` inherits these methods from `Pool`, so it must be patched first."""

    def carrying(original: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(original)
        def method(self: Any, func: Any, *args: Any, **kwargs: Any) -> Any:
            return original(self, carried(func), *args, **kwargs)

        return method

    for name in ("apply_async", "map", "map_async", "starmap", "starmap_async", "imap", "imap_unordered"):
        setattr(pool, name, carrying(getattr(pool, name)))
