"""The engines of the two streams, as handlers."""

from typing import Any, Unpack

from runtree.core.handlers import CallbackHandler, Gate, StreamListener
from runtree.model.options import shown
from runtree.stream.events import EventTap, StreamEvent
from runtree.stream.filters import Filter, FilterOptions
from runtree.stream.log import LogTap
from runtree.stream.reader import Reader


class StreamHandler[T](CallbackHandler, Reader[T]):
    """Once reading has begun, producers on other threads and tasks wait for the reader."""

    def close(self) -> None:
        """Hear no more runs. The reader gets what is queued, and then its loop ends."""
        self._tap.buffer.close()

    def _stream(self) -> tuple[StreamListener, Gate]:
        return self._tap, self._tap.buffer


class EventStreamHandler(StreamHandler[StreamEvent]):
    """The events of every run in its scope, read with `for` or `async for` until `close()`."""

    def __init__(self, **filters: Unpack[FilterOptions]) -> None:
        super().__init__(EventTap(id(self), Filter(**filters)))


class LogStreamHandler(StreamHandler[Any]):
    """The log of its scope. A root that starts after the last has ended begins a new state."""

    def __init__(self, *, diff: bool = True, **filters: Unpack[FilterOptions]) -> None:
        if not isinstance(diff, bool):
            raise TypeError(f"diff={shown(diff)} is not allowed; pass True for patches or False for states")
        super().__init__(LogTap(id(self), Filter(**filters), diff=diff))
