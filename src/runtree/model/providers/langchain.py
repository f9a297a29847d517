"""LangChain's messages, documents and prompt values."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any
lazy import json

from runtree.model.fields import Fields, Message
from runtree.model.messages import ROLES, message, reasoning_part
from runtree.model.reading import attributes_of, placeholder
from runtree.model.usage import counted_usage
lazy from runtree.model.secrets import REDACTED

_CHUNK_ROLES = {
    f"{name}MessageChunk": name.lower() for name in ("AI", "Human", "System", "Tool", "Function", "Chat")
}


def read_message(source: object) -> Message:
    """An agent's whole history is read again at each step, so this makes few calls."""
    fields = attributes_of(source)
    kind, extra, response = fields["type"], fields["additional_kwargs"], fields["response_metadata"]
    role = fields.get("role") or _CHUNK_ROLES.get(kind, kind)
    read: dict[str, Any] = {"role": ROLES.get(role, role), "content": fields["content"]}
    if extra and type(reasoning := extra.get("reasoning_content")) is str and reasoning:
        read["parts"] = [reasoning_part(reasoning)]
    if "tool_calls" in fields:
        if fields["tool_calls"] or fields.get("invalid_tool_calls") or fields.get("tool_call_chunks"):
            read["tool_calls"] = _tool_calls(fields)
        if (usage := fields.get("usage_metadata")) and (usage := counted_usage(usage)):
            read["usage"] = usage
    if response and (reason := response.get("finish_reason") or response.get("stop_reason")):
        read["finish_reason"] = reason
    if name := fields.get("name"):
        read["name"] = name
    if "tool_call_id" in fields:
        if fields["tool_call_id"]:
            read["tool_call_id"] = fields["tool_call_id"]
        if (artifact := fields.get("artifact")) is not None:
            read["artifact"] = artifact
        if fields.get("status") == "error":
            read["status"] = "error"
    # LangChain makes up an id for every message; only a provider's or the program's own says anything.
    if (own_id := fields.get("id")) and kind not in _CHUNK_ROLES and not own_id.startswith("lc_"):
        read["id"] = own_id
    return Message(read) if type(read["content"]) is str and "artifact" not in read else message(**read)


def _tool_calls(fields: dict[str, Any]) -> list[Fields]:
    if fragments := fields.get("tool_call_chunks"):
        return [_fragment(part, is_last=fields.get("chunk_position") == "last") for part in fragments]
    return [
        Fields({"id": call.get("id"), "name": call.get("name"), "arguments": call.get("args")})
        for call in (*fields["tool_calls"], *fields["invalid_tool_calls"])
    ]


def _fragment(part: dict[str, Any], *, is_last: bool) -> Fields:
    """A streamed reply is still a chunk once merged, and its whole calls are still fragments."""
    call = Fields(id=part.get("id"), name=part.get("name"), arguments=part.get("args") or "")
    if is_last and call["id"] and call["name"]:
        with suppress(ValueError, RecursionError):
            return Fields(call, arguments=json.loads(call["arguments"]))
    return Fields(call, index=part.get("index"))


def _document(source: object) -> Fields:
    fields = attributes_of(source)
    document = Fields(page_content=fields["page_content"], metadata=fields["metadata"])
    if fields.get("id") is not None:
        document["id"] = fields["id"]
    return document


CONVERTERS: dict[str, Callable[[Any], object]] = {
    "langchain_core.messages.base.BaseMessage": read_message,
    "langchain_core.documents.base.Document": _document,
    "langchain_core.prompt_values.ChatPromptValue": lambda value: Fields(
        messages=attributes_of(value)["messages"]
    ),
    "langchain_core.prompt_values.StringPromptValue": lambda value: attributes_of(value)["text"],
    # A runnable's fields are its whole configuration and clients, which is no part of a call's data.
    "langchain_core.runnables.base.Runnable": placeholder,
    "langsmith.secret.LangSmithSecret": lambda secret: REDACTED,
    "langgraph.types.Send": lambda send: {"node": send.node, "arg": send.arg},
}
