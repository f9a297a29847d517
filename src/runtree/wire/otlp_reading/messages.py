"""Other libraries' messages and tools, in runtree's shape."""

import json

from runtree.model.fields import Json
from runtree.model.messages import ROLES, message, reasoning_part, to_message
from runtree.model.providers.api import tool_definition
from runtree.model.reading import placeholder
from runtree.wire.otlp_messages import read_message
from runtree.wire.otlp_reading.vocabulary import (
    CALLS,
    CONTENTS,
    Object,
    in_order,
    structured,
    structured_if_container,
)

_ROLES = ROLES | {"model": "assistant"}
_FINISH_REASONS = {"tool_call": "tool_calls"}  # the conventions' word for OpenAI's
_BLOCKS = '[{"type"'  # OpenLLMetry wrote a list of content blocks as JSON


def from_parts(written: list[Json], role: str) -> list[Json]:
    """GenAI's `{role, parts}`. Each tool's result becomes a message, whichever role it was sent under."""
    messages: list[Json] = []
    for item in written:
        if type(item) is not dict or type(item.get("parts")) is not list:
            messages.append(from_object(item, role))
            continue
        parts = []
        for part in item["parts"]:
            match part:
                case {"type": "tool_call_response"}:
                    result = part.get("response", part.get("result"))
                    messages.append(
                        message("tool", _as_text(result), tool_call_id=part.get("id"), name=part.get("name"))
                    )
                case {"type": "tool_call"}:
                    parts.append({"type": "tool_call", **_tool_call(part)})
                case {"type": "thinking", "content": str(text)}:
                    parts.append(reasoning_part(text))
                case _:
                    parts.append(part)
        if parts or not item["parts"]:
            own = {key: value for key, value in item.items() if value is not None and key != "tool_calls"}
            if "finish_reason" in own:
                own["finish_reason"] = finish_reason(own["finish_reason"]) or ""
            messages.append(read_message(own | {"role": _role(item.get("role"), role), "parts": parts}))
    return messages


def from_flattened(item: Object, role: str) -> Json:
    """One of OpenInference's messages, or of OpenLLMetry's earlier ones, which is changed in place."""
    item["role"] = _role(item.get("role"), role)
    content = item.setdefault("content", "")
    if CALLS in item:
        item["tool_calls"] = list(map(_tool_call, in_order(item.pop(CALLS))))
    elif "function_call_name" in item:
        call = {
            "name": item.pop("function_call_name"),
            "arguments": item.pop("function_call_arguments_json", None),
        }
        item["tool_calls"] = [_tool_call(call)]
    if CONTENTS in item or type(content) is not str or content.startswith(_BLOCKS):
        blocks = _blocks(content) + list(map(_content_block, in_order(item.pop(CONTENTS, {}))))
        item |= message(item["role"], blocks, tool_calls=item.get("tool_calls"))
    return item


def from_object(item: Json, role: str) -> Json:
    """A message much as OpenAI's API has it. What is none is given back as it is."""
    if type(item) is not dict:
        return to_message(item, role) or item
    fields = item | {"role": _role(item.get("role"), role)}
    if type(calls := structured(item.get("tool_calls"))) is list:
        fields["tool_calls"] = [_tool_call(call) for call in calls if type(call) is dict]
    return to_message({"content": ""} | fields, role) or item


def as_reply(messages: list[Json], *, are_choices: bool) -> Json:
    """One message. Further ones are other choices, or else the reasoning, text and calls of one turn."""
    first, *others = messages
    if not all(isinstance(item, dict) and type(item.get("content")) is str for item in messages):
        return {"messages": messages}
    if others and are_choices:
        return first | {"alternatives": others}
    first["content"] = "".join([item["content"] for item in messages])
    for other in others:
        for key, value in other.items():
            if type(value) is list and type(first.get(key)) is list:
                first[key] += value
            elif key not in ("role", "content"):
                first[key] = value
    return first


def finish_reason(given: Json) -> str | None:
    reason = given[0] if type(given) is list and given else given
    return _FINISH_REASONS.get(reason, reason) if type(reason) is str else None


def tool(given: Json) -> Json:
    """A function's definition, in any of the providers' forms. A provider's built-in tool stays as it is."""
    if type(given) is not dict or given.get("type", "function") != "function":
        return given
    inner = given["function"] if type(given.get("function")) is dict else given
    if "name" not in inner:
        return given
    read = tool_definition(inner, "input_schema" if "input_schema" in inner else "parameters")
    return read | {"parameters": structured(read["parameters"])}


def _role(given: Json, default: str) -> str:
    if type(given) is not str or not given:
        return default
    return _ROLES.get(given) or _ROLES.get(given.lower(), given)


def _tool_call(call: Object) -> Object:
    function = call["function"] if type(call.get("function")) is dict else call
    arguments = structured(function.get("arguments", function.get("args")))
    return {
        "id": call.get("id"),
        "name": function.get("name"),
        "arguments": {} if arguments in (None, "") else arguments,
    }


def _blocks(content: Json) -> list[Json]:
    if type(content) is str and content.startswith(_BLOCKS):
        content = structured_if_container(content)
    return content if type(content) is list else [] if content is None else [content]


def _content_block(block: Object) -> Object:
    if "image.image.url" in block:
        return {"type": "image_url", "image_url": {"url": block["image.image.url"]}}
    return {"type": "text"} | block


def _as_text(value: Json) -> str:
    if type(value) is str or value is None:
        return value or ""
    return json.dumps(value, ensure_ascii=False, default=placeholder)
