"""Reads a tap's buffer with `for` or `async for`."""

from collections.abc import AsyncIterator, Iterator
from typing import Self

from runtree.stream.buffer import Item
from runtree.stream.tap import Tap


class Reader[T]:
    """For one reader at a time. Leaving a loop early closes it, as the end of a `with` block does."""

    def __init__(self, tap: Tap[T]) -> None:
        self._tap = tap
        self._ready: Iterator[T] = iter(())
        self._drained = False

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

    def _before_read(self, *, is_async: bool) -> None:
        pass

    def _leave(self) -> None:
        self._ready, self._drained = iter(()), True
        self._tap.buffer.abandon(cancel=False)

    async def _aleave(self) -> None:
        self._leave()

    def _refill(self) -> bool:
        if self._drained:
            return self._finish()
        self._before_read(is_async=False)
        return self._accept(self._tap.buffer.take())

    async def _arefill(self) -> bool:
        if self._drained:
            return self._finish()
        self._before_read(is_async=True)
        return self._accept(await self._tap.buffer.atake())

    def _accept(self, items: list[Item]) -> bool:
        self._ready = self._tap.render(items)
        self._drained = not items
        return True

    def _finish(self) -> bool:
        buffer = self._tap.buffer
        error, buffer.error = buffer.error, None
        if error is not None:
            raise error
        return False
