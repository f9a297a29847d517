"""A span as plain data, whichever of OTLP's two encodings it came in."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from msgspec import Struct

from runtree.model.limits import ITEM_BYTES
from runtree.model.snapshot import snapshot

type Attributes = dict[str, Any]

_RESOURCE_BYTES = 16_384


class BadRequest(ValueError):
    """The body as a whole is no OTLP request."""


class Event(NamedTuple):
    name: str
    time_us: int
    attributes: Attributes


class Source(NamedTuple):
    """What made a span. The spans of one library in one service share it."""

    resource: Attributes
    is_langchain: bool
    is_langsmith: bool


def source_of(resource: Attributes, library: str) -> Source:
    return Source(resource, "langchain" in library, library == "langsmith")


def bounded(resource: Attributes) -> Attributes:
    """A resource is copied to many runs, so a large one must not multiply the size of its request."""
    kept: Attributes = {}
    room = _RESOURCE_BYTES
    for key, value in resource.items():
        if (size := len(key) + snapshot(value).size + ITEM_BYTES) <= room:
            kept[key], room = value, room - size
    if len(kept) < len(resource):
        kept["<cut>"] = f"<cut: {len(resource) - len(kept)} more items>"
    return kept


class Span(Struct, gc=False):
    """Ids are in lower-case hex, and not checked yet. What was left out is empty or zero."""

    source: Source
    trace_id: str
    span_id: str
    parent_span_id: str
    name: str
    start_us: int
    end_us: int
    flags: int
    status_code: int
    status_message: str
    attributes: Attributes
    dropped_attributes: int
    events: list[Event]
    links: list[Attributes]


class Batch(NamedTuple):
    """Spans of one source. They are read one by one, so that a bad one fails alone, with a `ValueError`."""

    source: Source
    items: Iterable[Any]
    size: int
    read: Callable[[Any, Source], Span]


def link(trace_id: str, span_id: str, attributes: Attributes) -> Attributes:
    return {**attributes, "trace_id": trace_id, "span_id": span_id}
