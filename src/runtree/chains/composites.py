"""Steps made of steps: one after another, or side by side."""

import asyncio
import queue
import threading
from collections import abc, deque
from contextlib import aclosing, closing, suppress
from contextvars import copy_context
from typing import Any

from runtree.chains.call import END, AsyncInput, Call, Input, Whole
from runtree.chains.chain import Chain, ajoin
from runtree.chains.step import Step
from runtree.core.generators import owned
from runtree.model.fields import Keyed
from runtree.model.joining import join
from runtree.model.options import check_text

_QUEUED_CHUNKS = 1  # a branch runs at most this far ahead of the reader


def to_chain(step: Any) -> Chain:
    return (
        step if isinstance(step, Chain) else Parallel(step) if isinstance(step, abc.Mapping) else Step(step)
    )


class Sequence(Chain):
    """Feeds each step's output to the next. Plain sequences among `steps` are flattened."""

    def __init__(
        self,
        *steps: object,
        name: str | None = None,
        tags: abc.Sequence[str] | None = None,
        metadata: abc.Mapping[str, object] | None = None,
    ) -> None:
        super().__init__("Sequence" if name is None else name, "chain", tags, metadata)
        if not steps:
            raise ValueError("a Sequence has no steps; pass at least one")
        self.steps: list[Chain] = []
        for step in map(to_chain, steps):
            is_plain = step.name == "Sequence" and not (step._tags or step._metadata.data)
            self.steps += step.steps if isinstance(step, Sequence) and is_plain else [step]
        self._needs_whole_input = self.steps[0]._needs_whole_input
        self._is_async = any(step._is_async for step in self.steps)

    def _calls(self, call: Call) -> list[tuple[Chain, Call]]:
        return [
            (step, call._replace(place=f"seq:step:{number}")) for number, step in enumerate(self.steps, 1)
        ]

    def _compute(self, value: Any, call: Call) -> Any:
        for step, step_call in self._calls(call):
            value = join(step._flow(Whole(value), step_call))
        return value

    async def _acompute(self, value: Any, call: Call) -> Any:
        for step, step_call in self._calls(call):
            value = await ajoin(step._aflow(Whole(value), step_call))
        return value

    def _produce(self, source: Any, call: Call) -> abc.Generator[Any]:
        for step, step_call in self._calls(call):
            source = step._flow(source, step_call)
        return source  # type: ignore[no-any-return]

    def _aproduce(self, source: Any, call: Call) -> abc.AsyncGenerator[Any]:
        for step, step_call in self._calls(call):
            source = owned(step._aflow(source, step_call))
        return source  # type: ignore[no-any-return]


class Parallel(Chain):
    """Gives every branch the same input, on threads or tasks. Its chunks are `{key: chunk}`.

    The first branch that fails cancels the others, and its exception is raised.
    """

    def __init__(
        self,
        branches: abc.Mapping[str, object],
        /,
        *,
        name: str = "Parallel",
        tags: abc.Sequence[str] | None = None,
        metadata: abc.Mapping[str, object] | None = None,
    ) -> None:
        super().__init__(name, "chain", tags, metadata)
        if not branches:
            raise ValueError("a parallel step has no branches; pass a dict with at least one")
        self.branches = {check_text("a branch's key", key): to_chain(step) for key, step in branches.items()}
        self._needs_whole_input = all(step._needs_whole_input for step in self.branches.values())
        self._is_async = any(step._is_async for step in self.branches.values())

    def _compute(self, value: Any, call: Call) -> Any:
        return dict.fromkeys(self.branches) | (join(self._produce(Whole(value), call)) or {})

    async def _acompute(self, value: Any, call: Call) -> Any:
        return dict.fromkeys(self.branches) | (await ajoin(self._aproduce(Whole(value), call)) or {})

    def _produce(self, source: Input, call: Call) -> abc.Generator[Any]:
        count = len(self.branches)
        sources = [source] * count if isinstance(source, Whole) else threading.concurrent_tee(source, count)
        arrivals: queue.Queue[Any] = queue.Queue(_QUEUED_CHUNKS)

        def run(key: str, branch_source: Input) -> None:
            last: object = END
            try:
                with closing(
                    self.branches[key]._flow(branch_source, call._replace(place=f"map:key:{key}"))
                ) as chunks:
                    for chunk in chunks:
                        arrivals.put(Keyed({key: chunk}))
            except BaseException as error:
                last = error
            with suppress(queue.ShutDown):
                arrivals.put(last)

        threads = [
            threading.Thread(target=run, args=branch, daemon=True, context=copy_context())
            for branch in zip(self.branches, sources, strict=True)
        ]
        try:
            for thread in threads:
                thread.start()
            for _ in threads:
                while (arrival := arrivals.get()) is not END:
                    yield _unless_error(arrival)
        finally:
            arrivals.shutdown(immediate=True)
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join()

    async def _aproduce(self, source: AsyncInput, call: Call) -> abc.AsyncGenerator[Any]:
        count = len(self.branches)
        sources: abc.Sequence[AsyncInput]
        sources = [source] * count if isinstance(source, Whole) else _atee(source, count)
        arrivals: asyncio.Queue[Any] = asyncio.Queue(_QUEUED_CHUNKS)

        async def run(key: str, branch_source: AsyncInput) -> None:
            last: object = END
            try:
                flow = self.branches[key]._aflow(branch_source, call._replace(place=f"map:key:{key}"))
                async with aclosing(flow) as chunks:
                    async for chunk in chunks:
                        await arrivals.put(Keyed({key: chunk}))
            except (Exception, asyncio.CancelledError) as error:
                last = error
            with suppress(asyncio.QueueShutDown):
                await arrivals.put(last)

        tasks = [asyncio.create_task(run(key, sources[index])) for index, key in enumerate(self.branches)]
        try:
            for _ in tasks:
                while (arrival := await arrivals.get()) is not END:
                    yield _unless_error(arrival)
        finally:
            arrivals.shutdown(immediate=True)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)


def _unless_error(arrival: object) -> object:
    if isinstance(arrival, BaseException):
        raise arrival
    return arrival


def _atee(source: abc.AsyncIterator[Any], count: int) -> list[abc.AsyncIterator[Any]]:
    backlogs: list[deque[Any]] = [deque() for _ in range(count)]
    turn = asyncio.Lock()

    async def read(backlog: deque[Any]) -> abc.AsyncIterator[Any]:
        while True:
            async with turn:
                if not backlog:
                    chunk = await anext(source, END)
                    for each in backlogs:
                        each.append(chunk)
            while backlog:
                if (chunk := backlog.popleft()) is END:
                    return
                yield chunk

    return list(map(read, backlogs))
