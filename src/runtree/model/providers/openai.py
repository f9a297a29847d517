"""OpenAI's chat, responses, completions and embeddings APIs, and the servers that imitate them."""

from collections import defaultdict
from typing import Any

from runtree.model.fields import Fields, Message
from runtree.model.joining import join
from runtree.model.messages import message, parse_json, reasoning_part, to_message
from runtree.model.providers.api import (
    Api,
    Chunk,
    Object,
    Reader,
    nonzero,
    object_of,
    objects_of,
    read_turns,
    reasoning_token,
    text_of,
    tool_definition,
    tool_fragment,
    with_tools,
)
from runtree.model.usage import Usage, counted_usage

_CALL_ITEMS = ("function_call", "custom_tool_call")
_RESULT_ITEMS = ("function_call_output", "custom_tool_call_output")
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


def _usage(reported: Object, input_name: str, output_name: str, model: str | None) -> Usage | None:
    inputs, outputs = (object_of(reported.get(f"{name}_details")) for name in (input_name, output_name))
    usage = counted_usage(
        {
            "input_tokens": reported.get(input_name),
            "output_tokens": reported.get(output_name),
            "total_tokens": reported.get("total_tokens"),
            "input_token_details": nonzero(
                cache_read=inputs.get("cached_tokens"),
                cache_creation=inputs.get("cache_write_tokens"),
                audio=inputs.get("audio_tokens"),
            ),
            "output_token_details": nonzero(
                reasoning=outputs.get("reasoning_tokens"), audio=outputs.get("audio_tokens")
            ),
            "cost": reported.get("cost"),  # routers say what they charged
        }
    )
    if usage and "output_tokens" in usage:
        # Some servers count reasoning in the total alone.
        uncounted = usage["total_tokens"] - usage.get("input_tokens", 0) - usage["output_tokens"]
        if uncounted == outputs.get("reasoning_tokens"):
            usage["output_tokens"] += uncounted
        elif uncounted > 0 and not outputs and "gemini" in (model or ""):  # it does not itemise them either
            usage["output_tokens"] += uncounted
            usage["output_token_details"] = {"reasoning": uncounted}
    return usage


def _tools(request: Object) -> list[Object]:
    tools = objects_of(request.pop("tools", None))
    tools += [{"function": function} for function in objects_of(request.pop("functions", None))]
    return [
        tool_definition(object_of(tool.get("function", tool)), "parameters")
        if tool.get("type", "function") == "function"
        else tool
        for tool in tools
    ]


def _tool_call(call: Object, call_id: object) -> Fields:
    """A custom tool takes free text as its `input`, and a function takes JSON."""
    arguments = call.get("arguments", call.get("input"))
    if "arguments" in call and type(arguments) is str:
        arguments = parse_json(arguments)
    return Fields({"id": call_id, "name": call.get("name"), "arguments": arguments})


def _chat_message(turn: Object, is_chunk: bool = False) -> Message:
    role, content = turn.get("role"), turn.get("content")
    if len(turn) == 3 and type(content) is str and _is_tool_result(turn):
        return Message(turn)
    calls = objects_of(turn.get("tool_calls"))
    if legacy_call := turn.get("function_call"):
        calls.append({"function": legacy_call, "index": 0})
    parts: list[Any] = []
    if reasoning := text_of(turn.get("reasoning_content") or turn.get("reasoning")):
        parts.append(reasoning_part(reasoning))
    if audio := turn.get("audio"):
        parts.append(Fields(object_of(audio), type="audio"))
    return message(
        text_of(role) or "assistant",
        content or turn.get("refusal") or "",
        parts=parts,
        tool_calls=[_chat_call(call, is_chunk) for call in calls],
        name=turn.get("name"),
        tool_call_id=turn.get("tool_call_id"),
    )


def _is_tool_result(turn: Object) -> bool:
    return text_of(turn.get("role")) == "tool" and bool(text_of(turn.get("tool_call_id")))


def _chat_call(call: Object, is_fragment: bool) -> Fields:
    inner = object_of(call.get("function") or call.get("custom"))
    if not is_fragment:
        return _tool_call(inner, call.get("id"))
    text = inner.get("arguments", inner.get("input")) or ""
    return Fields(id=call.get("id"), name=inner.get("name"), arguments=text, index=call.get("index"))


def _take_chat(request: Object) -> Object:
    return with_tools(
        read_turns(request.pop("messages"), lambda turn: [_chat_message(turn)]), _tools(request)
    )


class _OpenAIReader(Reader):
    def _note_totals(self, body: Object, input_name: str, output_name: str) -> None:
        self.note_names(body)
        if tier := text_of(body.get("service_tier")):
            self.terms = (("service_tier", tier),)
        if reported := object_of(body.get("usage")):  # in a stream, each is the total so far
            self.usage = _usage(reported, input_name, output_name, self.model) or self.usage
        if error := body.get("error"):
            self.note_failure(error)


class _ChatReader(_OpenAIReader):
    """The first choice is the reply."""

    def __init__(self) -> None:
        self._others: defaultdict[object, list[Message | None]] = defaultdict(list)

    def read_body(self, body: Object) -> None:
        self._note_totals(body, "prompt_tokens", "completion_tokens")
        for index, choice in enumerate(objects_of(body.get("choices"))):
            if index:
                self._others[index].append(self._message(choice))
            else:
                self.whole, self.finish_reason = self._message(choice), choice.get("finish_reason")

    def read_event(self, event: Object) -> Chunk:
        if not self.model or event.get("usage") or "error" in event:
            self._note_totals(event, "prompt_tokens", "completion_tokens")
        first: Chunk = None
        for choice in event.get("choices") or ():
            delta = choice.get("delta")
            # Nearly every event holds a piece of text and no more.
            if not (delta and len(delta) == 1 and type(chunk := delta.get("content")) is str):
                chunk = self._chunk(choice)
            if index := choice.get("index"):
                self._others[index] += [to_message(chunk)] if chunk else []
                continue
            first = chunk
            if reason := choice.get("finish_reason"):
                self.finish_reason, self.is_complete = reason, True
        return first

    def alternatives(self) -> list[Message]:
        return [join(chunks) for chunks in self._others.values() if chunks]

    def _message(self, choice: Object) -> Message:
        return _chat_message(object_of(choice.get("message")))

    def _chunk(self, choice: Object) -> Chunk:
        delta = object_of(choice.get("delta"))
        if len(delta) == 2 and "role" in delta and type(text := delta.get("content")) is str:
            return text  # some servers repeat the role with each token
        chunk = _chat_message(delta, is_chunk=True)
        return chunk if len(chunk) > 2 else text_of(chunk["content"])


class _CompletionReader(_ChatReader):
    def _message(self, choice: Object) -> Message:
        return message("assistant", text_of(choice.get("text")))

    def _chunk(self, choice: Object) -> Chunk:
        return text_of(choice.get("text"))


class _EmbeddingReader(_OpenAIReader):
    """Vectors are large and tell a person nothing, so only their number and size are kept."""

    def read_body(self, body: Object) -> None:
        self._note_totals(body, "prompt_tokens", "completion_tokens")
        items = objects_of(body.get("data"))
        vector = (items[0].get("embedding") if items else None) or ()
        # As text, a vector is 32-bit floats in base64.
        dimensions = len(vector.rstrip("=")) * 6 // 32 if type(vector) is str else len(vector)
        self.whole = {"embeddings": len(items), "dimensions": dimensions}


def _item_message(item: Object) -> Message:
    kind = item.get("type", "message")
    if kind in _CALL_ITEMS:
        return message("assistant", "", tool_calls=[_tool_call(item, item.get("call_id"))])
    if kind in _RESULT_ITEMS:
        return message("tool", item.get("output"), tool_call_id=item.get("call_id"))
    if kind == "reasoning":
        texts = [part.get("text") for key in ("summary", "content") for part in objects_of(item.get(key))]
        return reasoning_token("".join(map(text_of, texts))) or message("assistant", "")
    if kind != "message" or "content" not in item:
        return message("tool" if text_of(kind).endswith("_output") else "assistant", [item])
    content = item["content"]
    if type(content) is list:
        content = [part["refusal"] if part.get("type") == "refusal" else part for part in objects_of(content)]
    return message(text_of(item.get("role")) or "user", content)


def _item_messages(items: list[Object]) -> list[Message]:
    """The reasoning, text and tool calls of one turn are separate items, and become one message."""
    messages: list[Message] = []
    for item in items:
        read = _item_message(item)
        last = messages[-1] if messages else None
        is_new_turn = "role" in item and "id" not in item and last and last["content"]  # written by hand
        if last is None or is_new_turn or not read["role"] == last["role"] == "assistant":
            messages.append(read)
            continue
        for key in read.keys() - {"role"}:
            last[key] = last[key] + read[key] if key in last else read[key]
    return messages


def _take_responses(request: Object) -> Object:
    given, instructions = request.pop("input", None), request.pop("instructions", None)
    messages = [message("system", instructions)] if instructions else []
    messages += [message("user", given)] if type(given) is str else _item_messages(objects_of(given))
    return with_tools(messages, _tools(request))


class _ResponseReader(_OpenAIReader):
    def read_body(self, body: Object) -> None:
        self._note_totals(body, "input_tokens", "output_tokens")
        items = objects_of(body.get("output"))
        if self.usage and (searches := sum(item.get("type") == "web_search_call" for item in items)):
            self.usage["web_searches"] = searches
        self.finish_reason = object_of(body.get("incomplete_details")).get("reason") or body.get("status")
        if messages := _item_messages(items):
            self.whole = Message(join(messages), role="assistant") if len(messages) > 1 else messages[0]

    def read_event(self, event: Object) -> Chunk:
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                return text_of(event.get("delta"))
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                return reasoning_token(event.get("delta"))
            case "response.function_call_arguments.delta" | "response.custom_tool_call_input.delta":
                return tool_fragment(event.get("output_index"), event.get("delta"))
            case "response.output_item.added":
                if (item := object_of(event.get("item"))).get("type") in _CALL_ITEMS:
                    return tool_fragment(event.get("output_index"), "", item.get("call_id"), item.get("name"))
            case "response.created":
                self.note_names(object_of(event.get("response")))
            case "error":
                self.note_failure(event.get("error") or event)
            case kind if kind in _LAST_EVENTS:
                self.is_complete = True
                self.read_body(object_of(event.get("response")))
        return None


def _take(key: str) -> Any:
    return lambda request: {key: request.pop(key, None)}


APIS = {
    "/chat/completions": Api("openai.chat.completions", "chat_model", _take_chat, _ChatReader),
    "/responses": Api("openai.responses", "chat_model", _take_responses, _ResponseReader),
    "/responses/compact": Api("openai.responses.compact", "chat_model", _take_responses, _ResponseReader),
    "/completions": Api("openai.completions", "llm", _take("prompt"), _CompletionReader),
    "/embeddings": Api("openai.embeddings", "embedding", _take("input"), _EmbeddingReader),
}
