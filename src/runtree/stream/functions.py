"""A function of any kind as the work of a stream."""

import asyncio
import functools
import inspect
from collections.abc import AsyncGenerator
from contextlib import aclosing, closing
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

from runtree.core.decorator import Traced, is_traced, kind_of, name_of, untraced
from runtree.core.runnables import Source
from runtree.core.span import NO_RESULT
from runtree.model import ids
from runtree.model.options import shown
from runtree.model.snapshot import NO_FIELDS
from runtree.stream.cancellation import Cancellation
from runtree.stream.tap import Tap, output_of
from runtree.stream.threads import finished, start_thread
from runtree.stream.work import CLOSE_SECONDS

_PENDING = (CoroutineType, AsyncGeneratorType)


class FunctionCall:
    """Calls a function as the root. A coroutine or generator that it returns continues that run."""

    def __init__(
        self,
        function: Any,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        tap: Tap[Any],
        cancellation: Cancellation,
    ) -> None:
        if not callable(function):
            was_called = type(function) in (*_PENDING, GeneratorType)
            remedy = "the function and its arguments, uncalled" if was_called else "a function or a chain"
            raise TypeError(f"cannot stream {shown(function)}; pass {remedy}")
        self._tap = tap
        self._cancellation = cancellation
        self._is_async = kind_of(function) in (inspect.CO_COROUTINE, inspect.CO_ASYNC_GENERATOR)
        # What a plain function returned for a loop to run, and the traced wrapper around that.
        self._pending: list[Any] = []
        self._call = functools.partial(self._as_root(function), *args, **kwargs)

    def source(self, run_id: str | None) -> Source:
        run_id = run_id or ids.new_id(ids.now_us())
        return Source(self._run, self._arun, NO_RESULT, run_id, lambda: self._is_async)

    def _as_root(self, function: Any) -> Any:
        plain, traced = untraced(function)
        if is_traced(function) and (traced is None or kind_of(function)):
            return function
        pending = self._pending

        @functools.wraps(plain, updated=())
        def noting(*args: Any, **kwargs: Any) -> Any:
            result = plain(*args, **kwargs)
            if type(result) in _PENDING:
                pending.append(result)
            return result

        target = plain if kind_of(plain) else noting
        if traced is None:
            root = Traced(target, name_of(plain), "chain", (), NO_FIELDS, ())
        else:
            hide = tuple(name for name in traced.hide if name not in ("self", "cls"))  # a method is bound
            root = Traced(target, traced.name, traced.run_type, traced.tags, traced.metadata, hide)
        return root.wrapper(follows=True)

    def _run(self) -> object:
        try:
            result = self._run_sync_part()
            if type(result) not in _PENDING:
                return result
            return asyncio.run(self._cancellation.guard(lambda: self._finish(result), self._tap.buffer))
        finally:
            self._discard_pending()

    async def _arun(self) -> object:
        if self._is_async:
            return await self._finish(self._call())
        outcome = start_thread(self._run_sync_part)
        try:
            await finished(outcome)
        except asyncio.CancelledError:
            self._cancellation.acknowledge()
            self._tap.buffer.release()
            outcome.add_done_callback(lambda _: self._discard_pending())
            await finished(outcome, CLOSE_SECONDS)
            raise
        return await self._finish(outcome.result())

    def _run_sync_part(self) -> object:
        result = self._call()
        if type(result) in _PENDING:
            self._pending.append(result)
        if type(result) is not GeneratorType:
            return result
        with closing(result):
            only = next(result, None)
            for _ in result:
                only = NO_RESULT
        return self._joined(only)

    async def _finish(self, result: Any) -> object:
        if type(result) is not AsyncGeneratorType:
            is_due = self._is_async or type(result) is CoroutineType
            return await result if is_due else result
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

    def _discard_pending(self) -> None:
        """The stream may have been closed between the call and the start of what it returned."""
        for result in self._pending:
            if type(result) is CoroutineType:
                result.close()
        if self._pending and self._tap.root is not None:
            self._tap.root.end(status="cancelled")
