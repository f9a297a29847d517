"""runtree's one shape for chat messages, whichever library made them."""

from typing import Any
lazy import json

from runtree.model.fields import Fields, Json, Message
lazy from runtree.model.snapshot import whole_snapshot

OWN_ROLES = frozenset({"system", "user", "assistant", "tool"})
ROLES = {"human": "user", "ai": "assistant", "function": "tool", "developer": "system"} | {
    role: role for role in OWN_ROLES
}


def message(role: str, content: object, **optional: Any) -> Message:
    """Build a message from text or a list of content blocks, leaving out empty optional keys."""
    built = {"role": ROLES.get(role, role), "content": content}
    parts = optional.pop("parts", None) if optional else None
    if type(content) is not str:
        built["content"], content_parts, calls = _split_content(content)
        if content_parts:
            parts = [*(parts or ()), *content_parts]
        if calls and not optional.get("tool_calls"):  # the blocks repeat those given
            optional["tool_calls"] = calls
    if parts:
        built["parts"] = parts
    for key, value in optional.items():
        if value is not None and (
            not ((kind := type(value)) is list or kind is dict or kind is str) or value
        ):
            built[key] = value
    return Message(built)


def to_message(data: Json, role: str = "assistant") -> Message | None:
    """Read text, or a dict with a message's keys, as a message."""
    if type(data) is Message and "role" in data and type(data.get("content")) is str:
        return data
    if type(data) is str:
        return Message(role=role, content=data)
    if type(data) is dict and len(data) == 2 and type(data.get("role")) is type(data.get("content")) is str:
        return Message(role=ROLES.get(data["role"], data["role"]), content=data["content"])
    if not isinstance(data, dict) or not _MESSAGE_KEYS.intersection(data) or "choices" in data:
        return None
    optional = dict(data)
    role, content = optional.pop("role", role), optional.pop("content", None)
    if type(optional.get("parts", [])) is not list or type(role) is not str:
        return None
    if type(calls := optional.get("tool_calls")) is list:
        optional["tool_calls"] = [_tool_call(call) for call in calls if isinstance(call, dict)]
    return message(role, "" if content is None else content, **optional)


def to_messages(value: object) -> list[Message]:
    """Read a chat model's input: text, `{"messages": ...}`, or messages and (role, text) pairs."""
    if isinstance(value, dict) and "messages" in value:
        value = value["messages"]
    items: Any = value if isinstance(value, list | tuple) else [value]
    messages = []
    for item in items:
        is_pair = isinstance(item, list | tuple) and len(item) == 2 and type(item[0]) is str
        read = message(*item) if is_pair else to_message(item, "user")
        if read is None:
            raise TypeError(
                f"a chat model cannot read a {type(item).__name__} as a message; "
                "pass text, (role, text) pairs, or dicts with a role and content"
            )
        messages.append(read)
    return messages


def parse_json(text: str) -> Json:
    """Text that was broken off, or was never JSON, stays text. No text at all is an empty object."""
    try:
        return json.loads(text) if text else {}
    except ValueError, RecursionError:
        return text


_MESSAGE_KEYS = frozenset({"content", "tool_calls", "usage", "parts"})
_TOOL_CALL_BLOCKS = frozenset({"tool_use", "tool_call", "function_call"})
_FRAGMENT_BLOCKS = frozenset({"tool_call_chunk", "input_json_delta"})


def _tool_call(call: dict[str, Any]) -> Fields:
    function = call["function"] if isinstance(call.get("function"), dict) else call
    arguments = function.get("arguments", function.get("args", function.get("input")))
    read = Fields({"id": call.get("id"), "name": function.get("name"), "arguments": arguments})
    if call.get("index") is not None:
        read["index"] = call["index"]
    return read


def _split_content(content: object) -> tuple[str, list[object], list[Fields]]:
    """Text, the reasoning and media beside it, and tool calls."""
    texts: list[str] = []
    parts: list[object] = []
    calls: list[Fields] = []
    blocks: Any = content if type(content) is list else [] if content is None else [content]
    for block in blocks:
        kind = block.get("type") if type(block) is dict else None
        if kind is None and issubclass(type(block), str):
            texts.append(block if type(block) is str else whole_snapshot(block).data)  # it may be a secret
        elif type(kind) is not str:
            parts.append(block)
        elif kind in ("text", "input_text", "output_text") and type(block.get("text")) is str:
            texts.append(block["text"])
        elif kind in ("reasoning", "thinking"):
            if reasoning := _reasoning_text(block):
                parts.append(reasoning_part(reasoning))
        elif kind in _TOOL_CALL_BLOCKS:
            calls.append(_tool_call(block))
        elif kind not in _FRAGMENT_BLOCKS:
            parts.append(Fields(block))
    return "".join(texts), parts, calls


def reasoning_part(text: str) -> Fields:
    return Fields(type="reasoning", content=text)


def _reasoning_text(block: dict[str, Any]) -> str:
    summary = block["summary"] if type(block.get("summary")) is list else []
    texts = [block.get(key) for key in ("reasoning", "thinking", "content", "text")]
    texts += [item.get("text") for item in summary if type(item) is dict]
    return "".join(text for text in texts if type(text) is str)
