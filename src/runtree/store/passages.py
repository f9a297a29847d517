"""A run's inputs, outputs and error as labelled texts for people to read."""

import re
from collections.abc import Iterator
from typing import NamedTuple, TypeIs

import msgspec

from runtree.model import wording
from runtree.model.entries import RunEntry
from runtree.model.fields import Json
from runtree.store.results import Feedback, RunRow

_ONE_LINE = 100  # characters of JSON
_LITERAL = re.compile(r"true|false|null|-?\d+(\.\d+)?")  # only quotes tell such a text from that value


class Passage(NamedTuple):
    label: str
    text: str  # empty where the label says it all
    is_json: bool = False


class Reader:
    """An agent resends its history with each call, so one reader gives each run only what is new in it."""

    def __init__(self) -> None:
        self._conversation: list[Json] = []

    def sections(self, row: RunRow, body: RunEntry) -> Iterator[tuple[str, list[Passage]]]:
        if inputs := list(self._inputs(body.inputs or {})):
            yield "Input", inputs
        if _is_message(body.outputs):
            self._conversation = [*self._conversation, body.outputs]
        if outputs := list(_passages("", body.outputs or {})):
            yield "Output", outputs
        if body.events:
            yield "Events", [_passage(str(event.get("name")), event.get("data", "")) for event in body.events]
        if body.error and (row.is_error_origin or row.status != "error"):
            yield "Error", [error_passage(body.error)]

    def _inputs(self, inputs: dict[str, Json]) -> Iterator[Passage]:
        messages = inputs.get("messages")
        if not _is_conversation(messages):
            yield from _passages("", inputs)
            return
        known = 0
        for earlier, message in zip(self._conversation, messages, strict=False):
            if any(earlier.get(key) != message.get(key) for key in ("role", "content", "tool_calls")):
                break
            known += 1
        self._conversation = messages
        if known:
            yield Passage(f"({wording.counted(known, 'message')} as above)", "")
        for message in messages[known:]:
            yield from _message(message)
        yield from _passages("", {key: value for key, value in inputs.items() if key != "messages"})


def error_passage(error: dict[str, Json]) -> Passage:
    message, traceback = str(error.get("message") or ""), str(error.get("traceback") or "")
    text = traceback if message in traceback else f"{traceback}\n{message}"
    return Passage(str(error.get("type") or "error"), text.strip("\n"))


def facts(row: RunRow) -> list[str]:
    """Model, time, tokens and cost."""
    usage = row.total_usage or row.usage
    time = "" if row.duration_ms is None else wording.duration(row.duration_ms)
    return [fact for fact in (row.model, time, wording.tokens(usage), wording.cost(usage)) if fact]


def feedback_text(feedback: Feedback) -> str:
    score = None if feedback.score is None else f"{feedback.score:g}"
    value = None if feedback.value is None else _passage("", feedback.value).text
    return f"{feedback.key}: {', '.join(filter(None, [score, value, feedback.comment]))}".removesuffix(": ")


def _passages(label: str, value: Json) -> Iterator[Passage]:
    if _is_message(value):
        yield from _message(value)
    elif _is_conversation(value):
        for message in value:
            yield from _message(message)
    elif isinstance(value, list) and value and all(_has_text(item, "page_content") for item in value):
        for number, document in enumerate(value, 1):
            source = f" {wording.one_line(document['metadata'], 80)}" if document.get("metadata") else ""
            yield Passage(f"document {number}{source}", document["page_content"])
    elif isinstance(value, dict) and not label:
        for key, item in value.items():
            yield from _passages(key or '""', item)
    else:
        yield _passage(label, value)


def _message(message: dict[str, Json]) -> Iterator[Passage]:
    role = message["role"]
    for part in _listed(message.get("parts")):
        if _has_text(part, "text"):
            yield Passage(f"{role} ({part.get('type', 'part')})", part["text"])
        else:
            yield Passage(f"{role} (attachment)", wording.one_line(part, 200))  # it may be a whole image
    calls = _listed(message.get("tool_calls"))
    if message["content"] or not calls:
        yield Passage(role, message["content"])
    for call in calls:
        if _has_text(call, "name"):
            yield _passage(f"{role} calls {call['name']}", call.get("arguments"))
        else:
            yield _passage(f"{role} calls", call)


def _passage(label: str, value: Json) -> Passage:
    if isinstance(value, str) and not _LITERAL.fullmatch(value):
        return Passage(label, value)
    encoded = msgspec.json.encode(value)
    return Passage(label, msgspec.json.format(encoded, indent=2 * (len(encoded) > _ONE_LINE)).decode(), True)


def _listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [value] if value else []


def _has_text(value: Json, key: str) -> bool:
    return isinstance(value, dict) and isinstance(value.get(key), str)


def _is_message(value: Json) -> bool:
    return _has_text(value, "role") and _has_text(value, "content")


def _is_conversation(value: Json) -> TypeIs[list[dict[str, Json]]]:
    return isinstance(value, list) and bool(value) and all(map(_is_message, value))
