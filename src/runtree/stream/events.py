"""Runs as v2 events."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple, TypedDict

from runtree.core.handlers import ChunkSink
from runtree.core.span import INTERRUPT, Span
from runtree.model.errors import Status
from runtree.model.fields import duplicate
from runtree.model.state import Event, Payload
from runtree.stream.buffer import Item
from runtree.stream.filters import Filter
from runtree.stream.tap import WHOLE, Tap, output_of

_HEAD_BYTES = 1024


class StreamEvent(TypedDict):
    event: str
    name: str
    run_id: str
    parent_ids: list[str]
    tags: list[str]
    metadata: dict[str, Any]
    data: Any
    seq: int
    time: float


class _Opened(NamedTuple):
    """A run's events share one copy of its input, which may be a whole history."""

    head: dict[str, Any]
    inputs: Payload | None
    data: dict[str, Any]


class EventTap(Tap[StreamEvent]):
    def __init__(self, handler_id: int, run_filter: Filter) -> None:
        super().__init__(handler_id, run_filter)
        self._numbers = itertools.count()

    def render(self, items: list[Item]) -> Iterator[StreamEvent]:
        for (head, chunk, time), number in zip(items, self._numbers):  # noqa: B905 - a keyword slows it
            event = head.copy()
            if chunk is not WHOLE:
                event["data"] = {"chunk": chunk}
            event["seq"] = number
            event["time"] = time
            yield event

    def _event(self, span: Span, event: Event) -> None:
        name, _, data = event
        if name == INTERRUPT:
            head = self._head(span, "on_interrupt", span.tags)
        elif self.filter.passes(name, name, span.tags):
            head = self._head(span, "on_custom_event", span.tags) | {"name": name}
        else:
            return
        self._send(span, head, duplicate(data and data.data), data.size if data else 0)

    def _open(self, span: Span) -> tuple[Any, ChunkSink] | None:
        if not self.filter.passes(span.name, span.run_type, span.state.tags):
            return None
        head = self._head(span, f"on_{span.run_type}_stream", span.state.tags)
        start = head | {"event": f"on_{span.run_type}_start"}
        opened = _Opened(head, span.state.inputs, self._input(span))
        self._send(span, start, opened.data.copy(), span.input_bytes)
        return opened, partial(self.buffer.put, head)

    def _close(self, span: Span, opened: _Opened, status: Status) -> None:
        state, failed, head = span.state, status == "error", opened.head
        data = {}
        if failed or not self.is_root(span):
            data = opened.data if state.inputs is opened.inputs else self._input(span)
        if failed:
            error: dict[str, Any] = span.run.error or {}
            data["error"] = {"type": error.get("type"), "message": error.get("message")}
            if span.run_type == "tool":
                data["tool_call_id"] = span.tool_call_id
        else:
            data["output"] = output_of(span)
            if status != "ok":
                data["status"] = status
        name = f"on_{state.run_type}_{'error' if failed else 'end'}"
        self._send(span, head | {"event": name}, data, span.input_bytes + span.output_bytes)

    def _input(self, span: Span) -> dict[str, Any]:
        state = span.state
        value = state.inputs.snapshot if state.inputs else None
        if span is self.root and self.given is not None:
            value = self.given
        return {} if value is None else {"input": duplicate(state.redactor.view(value))}

    def _head(self, span: Span, event: str, tags: tuple[str, ...]) -> dict[str, Any]:
        parent_ids, ancestor = [], span
        while ancestor.parent is not None and not self.is_root(ancestor):
            ancestor = ancestor.parent
            parent_ids.append(ancestor.state.id)
        return {
            "event": event,
            "name": span.run.name,
            "run_id": span.state.id,
            "parent_ids": parent_ids[::-1],
            "tags": list(map(span.state.redactor.tag, tags)),
            "metadata": span.run.metadata,
            "data": None,
            "seq": 0,
            "time": 0.0,
        }

    def _send(self, span: Span, head: dict[str, Any], data: object, size: int) -> None:
        head["data"] = data
        self.buffer.put(head, WHOLE, size + _HEAD_BYTES + span.metadata.size)
