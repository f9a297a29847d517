"""What a span's events tell: its failure, its first token, and the messages of earlier GenAI conventions."""

from runtree.model import ids
from runtree.model.entries import RunEntry
from runtree.model.fields import Json
from runtree.wire import otlp_attributes as names
from runtree.wire.otlp_reading import messages
from runtree.wire.otlp_reading.spans import Attributes, Event, Span
from runtree.wire.otlp_reading.vocabulary import Object, structured, structured_if_container, take

_TOKENS = frozenset(
    {
        "First Token Stream Event",
        "gen_ai.content.completion.chunk",
        "llm.content.completion.chunk",
        "new_token",
    }
)
_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_CHOICE = "gen_ai.choice"
# These hold what could as well be attributes of the span.
_DETAILS = ("gen_ai.client.inference.operation.details", "gen_ai.content.prompt", "gen_ai.content.completion")


def take_content(span: Span) -> tuple[list[Json], list[Json]]:
    """The messages that were sent, and the choices that came back."""
    sent, choices, others = [], [], []
    for event in span.events:
        if role := _ROLES.get(event.name):
            fields = _body(event)
            if role == "tool" and "id" in fields:
                fields["tool_call_id"] = fields.pop("id")
            sent.append(messages.from_object(fields, role))
        elif event.name == _CHOICE:
            fields = _body(event)
            inner = structured_if_container(fields.pop("message", {}))
            fields.pop("index", None)
            fields |= inner if type(inner) is dict else {"content": inner}
            choices.append(messages.from_object(fields, "assistant"))
        elif event.name in _DETAILS:
            span.attributes |= {
                key: value for key, value in event.attributes.items() if key not in span.attributes
            }
        else:
            others.append(event)
    span.events = others
    return sent, choices


def take_error(span: Span, attributes: Attributes) -> Object:
    """Of a span that failed. Other exceptions than the last were handled, and stay events."""
    last = next((event for event in reversed(span.events) if event.name == "exception"), None)
    span.events = (
        [event for event in span.events if _exception(event) != _exception(last)] if last else span.events
    )
    facts = last.attributes if last else attributes
    kind, text, traceback = (
        take(facts, names.EXCEPTION[field], str) for field in ("type", "message", "traceback")
    )
    named = take(attributes, names.ERROR_TYPE, str)
    return {
        "type": kind or named or "Error",
        "message": text or span.status_message,
        "traceback": traceback or "",
    }


def add_others(events: list[Event], run: RunEntry) -> None:
    if token_times := [event.time_us for event in events if event.name in _TOKENS]:
        run.first_token_us = run.first_token_us or min(token_times)
    run.events = [
        {"name": event.name, "time": ids.to_iso(event.time_us), "data": event.attributes or None}
        for event in events
        if event.name not in _TOKENS
    ] or None


def _exception(event: Event) -> tuple[Json, ...]:
    """What tells one from another. A program and its SDK often both record the same."""
    return event.name, *(event.attributes.get(names.EXCEPTION[field]) for field in ("type", "message"))


def _body(event: Event) -> Object:
    """Azure's libraries put the fields of an event in one attribute."""
    body = structured(event.attributes.get("gen_ai.event.content"))
    if type(body) is dict:
        return body
    fields = {key.removeprefix("gen_ai.message."): value for key, value in event.attributes.items()}
    return {key: value for key, value in fields.items() if not key.startswith(("gen_ai.", "event."))}
