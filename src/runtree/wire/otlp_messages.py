"""runtree's messages in the shape of the GenAI conventions, `{"role", "parts"}`, and back.

That shape allows further keys, so a message's own (`name`, `id`, `usage`) stay as they are.
"""

from typing import Any

from msgspec import Struct

from runtree.model.fields import DICT_TYPES, Json
from runtree.model.messages import ROLES, to_message
from runtree.wire.otlp_media import MODALITIES, media_part

type Object = dict[str, Any]
type Written = Object | _TextMessage

_TEXT, _CALL, _RESPONSE = "text", "tool_call", "tool_call_response"
_OTHER = "runtree.part"  # holds a part that has no type, or one that would be misread
_OWN_TYPES = (_TEXT, _CALL, _RESPONSE, _OTHER, "file")


# Most messages are plain text, and these take half the time of dicts to make and to encode.
class _Text(Struct, tag=_TEXT, gc=False):
    content: str


class _TextMessage(Struct, gc=False):
    role: str
    parts: tuple[_Text]


class _Response(Struct, tag=_RESPONSE, gc=False):
    id: Json
    response: str


def text_message(role: str, text: str) -> Written:
    return _TextMessage(role, (_Text(text),))


def write_messages(messages: Json) -> list[Written] | None:
    """None where this is not a list of messages."""
    if type(messages) is not list:
        return None
    written: list[Written] = []
    for message in messages:
        if type(message) not in DICT_TYPES or type(role := message.get("role")) is not str:
            return None
        text = message.get("content")
        if len(message) == 2 and type(text) is str and role != "tool":
            written.append(_TextMessage(ROLES.get(role, role), (_Text(text),)))
        elif len(message) == 3 and type(text) is str and role == "tool" and message.get("tool_call_id"):
            written.append({"role": role, "parts": [_Response(message["tool_call_id"], text)]})
        elif (read := to_message(message)) is not None:
            written.append(_write_message(read))
        else:
            return None
    return written


def write_reply(reply: Json) -> list[Object] | None:
    """A message for each choice. Backends discard one with no `finish_reason`, so that may be sent empty."""
    if type(reply) not in DICT_TYPES or "role" not in reply or (read := to_message(reply)) is None:
        return None
    written = _write_message(read)
    written.setdefault("finish_reason", "")
    others = written.get("alternatives")
    if type(others) is list and others and all(choices := list(map(write_reply, others))):
        del written["alternatives"]
        return [written, *(message for choice in choices for message in choice or ())]
    return [written]


def read_message(written: Json) -> Json:
    """What is no such message, as the mark in a list that was cut, is given back as it is."""
    if type(written) is not dict or type(written.get("parts")) is not list:
        return written
    message: Object = written | {"content": ""}
    if message.get("finish_reason") == "":
        del message["finish_reason"]
    texts = []
    for part in message.pop("parts"):
        match part:
            case {"type": "text", "content": str(text)}:
                texts.append(text)
            case {"type": "tool_call_response", "response": str(text)}:
                texts.append(text)
                if "id" in part:
                    message["tool_call_id"] = part["id"]
            case {"type": "tool_call", **call}:
                message.setdefault("tool_calls", []).append(call)
            case {"type": "runtree.part", "content": other} | other:
                message.setdefault("parts", []).append(other)
    message["content"] = "".join(texts)
    return message


def write_tools(tools: Json) -> list[Object] | None:
    """None where this is not a list of tools. Each needs a name, and a built-in one has only its type."""
    if type(tools) is not list or not all(type(tool) in DICT_TYPES for tool in tools):
        return None
    if any("name" not in tool and tool.get("type", "function") == "function" for tool in tools):
        return None
    return [{"type": "function", "name": tool.get("type"), **tool} for tool in tools]


def read_tool(written: Json) -> Json:
    match written:
        case {"type": "function", **tool}:
            return tool
        case {"type": kind, "name": name, **tool} if name == kind:
            return {"type": kind, **tool}
    return written


def _write_message(message: Object) -> Object:
    written = dict(message)
    text = written.pop("content")
    parts = list(map(_write_part, _take_list(written, "parts"))) if "parts" in written else []
    if written["role"] == "tool":
        answered = {"id": written.pop("tool_call_id")} if "tool_call_id" in written else {}
        parts.append({"type": _RESPONSE, **answered, "response": text})
    elif text:
        parts.append(_Text(text))
    for call in _take_list(written, "tool_calls"):
        parts.append({**call, "type": _CALL} if type(call) in DICT_TYPES else _write_part(call))
    written["parts"] = parts
    return written


def _take_list(message: Object, key: str) -> list[Json]:
    return message.pop(key) if type(message.get(key)) is list else []


def _write_part(part: Json) -> Json:
    kind = part.get("type") if type(part) in DICT_TYPES else None
    if type(kind) is not str:
        return {"type": _OTHER, "content": part}
    if kind in MODALITIES and (media := media_part(part)):
        return media
    return {"type": _OTHER, "content": part} if kind in _OWN_TYPES else part
