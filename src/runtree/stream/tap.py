"""What the event stream and the log share: which runs they follow, and when each is closed."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

from runtree.core.handlers import ChunkSink
from runtree.core.span import NO_RESULT, Span
from runtree.model.errors import Status
from runtree.model.fields import duplicate
from runtree.model.snapshot import Snapshot
from runtree.model.state import STREAMING_TYPES, Event
from runtree.stream.buffer import Buffer, Item
from runtree.stream.filters import Filter

WHOLE = sentinel("WHOLE")
"""Stands where a queued item's chunk would, when its head is all there is to it."""

NO_STREAM_TAGS = frozenset({"nostream", "langsmith:nostream"})


class _Followed(NamedTuple):
    span: Span
    head: Any
    sink: ChunkSink | None


class Tap[T](ABC):
    """The listener of a stream handler. It queues little, and `render` makes the reader's values."""

    def __init__(self, handler_id: int, run_filter: Filter) -> None:
        self.buffer = Buffer()
        self.filter = run_filter
        self._handler_id = handler_id
        self._followed: dict[int, _Followed] = {}
        # These matter only where a stream owns the work, and so ends with its root.
        self.owns_root = False
        self.given: Snapshot | None = None
        self.root: Span | None = None

    @abstractmethod
    def render(self, items: list[Item]) -> Iterator[T]:
        """Runs on the reader's side. An empty list says that nothing more will come."""

    @abstractmethod
    def _open(self, span: Span) -> tuple[Any, ChunkSink] | None:
        """Announce a run. Returns what `_close` needs and where its chunks go, or None to leave it out."""

    @abstractmethod
    def _close(self, span: Span, head: Any, status: Status, /) -> None: ...

    @abstractmethod
    def _event(self, span: Span, event: Event) -> None: ...

    def is_root(self, span: Span) -> bool:
        return self._handler_id in span.state.outermost_for

    def takes_chunks(self, span: Span) -> bool:
        """Whether the chunks of this open run would reach the reader."""
        followed = self._followed.get(id(span))
        return followed is not None and followed.sink is not None and not self._is_over

    # The lock keeps a run on another thread from starting, or losing its end, just as the root ends.

    def start(self, span: Span) -> ChunkSink | None:
        with self.buffer.lock:
            if self.owns_root and self.is_root(span):
                self.root = span
            if self._is_over or (opened := self._open(span)) is None:
                return None
            sink = opened[1] if NO_STREAM_TAGS.isdisjoint(span.state.tags) else None
            self._followed[id(span)] = _Followed(span, opened[0], sink)
            return sink

    def event(self, span: Span, event: Event) -> None:
        with self.buffer.lock:
            if not self._is_over:
                self._event(span, event)

    def end(self, span: Span) -> None:
        with self.buffer.lock:
            followed = self._followed.pop(id(span), None)
            if span is self.root:
                self._leave_open_runs()
                if followed and followed.sink and _result_is_chunk(span):
                    followed.sink(*span.read_chunk(span.result))
            if followed is not None:
                self._close(span, followed.head, span.state.status)

    @property
    def _is_over(self) -> bool:
        return self.buffer.is_closed or (self.owns_root and (self.root is None or self.root.ended))

    def _leave_open_runs(self) -> None:
        """Runs that outlive the root go on, but this stream's reader hears no more of them."""
        for key in reversed(list(self._followed)):
            if followed := self._followed.pop(key, None):
                if followed.sink is not None:
                    followed.span.drop_sink(followed.sink)
                self._close(followed.span, followed.head, "running")


def output_of(span: Span) -> Any:
    """The run's output, as the program made it: not masked."""
    outputs = span.state.outputs
    return outputs and duplicate(outputs.snapshot.data)


def _result_is_chunk(span: Span) -> bool:
    """A root that returns is streamed as one chunk."""
    streams = span.run_type in STREAMING_TYPES and not (span.yields or span.has_chunks)
    return streams and span.state.status == "ok" and span.result is not NO_RESULT
