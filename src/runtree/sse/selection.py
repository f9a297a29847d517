"""What a client may see of an event."""

import inspect
from collections.abc import Callable
from typing import Any

from runtree.model.options import shown
from runtree.model.state import MODEL_TYPES
from runtree.stream.api import Stream
from runtree.stream.events import EventTap, StreamEvent
from runtree.stream.tap import NO_STREAM_TAGS

type Select = Callable[[Any], object]

_MODEL_EVENTS = frozenset(f"on_{kind}_{phase}" for kind in MODEL_TYPES for phase in ("stream", "end"))


def public_part(event: StreamEvent) -> dict[str, Any] | None:
    """The event as an end user may see it, or None for a chunk of which nothing is left.

    It has no `metadata`. Its `data` keeps models' text, custom events, interrupts, the root's
    strings, a status, and an error's type.
    """
    kind, data = event["event"], event["data"]
    if kind.endswith("_stream"):
        if not (chunk := _public_value(event, data["chunk"])):
            return None
        data = {"chunk": chunk}
    elif kind.endswith("_end"):
        output = _public_value(event, data.get("output"))
        data = {"status": data["status"]} if "status" in data else {}
        if output is not None:
            data["output"] = output
    elif kind.endswith("_error"):
        data = {"error": {"type": data["error"]["type"]}}
    elif kind not in ("on_custom_event", "on_interrupt"):
        data = {}
    return {
        "event": kind,
        "name": event["name"],
        "run_id": event["run_id"],
        "parent_ids": event["parent_ids"],
        "tags": event["tags"],
        "data": data,
        "seq": event["seq"],
        "time": event["time"],
    }


def _public_value(event: StreamEvent, value: object) -> object:
    if event["event"] not in _MODEL_EVENTS:
        return value if type(value) is str and not event["parent_ids"] else None
    if event["parent_ids"] and not NO_STREAM_TAGS.isdisjoint(event["tags"]):
        return None  # its output would give away the tokens that were held back
    if isinstance(value, dict) and type(text := value.get("content")) is str and text:
        return {"role": "assistant", "content": text} if value.get("role") == "assistant" else None
    return value if type(value) is str else None


def choose_selection(stream: Stream[Any], select: Select | None, full: bool) -> Select:
    if not isinstance(full, bool):
        raise TypeError(f"full={shown(full)} is not allowed; pass True or False")
    if select is not None:
        if not callable(select) or inspect.iscoroutinefunction(select):
            raise TypeError(
                f"select={shown(select)} is not allowed; pass a sync function from an event to what is sent"
            )
        if full:
            raise ValueError("select= and full=True both say what is sent; pass one of them")
        return select
    if full:
        return lambda event: event
    if not isinstance(stream._tap, EventTap):
        raise ValueError(
            "a log from stream_log holds prompts and tool results; "
            "send stream_events, or choose what is sent with select= or full=True"
        )
    return public_part
