"""What a run holds, as a span's attributes. Writers add fields to `parts`."""

from msgspec.json import encode as encode_json

from runtree.model.fields import Json
from runtree.model.messages import to_message
from runtree.model.run import RunFields
from runtree.model.state import MODEL_TYPES
from runtree.model.usage import Usage, itemised_cache_writes
from runtree.wire import otlp_attributes as names
from runtree.wire.otlp_fields import Value, attributes, text_head
from runtree.wire.otlp_messages import (
    Object,
    text_message,
    write_messages,
    write_reply,
    write_tools,
)

_TYPE_FIELDS = {
    (key, is_text): attributes({type_key: names.TEXT if is_text else names.JSON})
    for key, type_key in names.TYPED_BY.items()
    for is_text in (True, False)
}
_IS_PROMPT = attributes({names.IS_PROMPT: True})
_LARGEST_INTEGER = (1 << 63) - 1


def write_details(run: RunFields, parts: list[bytes]) -> None:
    """All but the inputs and outputs."""
    state = run._state
    described: dict[str, Value | None] = {}
    metadata = state.redactor.view(state.metadata) if state.metadata.data else {}
    if metadata:
        _write_json(names.METADATA, metadata, parts)
        thread = metadata.get("thread_id") or metadata.get("session_id") or metadata.get("conversation_id")
        described[names.CONVERSATION_ID] = _identifier(thread)
        described[names.USER_ID] = _identifier(metadata.get("user_id"))
    if state.tags:
        described[names.TAGS] = run.tags
    if state.reference_example_id:
        described[names.EXAMPLE_ID] = state.reference_example_id
    if state.usage:
        _write_json(names.USAGE, state.usage, parts)
        if run.counts_own_usage:  # backends add up the spans of a trace
            described |= _token_counts(state.usage)
    if state.model or state.run_type in MODEL_TYPES:
        described |= _model_call(run, metadata)
    elif state.run_type == "tool":
        described[names.TOOL_CALL_ID] = _identifier((run._view_of(state.outputs) or {}).get("tool_call_id"))
    if described:
        parts.append(attributes(described))


def write_content(run: RunFields, parts: list[bytes]) -> None:
    """Each value is sent once, under the most specific name that fits it."""
    state = run._state
    kind, view = state.run_type, state.redactor.view
    is_chat = kind == "chat_model" or kind == "llm"
    if state.inputs is not None:
        given = view(state.inputs.snapshot)
        if not (is_chat and _write_request(state.inputs.wrap(given), parts)):
            _write_value(names.TOOL_ARGUMENTS if kind == "tool" else names.INPUT, given, parts)
        if kind == "retriever" and type(query := state.inputs.wrap(given).get("query")) is str:
            _write_text(names.QUERY, query.encode(), parts)
    if state.outputs is not None:
        result = view(state.outputs.snapshot)
        if is_chat and (reply := _reply(result, kind)):
            _write_json(names.OUTPUT_MESSAGES, reply, parts)
        else:
            _write_value(names.TOOL_RESULT if kind == "tool" else names.OUTPUT, result, parts)


def _write_text(key: str, text: bytes, parts: list[bytes]) -> None:
    parts += text_head(key, len(text)), text


def _write_json(key: str, data: Json, parts: list[bytes]) -> None:
    _write_text(key, encode_json(data), parts)


def _write_value(key: str, value: Json, parts: list[bytes]) -> None:
    is_text = type(value) is str
    text = value.encode() if is_text else encode_json(value)
    parts += text_head(key, len(text)), text, _TYPE_FIELDS[key, is_text]


def _write_request(inputs: Object, parts: list[bytes]) -> bool:
    """False where the inputs hold neither messages nor a prompt."""
    others = dict(inputs)
    messages = write_messages(others.pop("messages")) if "messages" in others else None
    if messages is None and "messages" not in inputs and type(others.get("prompt")) is str:
        messages = [text_message("user", others.pop("prompt"))]
        parts.append(_IS_PROMPT)
    if messages is None:
        return False
    _write_json(names.INPUT_MESSAGES, messages, parts)
    if tools := write_tools(others.get("tools")):
        _write_json(names.TOOLS, tools, parts)
        del others["tools"]
    if others:
        _write_json(names.OTHER_INPUTS, others, parts)
    return True


def _reply(result: Json, kind: str) -> list[Object] | None:
    if kind == "llm":
        return write_reply(to_message(result)) if type(result) is str else None
    return write_reply(result)


def _token_counts(usage: Usage) -> dict[str, Value | None]:
    counts: dict[str, Value | None] = {}
    for (group, name), key in names.TOKEN_COUNTS.items():
        holder = usage if group is None else usage.get(group)
        if isinstance(holder, dict) and name in holder:
            counts[key] = _number(holder[name], int)
    if written := itemised_cache_writes(usage):
        key = names.TOKEN_COUNTS["input_token_details", "cache_creation"]
        counts[key] = counts.get(key) or _number(written, int)
    return counts


def _model_call(run: RunFields, metadata: Object) -> dict[str, Value | None]:
    state = run._state
    described = _request_settings(metadata) if metadata else {}
    if (model := run.model) and described.setdefault(names.REQUEST_MODEL, model) != model:
        described[names.RESPONSE_MODEL] = model
    if state.first_chunk_us is not None:
        described[names.STREAM] = True
        described[names.FIRST_CHUNK_SECONDS] = (state.first_chunk_us - state.start_us) / 1e6
    reply = run._view_of(state.outputs) or {}
    if type(reason := reply.get("finish_reason") or metadata.get("finish_reason")) is str:
        described[names.FINISH_REASONS] = [reason]
    if "id" in reply:
        described[names.RESPONSE_ID] = _identifier(reply["id"])
    return described


def _request_settings(metadata: Object) -> dict[str, Value | None]:
    described: dict[str, Value | None] = {}
    if type(provider := metadata.get("ls_provider")) is str:
        described[names.PROVIDER] = names.PROVIDERS.get(provider, provider)
    if type(model := metadata.get("ls_model_name")) is str and model:
        described[names.REQUEST_MODEL] = model
    for given in (metadata, metadata.get("parameters")):
        if not isinstance(given, dict):
            continue
        for name in names.PARAMETERS.keys() & given:
            key, kind = names.PARAMETERS[name]
            if (number := _number(given[name], kind)) is not None:
                described[key] = number
        if stops := given.get("stop") or given.get("stop_sequences") or given.get("ls_stop"):
            stops = stops if type(stops) is list else [stops]
            described[names.STOP_SEQUENCES] = [stop for stop in stops if type(stop) is str] or None
    return described


def _identifier(value: Json) -> str | None:
    return str(value) if type(value) in (str, int) else None


def _number(value: Json, kind: type[int | float]) -> int | float | None:
    return kind(value) if type(value) in (int, float) and abs(value) <= _LARGEST_INTEGER else None
