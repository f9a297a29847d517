"""Lets sync steps run in async chains, and async steps in sync ones.

A generator stays on one thread or task for its whole life: it may hold a timeout, a task group
or a database cursor across a `yield`.
"""

import asyncio
import queue
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from concurrent.futures import Future
from contextlib import aclosing, closing, suppress
from typing import Any

from runtree.chains.call import END
from runtree.core.generators import owned
from runtree.stream.threads import finished, start_thread

type Delivery = Callable[[Any, BaseException | None], object]
"""Takes a chunk, or `END` and the exception that ended the generator, if any."""


class _Pump:
    """Reads an async generator in one task, a chunk for each `ask`."""

    def __init__(self, chunks: AsyncGenerator[Any], deliver: Delivery) -> None:
        self._chunks = chunks
        self._deliver = deliver
        self._wanted = asyncio.Event()
        self.ask = self._wanted.set

    async def run(self) -> None:
        try:
            async with aclosing(owned(self._chunks)) as chunks:
                async for chunk in chunks:
                    self._wanted.clear()
                    self._deliver(chunk, None)
                    await self._wanted.wait()
        except GeneratorExit:
            raise
        except BaseException as error:
            self._deliver(END, error)
        else:
            self._deliver(END, None)


def on_own_loop(chunks: AsyncGenerator[Any]) -> Generator[Any]:
    """Read an async generator from sync code, whose thread may be running a loop, as a notebook's is."""
    arrivals: queue.SimpleQueue[tuple[Any, BaseException | None]] = queue.SimpleQueue()
    pump = _Pump(chunks, lambda *arrival: arrivals.put(arrival))
    begun: Future[Any] = Future()

    async def main() -> None:
        begun.set_result(asyncio.current_task())
        await pump.run()

    def run() -> None:
        try:
            asyncio.run(main())
        except BaseException as error:  # no loop could be made, for one
            arrivals.put((END, error))
            if not begun.done():
                begun.set_exception(error)

    outcome, chunk = start_thread(run), None
    try:
        while True:
            chunk, error = arrivals.get()
            if error is not None:
                raise error
            if chunk is END:
                return
            yield chunk
            begun.result().get_loop().call_soon_threadsafe(pump.ask)
    finally:
        if chunk is not END:
            task = begun.result()
            with suppress(RuntimeError):  # it has just ended
                task.get_loop().call_soon_threadsafe(task.cancel)
        if not sys.is_finalizing():  # by then, the thread never runs again
            outcome.result()


def await_on_own_loop(awaitable: Awaitable[Any]) -> Any:
    async def only() -> AsyncGenerator[Any]:
        yield await awaitable

    [result] = on_own_loop(only())
    return result


async def on_own_task(chunks: AsyncGenerator[Any]) -> AsyncGenerator[Any]:
    """Let several tasks take turns at reading an async generator."""
    arrivals: asyncio.Queue[tuple[Any, BaseException | None]] = asyncio.Queue()
    pump = _Pump(chunks, lambda *arrival: arrivals.put_nowait(arrival))
    task = asyncio.create_task(pump.run())
    try:
        while True:
            chunk, error = await arrivals.get()
            if error is not None:
                raise error
            if chunk is END:
                return
            yield chunk
            pump.ask()
    finally:
        if task.cancel():
            await asyncio.wait([task])


async def call_on_own_thread[R](function: Callable[[], R]) -> R:
    outcome = start_thread(function)
    await finished(outcome)
    return outcome.result()


async def on_own_thread(chunks: Generator[Any]) -> AsyncGenerator[Any]:
    """Read a generator that may block from async code. Cancellation does not wait for a step in progress."""
    requests: queue.SimpleQueue[Future[Any] | None] = queue.SimpleQueue()

    def serve() -> None:
        with closing(chunks):
            while request := requests.get():
                try:
                    request.set_result(next(chunks, END))
                except BaseException as error:
                    request.set_exception(error)

    closed = start_thread(serve)
    step: Future[Any] = Future()
    try:
        while True:
            requests.put(step := Future())
            await finished(step)
            if (chunk := step.result()) is END:
                return
            yield chunk
    finally:
        requests.put(None)
        if step.done():
            await finished(closed)
            closed.result()
