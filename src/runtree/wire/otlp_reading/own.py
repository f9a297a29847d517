"""Reads a span that runtree wrote. A collector on the way may have added to it, or cut its values."""

import re
from typing import get_args

from runtree.model import ids
from runtree.model.entries import RunEntry
from runtree.model.errors import Status
from runtree.model.parents import span_id_of
from runtree.model.state import RUN_TYPES
from runtree.wire import otlp_attributes as names
from runtree.wire.langsmith_values import UUID_FORM
from runtree.wire.otlp_messages import read_message, read_tool
from runtree.wire.otlp_reading.others import take_first_token
from runtree.wire.otlp_reading.spans import Attributes, Span
from runtree.wire.otlp_reading.vocabulary import Object, structured, take, take_json
from runtree.wire.records import CUT_MARK

_UUID = re.compile(UUID_FORM)
_STATUSES = get_args(Status.__value__)
# Written for other backends, from what the run holds elsewhere.
_DERIVED = ("gen_ai.", "runtree.", names.SPAN_KIND, names.USER_ID, names.ERROR_TYPE, "input.", "output.")


def is_own(span: Span) -> bool:
    attributes = span.attributes
    return (
        names.RUN_ID in attributes
        and attributes.get(names.RUN_TYPE) in RUN_TYPES
        and attributes.get(names.STATUS) in _STATUSES
    )


def read(span: Span, run: RunEntry) -> None:
    attributes = span.attributes
    run.id = _run_id(attributes[names.RUN_ID], run.span_id)
    run.parent_run_id = _run_id(attributes.get(names.PARENT_RUN_ID), run.parent_span_id)
    run.run_type, run.status = attributes[names.RUN_TYPE], attributes[names.STATUS]
    run.tags = list(map(str, take(attributes, names.TAGS, list) or ()))
    run.usage = take_json(attributes, names.USAGE, dict)
    run.model = take(attributes, names.RESPONSE_MODEL, str) or take(attributes, names.REQUEST_MODEL, str)
    run.reference_example_id = take(attributes, names.EXAMPLE_ID, str)
    run.first_token_us = take_first_token(run, attributes)
    run.inputs, run.outputs = _inputs(attributes), _outputs(attributes, run)
    metadata = take_json(attributes, names.METADATA, dict) or {}
    run.metadata = {
        key: value for key, value in attributes.items() if not key.startswith(_DERIVED)
    } | metadata
    if names.CUT in attributes:
        run.metadata[CUT_MARK] = True
    run.events = []
    for name, time_us, described in span.events:
        if names.EXCEPTION["type"] in described:
            run.error = {field: described.get(key) for field, key in names.EXCEPTION.items()}
        else:
            data = structured(described.get(names.EVENT_DATA))
            run.events.append({"name": name, "time": ids.to_iso(time_us), "data": data})


def _run_id(given: object, span_id: str | None) -> str | None:
    return given if type(given) is str and _UUID.fullmatch(given) and span_id_of(given) == span_id else None


def _value(attributes: Attributes, *keys: str) -> tuple[bool, object]:
    for key in keys:
        if key in attributes:
            is_text = attributes.get(names.TYPED_BY[key]) == names.TEXT
            return True, attributes[key] if is_text else structured(attributes[key])
    return False, None


def _list(attributes: Attributes, key: str) -> list[object]:
    items = structured(attributes[key])
    return items if type(items) is list and items != [] else [items] if items else []


def _inputs(attributes: Attributes) -> Object:
    is_there, value = _value(attributes, names.INPUT, names.TOOL_ARGUMENTS)
    if is_there:
        return value if type(value) is dict else {"input": value}
    inputs: Object = {}
    if names.INPUT_MESSAGES in attributes:
        match list(map(read_message, _list(attributes, names.INPUT_MESSAGES))):
            case [{"content": prompt}] if names.IS_PROMPT in attributes:
                inputs["prompt"] = prompt
            case history:
                inputs["messages"] = history
    if names.TOOLS in attributes:
        inputs["tools"] = list(map(read_tool, _list(attributes, names.TOOLS)))
    others = structured(attributes.get(names.OTHER_INPUTS, {}))
    return inputs | (others if type(others) is dict else {"input": others})


def _outputs(attributes: Attributes, run: RunEntry) -> Object | None:
    is_there, value = _value(attributes, names.OUTPUT, names.TOOL_RESULT)
    if names.OUTPUT_MESSAGES in attributes and (replies := _list(attributes, names.OUTPUT_MESSAGES)):
        is_there, value = True, read_message(replies[0])
        if run.run_type == "llm" and type(value) is dict:
            value = value.get("content")
        elif len(replies) > 1 and type(value) is dict:
            value["alternatives"] = list(map(read_message, replies[1:]))
    if type(value) is dict or not is_there:
        return value if type(value) is dict else None
    return {"documents" if run.run_type == "retriever" and type(value) is list else "output": value}
