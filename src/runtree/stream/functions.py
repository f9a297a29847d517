"""A function of any kind as the work of a stream."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, closing
from types import AsyncGeneratorType, GeneratorType
from typing import Any

from runtree.core.decorator import Traced, is_traced, kind_of
from runtree.core.runnables import Source
from runtree.core.span import NO_RESULT
from runtree.model import ids
from runtree.model.options import shown
from runtree.model.snapshot import NO_FIELDS
from runtree.stream.tap import Tap, output_of
from runtree.stream.work import in_thread


class _FunctionCall:
    def __init__(self, call: Callable[[], Any], tap: Tap[Any], *, is_async: bool) -> None:
        self._call = call
        self._tap = tap
        self._is_async = is_async

    def run(self) -> object:
        result = self._run_sync_part()
        return asyncio.run(self._finish(result)) if _is_pending(result) else result

    async def arun(self) -> object:
        return await self._finish(self._call() if self._is_async else await in_thread(self._run_sync_part))

    def _run_sync_part(self) -> object:
        result = self._call()
        if type(result) is not GeneratorType:
            return result
        with closing(result):
            only = next(result, None)
            for _ in result:
                only = NO_RESULT
        return self._joined(only)

    async def _finish(self, result: Any) -> object:
        if type(result) is not AsyncGeneratorType:
            return await result if _is_pending(result) else result
        chunks: AsyncGenerator[Any] = result
        async with aclosing(chunks):
            only = await anext(chunks, None)
            async for _ in chunks:
                only = NO_RESULT
        return self._joined(only)

    def _joined(self, only: object) -> object:
        """A generator's result: its only chunk as it is, or else the run's joined output."""
        root = self._tap.root
        return output_of(root) if root is not None and (only is NO_RESULT or only is None) else only


def function_source(
    function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], run_id: str | None, tap: Tap[Any]
) -> Source:
    if not callable(function):
        called = _is_pending(function) or type(function) is GeneratorType
        remedy = (
            "pass the function and its arguments, uncalled"
            if called
            else "pass a function, chain or runnable"
        )
        raise TypeError(f"cannot stream {shown(function)}; {remedy}")
    is_async = kind_of(function) in (inspect.CO_COROUTINE, inspect.CO_ASYNC_GENERATOR)
    if not is_traced(function):
        function = Traced(function, None, "chain", (), NO_FIELDS, ()).wrapper(follows=True)
    call = _FunctionCall(lambda: function(*args, **kwargs), tap, is_async=is_async)
    return Source(call.run, call.arun, NO_RESULT, run_id or ids.new_id(ids.now_us()), lambda: is_async)


def _is_pending(result: object) -> bool:
    return inspect.iscoroutine(result) or inspect.isasyncgen(result)
