"""Lets sync steps run in async chains, and async steps in sync ones."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

from runtree.chains.call import END
from runtree.core.loops import running_loop


def on_own_loop(chunks: AsyncGenerator[Any]) -> Generator[Any]:
    """Read an async generator from sync code."""
    runner, context = asyncio.Runner(loop_factory=asyncio.new_event_loop), copy_context()

    def run(awaitable: Awaitable[Any]) -> Any:
        return _outside_loop(lambda: runner.run(awaitable, context=context))

    try:
        while (chunk := run(anext(chunks, END))) is not END:
            yield chunk
    finally:
        try:
            run(chunks.aclose())
        finally:
            _outside_loop(runner.close)


async def on_own_thread(chunks: Generator[Any]) -> AsyncGenerator[Any]:
    """Read a generator that may block from async code. One thread does it all, so closing waits its turn."""
    loop, context, thread = asyncio.get_running_loop(), copy_context(), ThreadPoolExecutor(1)
    step = None
    try:
        while True:
            step = loop.run_in_executor(thread, context.run, lambda: next(chunks, END))
            if (chunk := await step) is END:
                return
            yield chunk
    finally:
        closed = loop.run_in_executor(thread, context.run, chunks.close)
        thread.shutdown(wait=False)
        if step is not None and not step.cancelled():
            await closed


def _outside_loop[R](function: Callable[[], R]) -> R:
    """A notebook's cell, for one, is sync code on a thread that already runs a loop."""
    if running_loop() is None:
        return function()
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function).result()
