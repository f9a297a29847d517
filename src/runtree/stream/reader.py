"""Reads a tap's buffer with `for` or `async for`."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from typing import Self

from runtree.stream.buffer import Item
from runtree.stream.tap import Tap


class Reader[T]:
    """For one reader at a time. Leaving a loop early closes it, as the end of a `with` block does."""

    def __init__(self, tap: Tap[T]) -> None:
        self._tap = tap
        self._ready: Iterator[T] = iter(())
        self._batch: list[Item] = []
        self._drained = self._has_ended = self._is_waiting = False

    def close(self) -> None:
        raise NotImplementedError

    async def aclose(self) -> None:
        self.close()

    def __iter__(self) -> Iterator[T]:
        try:
            while True:
                for value in self._ready:  # noqa: UP028 - `yield from` would close what `next` shares
                    yield value
                if not self._refill():
                    return
        finally:
            self._leave()

    async def __aiter__(self) -> AsyncIterator[T]:
        try:
            while True:
                for value in self._ready:
                    yield value
                if not await self._arefill():
                    return
        finally:
            await self._aleave()

    def __next__(self) -> T:
        while True:
            for value in self._ready:
                return value
            if not self._refill():
                raise StopIteration

    async def __anext__(self) -> T:
        while True:
            for value in self._ready:
                return value
            if not await self._arefill():
                raise StopAsyncIteration

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    def _batches(self) -> Iterator[Iterator[T]]:
        """The values that came together. Read each batch to its end, and close the reader afterwards."""
        yield self._ready
        while self._refill():
            yield self._ready

    async def _abatches(self) -> AsyncGenerator[Iterator[T]]:
        yield self._ready
        while await self._arefill():
            yield self._ready

    def _before_read(self, *, is_async: bool) -> None:
        pass

    def _leave(self) -> None:
        self._forget()
        self._tap.buffer.abandon()

    async def _aleave(self) -> None:
        self._leave()

    def _forget(self) -> None:
        """Give nothing more, not even to a loop that is half-way through the batch."""
        self._drained = self._has_ended = True
        self._batch.clear()

    def _refill(self) -> bool:
        if self._drained:
            return self._finish()
        self._before_read(is_async=False)
        self._begin_wait()
        try:
            return self._accept(self._tap.buffer.take())
        finally:
            self._is_waiting = False

    async def _arefill(self) -> bool:
        if self._drained:
            return self._finish()
        self._before_read(is_async=True)
        self._begin_wait()
        try:
            return self._accept(await self._tap.buffer.atake())
        finally:
            self._is_waiting = False

    def _begin_wait(self) -> None:
        if self._is_waiting:
            raise RuntimeError("this stream is already being read; give each reader a stream of its own")
        self._is_waiting = True

    def _accept(self, items: list[Item]) -> bool:
        if not self._has_ended:
            self._batch, self._ready, self._drained = items, self._tap.render(items), not items
        return True

    def _finish(self) -> bool:
        has_ended, self._has_ended = self._has_ended, True
        if not has_ended and (error := self._tap.buffer.error) is not None:
            raise error
        return False
