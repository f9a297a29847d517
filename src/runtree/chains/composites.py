"""Steps made of steps: one after another, or side by side."""

import asyncio
import queue
import sys
import threading
from collections import abc, deque
from contextlib import aclosing, closing, suppress
from contextvars import copy_context
from typing import Any

from runtree.chains import bridges
from runtree.chains.call import END, AsyncInput, Call, Input, Whole
from runtree.chains.chain import Chain, ajoin
from runtree.chains.step import Step
from runtree.core.generators import owned
from runtree.model.fields import Keyed
from runtree.model.joining import join
from runtree.model.options import check_text, shown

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
            is_plain = (step.name, step.run_type) == ("Sequence", "chain") and not (
                step._tags or step._metadata.data
            )
            self.steps += step.steps if isinstance(step, Sequence) and is_plain else [step]
        self._hides_input = self.steps[0]._hides_input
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

    The first branch that fails cancels the others, and its exception is raised. On threads, they
    stop at their next step or chunk.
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
        if not isinstance(branches, abc.Mapping):
            raise TypeError(
                f"branches={shown(branches)} is not allowed; pass a dict of steps, as {{'a': step}}"
            )
        if not branches:
            raise ValueError("a parallel step has no branches; pass a dict with at least one")
        self.branches = {check_text("a branch's key", key): to_chain(step) for key, step in branches.items()}
        self._hides_input = any(step._hides_input for step in self.branches.values())
        self._needs_whole_input = all(step._needs_whole_input for step in self.branches.values())
        self._is_async = any(step._is_async for step in self.branches.values())

    def _compute(self, value: Any, call: Call) -> Any:
        return dict.fromkeys(self.branches) | dict(join(self._produce(Whole(value), call)))

    async def _acompute(self, value: Any, call: Call) -> Any:
        return dict.fromkeys(self.branches) | dict(await ajoin(self._aproduce(Whole(value), call)))

    def _flow(self, source: Input, call: Call) -> abc.Generator[Any]:
        if isinstance(source, abc.Generator) and not self._needs_whole_input:
            source = _in_one_context(source)
        return super()._flow(source, call)

    def _aflow(self, source: AsyncInput, call: Call) -> abc.AsyncGenerator[Any]:
        if isinstance(source, abc.AsyncGenerator) and not self._needs_whole_input:
            source = owned(bridges.on_own_task(source))
        return super()._aflow(source, call)

    def _produce(self, source: Input, call: Call) -> abc.Generator[Any]:
        count, halt = len(self.branches), threading.Event()
        sources = [source] * count if isinstance(source, Whole) else threading.concurrent_tee(source, count)
        arrivals: queue.Queue[Any] = queue.Queue(_QUEUED_CHUNKS)

        def run(key: str, branch_source: Input) -> None:
            branch_call = call._replace(place=f"map:key:{key}", halts=(*call.halts, halt))
            keyed = None
            with suppress(queue.ShutDown):
                try:
                    with closing(self.branches[key]._flow(branch_source, branch_call)) as chunks:
                        for chunk in chunks:
                            arrivals.put(keyed := Keyed({key: chunk}))
                except BaseException as error:
                    arrivals.put(error)
                else:
                    for last in _last_arrivals(key, keyed):
                        arrivals.put(last)

        threads = [
            threading.Thread(
                target=run, args=branch, name="runtree-branch", daemon=True, context=copy_context()
            )
            for branch in zip(self.branches, sources, strict=True)
        ]
        try:
            for thread in threads:
                thread.start()
            for _ in threads:
                while (arrival := arrivals.get()) is not END:
                    yield _unless_error(arrival)
        finally:
            halt.set()
            arrivals.shutdown(immediate=True)
            # Ctrl-C waits only for branches that may be reading an input, which is closed next.
            is_hurried = isinstance(sys.exception(), KeyboardInterrupt) and isinstance(source, Whole)
            if not (is_hurried or sys.is_finalizing()):
                for thread in filter(threading.Thread.is_alive, threads):
                    thread.join()

    async def _aproduce(self, source: AsyncInput, call: Call) -> abc.AsyncGenerator[Any]:
        count = len(self.branches)
        sources: abc.Sequence[AsyncInput]
        sources = [source] * count if isinstance(source, Whole) else _atee(source, count)
        arrivals: asyncio.Queue[Any] = asyncio.Queue(_QUEUED_CHUNKS)
        turn = asyncio.Lock()  # the queue alone lets a quick branch take every free place

        async def put(arrival: object) -> None:
            async with turn:
                await arrivals.put(arrival)

        async def run(key: str, branch_source: AsyncInput) -> None:
            flow = self.branches[key]._aflow(branch_source, call._replace(place=f"map:key:{key}"))
            keyed = None
            with suppress(asyncio.QueueShutDown):
                try:
                    async with aclosing(flow) as chunks:
                        async for chunk in chunks:
                            await put(keyed := Keyed({key: chunk}))
                except GeneratorExit:
                    raise
                except BaseException as error:
                    await put(error)
                else:
                    for last in _last_arrivals(key, keyed):
                        await put(last)

        tasks = [asyncio.create_task(run(key, sources[index])) for index, key in enumerate(self.branches)]
        try:
            for _ in tasks:
                while (arrival := await arrivals.get()) is not END:
                    yield _unless_error(arrival)
        finally:
            arrivals.shutdown(immediate=True)
            for task in tasks:
                if not task.cancelling():  # a second cancellation would break off its clean-up
                    task.cancel()
            await asyncio.wait(tasks)


def _last_arrivals(key: str, keyed: Keyed | None) -> list[object]:
    """A branch with no chunks still has its key in the output."""
    return [Keyed({key: None}), END] if keyed is None else [END]


def _in_one_context(chunks: abc.Generator[Any]) -> abc.Generator[Any]:
    """Branches read it from their own threads, and it may hold a context variable's token."""
    context = copy_context()
    try:
        while (chunk := context.run(next, chunks, END)) is not END:
            yield chunk
    finally:
        context.run(chunks.close)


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
