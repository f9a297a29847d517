"""Messages as LangChain, the providers' wrappers and people write them, in runtree's one shape."""

from types import SimpleNamespace

from runtree.model import limits
from runtree.model.fields import Json, Message
from runtree.model.messages import ROLES, message, to_message
from runtree.model.providers import anthropic, langchain, openai
from runtree.model.providers.api import Object

MISSHAPEN = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, RecursionError)
"""What reading raises where a value only looks like a known shape. The value is then kept as it came."""

_take_openai = openai.APIS["/chat/completions"].take_inputs
_take_anthropic = anthropic.APIS["/v1/messages"].take_inputs
_PLAIN_KEYS = frozenset({"role", "content", "tool_call_id", "name"})
_OPENAI_KEYS = frozenset({"refusal", "function_call", "reasoning_content", "audio"})
_LANGCHAIN_DEFAULTS: Object = {
    "content": "",
    "additional_kwargs": {},
    "response_metadata": {},
    "tool_calls": [],
    "invalid_tool_calls": [],
}
_LANGCHAIN_TYPES = {
    f"{name}Message{ending}": name.lower()
    for name in ("AI", "Human", "System", "Tool", "Function", "Chat")
    for ending in ("", "Chunk")
}


def without_langchain_forms(value: Json, depth: int = 0) -> Json:
    """LangChain's serialised messages and documents, wherever they are, as runtree records the objects."""
    if depth > limits.DEPTH:
        return value
    if type(value) is list:
        return [
            without_langchain_forms(item, depth + 1) if type(item) is dict or type(item) is list else item
            for item in value
        ]
    if "type" in value:
        try:
            if (read := _langchain_object(value)) is not None:
                return read
        except MISSHAPEN:
            return value
    return {
        key: without_langchain_forms(item, depth + 1) if type(item) is dict or type(item) is list else item
        for key, item in value.items()
    }


def read_conversation(turns: list[Json]) -> list[Message]:
    messages = []
    for turn in turns:
        if type(turn) is dict and len(turn) == 2 and type(turn.get("content")) is str and "role" in turn:
            messages.append(plain := Message(turn))
            plain["role"] = ROLES.get(turn["role"]) or _role(turn)
        else:
            messages += read_turn(turn)
    return messages


def read_turn(turn: Json) -> list[Message]:
    """Some providers put several tools' results in one turn, and each is a message."""
    if type(turn) is str:
        return [message("user", turn)]
    if type(turn) is list:
        role, content = turn
        return read_turn({"role": role, "content": content})
    if "type" in turn and type(read := _langchain_object(turn)) is Message:
        return [read]
    role, content, calls = _role(turn), turn.get("content"), turn.get("tool_calls")
    if type(content) is list:
        kinds = [block.get("type") for block in content if type(block) is dict]
        if "tool_result" in kinds:
            return list(_take_anthropic({"messages": [turn]})["messages"])
        if "tool-result" in kinds or "tool-call" in kinds:
            return _ai_sdk_turn(role, content)
    if type(content) is str and _PLAIN_KEYS.issuperset(turn) and all(turn.values()):
        return [Message(turn, role=ROLES.get(role, role))]
    if (calls and ("function" in calls[0] or "custom" in calls[0])) or not _OPENAI_KEYS.isdisjoint(turn):
        return list(_take_openai({"messages": [turn]})["messages"])
    return [to_message(turn) or message(role, None, parts=[turn] if len(turn) > 1 else None)]


def _role(turn: Object) -> str:
    if type(role := turn["role"]) is not str:
        raise TypeError("a role is text")
    return role


def _ai_sdk_turn(role: str, blocks: list[Object]) -> list[Message]:
    """Vercel's AI SDK."""
    results, rest = [], []
    for block in blocks:
        call_id, name = block.get("toolCallId"), block.get("toolName")
        if block.get("type") == "tool-result":
            output: Json = block.get("output", block.get("result"))
            is_text = type(output) is dict and output.get("type") == "text"
            content = output["value"] if is_text else output
            results.append(message("tool", content, name=name, tool_call_id=call_id))
        elif block.get("type") == "tool-call":
            arguments = block.get("input", block.get("args"))
            rest.append({"type": "tool_call", "id": call_id, "name": name, "arguments": arguments})
        else:
            rest.append(block)
    return [message(role, rest), *results] if rest else results


def _langchain_object(value: Object) -> Object | None:
    """Its `dumpd` wraps an object's fields, and LangSmith's serialiser gives them bare."""
    kind: str = value["type"]
    if kind == "constructor" and "lc" in value:
        kind, value = value["id"][-1], value["kwargs"]
        if kind in _LANGCHAIN_TYPES:
            return _langchain_message(value, _LANGCHAIN_TYPES[kind])
    elif "additional_kwargs" in value and "content" in value:
        return _langchain_message(value, _LANGCHAIN_TYPES.get(kind, kind))
    elif len(value) == 2 and type(data := value.get("data")) is dict and "additional_kwargs" in data:
        return _langchain_message(data, kind)  # from `messages_to_dict`
    if kind != "Document" or not ("page_content" in value or "pageContent" in value):
        return None
    return {
        "page_content" if key == "pageContent" else key: item
        for key, item in value.items()
        if key != "type" and item is not None
    }


def _langchain_message(fields: Object, kind: str) -> Message:
    source = SimpleNamespace(_LANGCHAIN_DEFAULTS | fields, type=kind)
    if source.tool_calls:  # the whole calls, of which a merged chunk also has the fragments
        source.tool_call_chunks = None
    read = langchain.read_message(source)
    _role(read)
    return read
