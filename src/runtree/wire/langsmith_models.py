"""What a model run was asked and what it answered, from the shapes that LangSmith's SDKs send."""

from contextlib import suppress
from typing import NamedTuple

from runtree.model.fields import Json, Message
from runtree.model.messages import message
from runtree.model.providers import anthropic, openai
from runtree.model.providers.api import Api, Object, nonzero, text_of, tool_definition
from runtree.model.state import RunType
from runtree.model.usage import Usage
from runtree.wire.langsmith_messages import MISSHAPEN, read_conversation, read_turn

_CHAT, _RESPONSES = openai.APIS["/chat/completions"], openai.APIS["/responses"]
_COMPLETIONS, _ANTHROPIC = openai.APIS["/completions"], anthropic.APIS["/v1/messages"]
_COSTS = ("input_cost", "output_cost")
_CAMEL_COUNTS = {"promptTokens": "input_tokens", "completionTokens": "output_tokens"}
_REPLY_KEYS = ("role", "content", "parts", "tool_calls", "refusal", "function_call", "reasoning_content")
_ENVELOPE_KEYS = frozenset(
    {*_REPLY_KEYS, "choices", "message", "messages", "generations", "usage", "usage_metadata", "model"}
)
_PROVIDERS_KEYS = frozenset({"object", "stop_reason", "llm_output", "llmOutput", "additional_kwargs", "lc"})


class Reply(NamedTuple):
    outputs: Object
    run_type: RunType | None = None  # where its shape tells
    usage: Json = None
    model: Json = None


def read_request(inputs: Object, parameters: Object, is_chat: bool) -> tuple[Object, RunType | None]:
    """The inputs, and the run's type where their shape tells. Settings such as `temperature` stay."""
    try:
        request = dict(inputs)
        if type(turns := request.get("messages")) is list:
            if len(turns) == 1 and type(turns[0]) is list and not _is_pair(turns[0]):
                turns = turns[0]  # LangChain's batch of one
            system = [message("system", request.pop("system"))] if request.get("system") else []
            request["messages"] = system + read_conversation(turns)
        elif is_chat and type(request.get("input")) in (str, list):
            given = {key: request.pop(key, None) for key in ("input", "instructions")}
            request = _RESPONSES.take_inputs(given) | request
        elif type(prompts := request.get("prompts")) is list and len(prompts) == 1:
            return {"prompt": request.pop("prompts")[0]} | request, "llm"
        else:
            return inputs, "llm" if "prompt" in inputs and not is_chat else None
        if type(tools := request.get("tools") or parameters.get("tools")) is list:
            request["tools"] = list(map(_tool, tools))
        return request, "chat_model"
    except MISSHAPEN:
        return inputs, None


def read_reply(outputs: Object) -> Reply:
    try:
        if reply := _reply(outputs):
            added = {key: outputs[key] for key in outputs if key not in _ENVELOPE_KEYS}
            return reply._replace(outputs=added | reply.outputs) if added and _is_by_hand(outputs) else reply
        if len(outputs) == 1:  # the SDKs wrap a result that is no dict
            inner = outputs.get("output") or outputs.get("outputs")
            if type(inner) is dict and (reply := _reply(inner)):
                return reply
    except MISSHAPEN:
        pass
    return Reply(outputs, usage=outputs.get("usage"))


def read_usage(reported: Json) -> Usage | None:
    """Under runtree's names. Its numbers are checked when the entry is adopted."""
    if not isinstance(reported, dict):
        return None
    usage: Usage = {}
    for name, count in reported.items():
        if type(count) is dict:
            if not name.endswith("_cost_details") and (details := {k: n for k, n in count.items() if n}):
                usage[name] = details
        elif count is not None and name not in _COSTS:
            usage["cost" if name == "total_cost" else name] = count
    costs = [cost for name in _COSTS if type(cost := reported.get(name)) in (int, float)]
    if costs and "cost" not in usage:
        with suppress(OverflowError):
            usage["cost"] = sum(costs)
    return usage or None


def _is_by_hand(outputs: Object) -> bool:
    """What a provider adds to a reply is dropped, and what a program adds to one may be its point."""
    return _PROVIDERS_KEYS.isdisjoint(outputs)


def _is_pair(turn: list[Json]) -> bool:
    return len(turn) == 2 and type(turn[0]) is str


def _tool(tool: Json) -> Json:
    if type(tool) is not dict:
        return tool
    if "input_schema" in tool:
        return tool_definition(tool, "input_schema")
    if tool.get("type") != "function":
        return tool
    function = tool.get("function", tool)
    return tool_definition(function, "inputSchema" if "inputSchema" in function else "parameters")


def _reply(outputs: Object) -> Reply | None:
    if "role" in outputs or "additional_kwargs" in outputs or "lc" in outputs:
        return _message_reply(outputs)
    if outputs.get("generations"):
        return _langchain_reply(outputs)
    if choices := outputs.get("choices"):
        if "message" in choices[0]:
            return _provider_reply(_CHAT, outputs)
        return _provider_reply(_COMPLETIONS, outputs) if "text" in choices[0] else None
    if outputs.get("object") == "response":
        return _provider_reply(_RESPONSES, outputs)
    if type(turn := outputs.get("message")) is dict:
        return _message_reply(outputs | turn)
    if type(turns := outputs.get("messages")) is list and len(turns) == 1:
        return _message_reply(outputs | turns[0])
    return None


def _message_reply(body: Object) -> Reply | None:
    if "role" not in body:
        (reply,) = read_turn(body)
        return Reply(reply, "chat_model", reply.get("usage"))
    if body.get("content") is None and not body.get("tool_calls"):
        return None
    (reply,) = read_turn({key: body[key] for key in _REPLY_KEYS if key in body})
    if reason := body.get("finish_reason") or body.get("stop_reason"):
        reply["finish_reason"] = reason
    if own_id := body.get("id"):
        reply["id"] = own_id
    usage = body.get("usage")
    if usage and "stop_reason" in body:
        (reader := _ANTHROPIC.reader()).read_body(body)
        usage = reader.usage
    return Reply(reply, "chat_model", usage, body.get("model"))


def _provider_reply(api: Api, body: Object) -> Reply | None:
    (reader := api.reader()).read_body(body)
    if reader.whole is None:
        return None
    if api.run_type == "llm":
        texts = [choice["content"] for choice in (reader.whole, *reader.alternatives())]
        return Reply(_text_outputs(texts), "llm", reader.usage, reader.model)
    details = nonzero(id=reader.id, finish_reason=reader.finish_reason, alternatives=reader.alternatives())
    return Reply(Message(reader.whole, **details), "chat_model", reader.usage, reader.model)


def _langchain_reply(outputs: Object) -> Reply:
    generations = outputs["generations"]
    choices = generations[0] if len(generations) == 1 and type(generations[0]) is list else generations
    summary = outputs.get("llm_output") or outputs.get("llmOutput") or {}
    counts = summary.get("tokenUsage") or {}
    usage = summary.get("token_usage") or {ours: counts.get(theirs) for theirs, ours in _CAMEL_COUNTS.items()}
    model = text_of(summary.get("model_name"))
    if "message" not in choices[0]:
        return Reply(_text_outputs([choice["text"] for choice in choices]), "llm", usage, model)
    reply, *alternatives = (read_turn(choice["message"])[0] for choice in choices)
    if alternatives:
        reply["alternatives"] = alternatives
    return Reply(reply, "chat_model", reply.get("usage") or usage, model)


def _text_outputs(texts: list[Json]) -> Object:
    return {"output": texts[0]} | nonzero(alternatives=texts[1:])
