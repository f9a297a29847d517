"""The inputs and outputs of another library's span."""

from runtree.model.entries import RunEntry
from runtree.model.fields import Json
from runtree.model.providers.api import text_of
from runtree.wire import otlp_attributes as names
from runtree.wire.langsmith_messages import without_langchain_forms
from runtree.wire.langsmith_models import read_reply, read_request, read_usage
from runtree.wire.otlp_reading import messages
from runtree.wire.otlp_reading.spans import Attributes, Span
from runtree.wire.otlp_reading.vocabulary import (
    COMPLETION,
    PROMPT,
    Lists,
    Object,
    in_order,
    structured,
    structured_if_container,
    take,
    take_json,
)

_INSTRUCTIONS = "gen_ai.system_instructions"
_HISTORY = "pydantic_ai.all_messages"
_ENTITY_INPUT, _ENTITY_OUTPUT = _ALWAYS_JSON = "traceloop.entity.input", "traceloop.entity.output"
# The attributes that may hold a whole value, the most specific first.
_INPUTS = (names.TOOL_ARGUMENTS, names.INPUT, PROMPT, _ENTITY_INPUT)
_OUTPUTS = (names.TOOL_RESULT, names.OUTPUT, COMPLETION, _ENTITY_OUTPUT, "final_result")
_MESSAGE_KEYS = frozenset({names.INPUT_MESSAGES, names.OUTPUT_MESSAGES, _INSTRUCTIONS, _HISTORY})
_CHAT_TYPES = ("chat_model", "llm")


def take_content(
    span: Span, run: RunEntry, attributes: Attributes, lists: Lists, sent: list[Json], choices: list[Json]
) -> None:
    """`sent` and `choices` are the messages that its events held."""
    reply = messages.as_reply(choices, are_choices=True) if choices else None
    if lists or not _MESSAGE_KEYS.isdisjoint(attributes):
        sent = _take_history(attributes, lists) or sent
        reply = _take_reply(attributes, lists) or reply
    is_chat = run.run_type in _CHAT_TYPES
    given, given_type = _take_value(attributes, _INPUTS, names.INPUT_TYPE)
    result, result_type = _take_value(attributes, _OUTPUTS, names.OUTPUT_TYPE)
    # A raw request repeats the messages, but is whole where an SDK's limit has dropped some of them.
    given = None if is_chat and sent and not span.dropped_attributes else _parsed(given, given_type)
    is_repeat = is_chat and reply and type(result) is str and '"choices"' not in result
    result = None if is_repeat else _parsed(result, result_type)
    run.inputs, run.outputs = _wrapped(given, "input"), _wrapped(result, "output")
    if is_chat:
        _take_request(run, attributes, lists, sent)
        _take_response(run, attributes, lists, reply)
        return
    if span.source.is_langchain or span.source.is_langsmith:
        run.inputs = run.inputs and without_langchain_forms(run.inputs)
        run.outputs = run.outputs and without_langchain_forms(run.outputs)
    if run.run_type == "embedding":
        _embedding(run, lists, sent)
        return
    if run.run_type == "retriever":
        _retrieval(run, attributes, lists, given)
    if sent:
        run.inputs = (run.inputs or {}) | {"messages": sent}
    if reply:
        run.outputs = reply if run.outputs is None else run.outputs | {"message": reply}
    if lists:
        _reranking(run, attributes, lists)


def _take_value(attributes: Attributes, keys: tuple[str, ...], type_key: str) -> tuple[Json, Json]:
    """The value and its media type."""
    for key in keys:
        if key in attributes:
            return attributes.pop(key), names.JSON if key in _ALWAYS_JSON else attributes.pop(type_key, None)
    return None, None


def _parsed(value: Json, media_type: Json) -> Json:
    """Many instrumentors call an object plain text."""
    return structured(value) if media_type == names.JSON else structured_if_container(value)


def _wrapped(value: Json, key: str) -> Object | None:
    return value if value is None or type(value) is dict else {key: value}


def _take_history(attributes: Attributes, lists: Lists) -> list[Json]:
    if flattened := lists.pop("llm.input_messages", None) or lists.pop(PROMPT, None):
        history = [messages.from_flattened(item, "user") for item in in_order(flattened)]
    else:
        history = _take_messages(attributes, names.INPUT_MESSAGES, "user")
        history = history or _before_answer(_take_messages(attributes, _HISTORY, "user"))
    if _INSTRUCTIONS in attributes:
        parts = structured_if_container(attributes.pop(_INSTRUCTIONS))
        written = {"parts": parts} if type(parts) is list else {"content": parts}
        history[:0] = messages.from_parts([written], "system")
    return history


def _before_answer(history: list[Json]) -> list[Json]:
    """What an agent was given. The turns that it added are in the runs below it."""
    asked = [
        index for index, item in enumerate(history) if isinstance(item, dict) and item.get("role") == "user"
    ]
    return history[: asked[-1] + 1] if asked else history


def _take_reply(attributes: Attributes, lists: Lists) -> Json:
    if flattened := lists.pop("llm.output_messages", None) or lists.pop(COMPLETION, None):
        read = [messages.from_flattened(item, "assistant") for item in in_order(flattened)]
    elif not (read := _take_messages(attributes, names.OUTPUT_MESSAGES, "assistant")):
        return None
    has_text = len(read) > 1 and all(isinstance(item, dict) and item.get("content") for item in read)
    return messages.as_reply(read, are_choices=has_text)


def _take_messages(attributes: Attributes, key: str, role: str) -> list[Json]:
    """JSON that an SDK's limit on length has cut short is shown as text."""
    written = structured(attributes.pop(key, None))
    return messages.from_parts(written if type(written) is list else [written], role) if written else []


def _take_request(run: RunEntry, attributes: Attributes, lists: Lists, sent: list[Json]) -> None:
    tools = _take_tools(attributes, lists) if lists or names.TOOLS in attributes else None
    prompts = [item.get("prompt.text") for item in in_order(lists.pop("llm.prompts", {}))]
    prompts = prompts or take(attributes, "llm.prompts", list) or []
    if run.run_type == "llm" and len(sent) == 1 and isinstance(sent[0], dict):
        prompts, sent = [sent[0].get("content")], []
    kind = None
    if run.inputs:
        raw = run.inputs["input"] if list(run.inputs) == ["input"] else None
        request = {"messages": raw} if type(raw) is list else run.inputs
        is_chat = run.run_type == "chat_model" and "prompt" not in request
        run.inputs, kind = read_request(request, {}, is_chat)
    if sent and kind != "chat_model":
        run.inputs, kind = {"messages": sent}, None
    elif prompts and kind != "chat_model":
        run.inputs, kind = {"prompt": prompts[0] if len(prompts) == 1 else prompts}, "llm"
    run.run_type = kind or run.run_type
    if tools:
        run.inputs = {"tools": tools} if run.inputs is None else {**run.inputs, "tools": tools}


def _take_response(run: RunEntry, attributes: Attributes, lists: Lists, reply: Json) -> None:
    """A provider's raw reply has more than the attributes that were made of it, such as the reasoning."""
    if texts := [item.get("completion.text") for item in in_order(lists.pop("llm.choices", {}))]:
        reply = reply or {"role": "assistant", "content": texts[0]}
    if run.outputs and (not reply or "choices" in run.outputs):
        raw = read_reply(run.outputs)
        run.usage, run.model = run.usage or read_usage(raw.usage), run.model or text_of(raw.model) or None
        if raw.run_type == "llm":
            run.outputs = raw.outputs
            return
        if raw.run_type:
            reply = raw.outputs
        elif not reply and len(run.outputs) == 1:
            match run.outputs:
                case {"output": str(text)}:
                    reply = {"role": "assistant", "content": text}
                case {"output": [{"role": _}, *_] as choices}:
                    reply = messages.as_reply(messages.from_parts(choices, "assistant"), are_choices=True)
    if not reply:
        return
    if run.run_type == "llm" and "content" in reply and "tool_calls" not in reply:
        run.outputs = {"output": reply["content"]}
        return
    given_reason = attributes.pop(names.FINISH_REASONS, None)
    if reason := messages.finish_reason(reply.get("finish_reason") or given_reason):
        reply["finish_reason"] = reason
    if names.RESPONSE_ID in attributes:
        reply["id"] = attributes.pop(names.RESPONSE_ID)
    run.outputs = reply


def _take_tools(attributes: Attributes, lists: Lists) -> list[Json]:
    tools = take_json(attributes, names.TOOLS, list) or in_order(lists.pop("llm.request.functions", {}))
    tools += [structured(item.get("tool.json_schema", item)) for item in in_order(lists.pop("llm.tools", {}))]
    return list(map(messages.tool, tools))


def _embedding(run: RunEntry, lists: Lists, sent: list[Json]) -> None:
    """As in runtree's own runs, only the number and size of the vectors are kept."""
    items = in_order(lists.pop("embedding.embeddings", {}))
    texts = [item["embedding.text"] for item in items if "embedding.text" in item]
    if texts := texts or [item.get("content") if isinstance(item, dict) else item for item in sent]:
        run.inputs = {"input": texts}
    if vectors := [vector for item in items if type(vector := item.get("embedding.vector")) is list]:
        run.outputs = {"embeddings": len(vectors), "dimensions": len(vectors[0])}


def _retrieval(run: RunEntry, attributes: Attributes, lists: Lists, given: Json) -> None:
    if query := take(attributes, names.QUERY, str):
        run.inputs = (run.inputs or {}) | {"query": query}
    elif type(given) is str:
        run.inputs = {"query": given}
    if found := in_order(lists.pop("retrieval.documents", {})) or take_json(
        attributes, "gen_ai.retrieval.documents", list
    ):
        run.outputs = {"documents": list(map(_document, found))}
    elif run.outputs and len(run.outputs) == 1 and type(run.outputs.get("output")) is list:
        run.outputs = {"documents": run.outputs["output"]}


def _reranking(run: RunEntry, attributes: Attributes, lists: Lists) -> None:
    if given := lists.pop("reranker.input_documents", None):
        documents = list(map(_document, in_order(given)))
        run.inputs = {"query": attributes.pop("reranker.query", None), "documents": documents}
    if kept := lists.pop("reranker.output_documents", None):
        run.outputs = {"documents": list(map(_document, in_order(kept)))}


def _document(item: Json) -> Json:
    if type(item) is not dict or "page_content" in item:
        return item
    others = dict(item)
    content, metadata = others.pop("content", ""), structured(others.pop("metadata", {}))
    return {"page_content": content, "metadata": metadata, **others}
