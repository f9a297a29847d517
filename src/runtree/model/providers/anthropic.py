"""Anthropic's messages API."""

from collections import defaultdict

from runtree.model.fields import Fields, Message
from runtree.model.messages import OWN_ROLES, message, parse_json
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
from runtree.model.usage import ADVISORS, Totals, Usage, counted_usage, to_usage

_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def _usage(reported: Object) -> Usage | None:
    """The top-level counts leave out compactions, attempts before a fallback, and advisors."""
    if not (iterations := objects_of(reported.get("iterations"))):
        return counted_usage(_counts(reported))
    own, advisors = Totals(), defaultdict[str, Totals](Totals)
    # Some details are only ever given for the whole.
    if any(each.get("type") in ("message", "fallback_message") for each in iterations):
        reported = {key: reported.get(key) for key in ("output_tokens_details", "server_tool_use")}
    for each in (reported, *iterations):
        is_advisor = each.get("type") == "advisor_message"
        (advisors[text_of(each.get("model"))] if is_advisor else own).add(_counts(each))
    return counted_usage(
        (own.result() or {}) | {ADVISORS: {name: sums.result() for name, sums in advisors.items()}}
    )


def _counts(reported: Object) -> Usage | None:
    """Anthropic's input count leaves out the tokens that were read from its cache or written to it."""
    inputs = [count for name in _INPUT_COUNTS if type(count := reported.get(name)) is int]
    return to_usage(
        {
            "input_tokens": sum(inputs) if inputs else None,
            "output_tokens": reported.get("output_tokens"),
            "input_token_details": nonzero(
                cache_read=reported.get("cache_read_input_tokens"),
                cache_creation=reported.get("cache_creation_input_tokens"),
                **object_of(reported.get("cache_creation")),
            ),
            "output_token_details": nonzero(
                reasoning=object_of(reported.get("output_tokens_details")).get("thinking_tokens")
            ),
            **nonzero(web_searches=object_of(reported.get("server_tool_use")).get("web_search_requests")),
        }
    )


def _turn_messages(turn: Object) -> list[Message]:
    """Tool results are blocks of a user's turn, and each becomes a message of its own."""
    role, content = text_of(turn.get("role")) or "user", turn.get("content")
    if type(content) is not list:
        return [message(role, content)]
    messages, rest, calls, text, is_usual = [], [], [], "", role in OWN_ROLES
    for given in content:
        block = given if type(given) is dict else object_of(given)
        kind = block.get("type")
        if kind == "tool_result":
            messages.append(_tool_result(block))
            continue
        rest.append(block)
        if kind == "text" and type(piece := block.get("text")) is str:
            text += piece
        elif kind == "tool_use":
            calls.append(
                Fields({"id": block.get("id"), "name": block.get("name"), "arguments": block.get("input")})
            )
        else:
            is_usual = False
    if rest or not messages:
        # `message` would give the same for text and tool calls, in twice the time.
        messages.append(Message({"role": role, "content": text}) if is_usual else message(role, rest))
        if calls and is_usual:
            messages[-1]["tool_calls"] = calls
    return messages


def _tool_result(block: Object) -> Message:
    content, call_id = block.get("content"), block.get("tool_use_id")
    if type(content) is str and type(call_id) is str and not block.get("is_error"):
        return Message({"role": "tool", "content": content, "tool_call_id": call_id})
    return message("tool", content, tool_call_id=call_id, status="error" if block.get("is_error") else None)


def _take_messages(request: Object) -> Object:
    system = request.pop("system", None)
    messages = [message("system", system)] if system else []
    messages += read_turns(request.pop("messages"), _turn_messages)
    tools = objects_of(request.pop("tools", None))
    return with_tools(
        messages,
        [tool_definition(tool, "input_schema") if "input_schema" in tool else tool for tool in tools],
    )


class _MessageReader(Reader):
    def __init__(self) -> None:
        self._reported: Object = {}
        # Blocks that are no text, reasoning or call for the program, with the JSON of their input so far.
        self._other_blocks: dict[object, tuple[Object, list[str]]] = {}

    def read_body(self, body: Object) -> None:
        self.note_names(body)
        self._note_usage(body)
        self.finish_reason = body.get("stop_reason")
        if "content" in body:
            self.whole = message("assistant", body["content"])

    def read_event(self, event: Object) -> Chunk:
        # Nearly every event holds a piece of text and no more.
        if type(delta := event.get("delta")) is dict and delta.get("type") == "text_delta":
            return text_of(delta.get("text"))
        index = event.get("index")
        match event.get("type"):
            case "content_block_delta":
                return self._continue_block(index, object_of(delta))
            case "content_block_start":
                return self._start_block(index, object_of(event.get("content_block")))
            case "content_block_stop" if index in self._other_blocks:
                block, pieces = self._other_blocks.pop(index)
                text = "".join(pieces)
                return message("assistant", [block | {"input": parse_json(text)} if text else block])
            case "message_start":
                self.note_names(opening := object_of(event.get("message")))
                self._note_usage(opening)
            case "message_delta":
                self._note_usage(event)
                self.finish_reason = object_of(delta).get("stop_reason") or self.finish_reason
                self.is_complete = bool(self.finish_reason)
            case "error":
                self.note_failure(event.get("error"))
        return None

    def _start_block(self, index: object, block: Object) -> Chunk:
        match block.get("type"):
            case "text":
                return text_of(block.get("text"))
            case "thinking":
                return reasoning_token(block.get("thinking"))
            case "tool_use":
                return tool_fragment(index, block.get("input") or "", block.get("id"), block.get("name"))
            case "fallback":  # another model goes on
                self.note_names(object_of(block.get("to")))
        self._other_blocks[index] = block, []
        return None

    def _continue_block(self, index: object, delta: Object) -> Chunk:
        match delta.get("type"):
            case "thinking_delta":
                return reasoning_token(delta.get("thinking"))
            case "input_json_delta" if text := text_of(delta.get("partial_json")):
                if index not in self._other_blocks:
                    return tool_fragment(index, text)
                self._other_blocks[index][1].append(text)
            case "compaction_delta" if index in self._other_blocks:
                self._other_blocks[index] = self._other_blocks[index][0] | delta | {"type": "compaction"}, []
        return None

    def _note_usage(self, body: Object) -> None:
        """Each count is the total so far, and null where it has not changed."""
        self._reported |= {key: n for key, n in object_of(body.get("usage")).items() if n is not None}
        self.usage = _usage(self._reported)
        if speed := text_of(self._reported.get("speed")):
            self.terms = (("speed", speed),)


APIS = {"/v1/messages": Api("anthropic.messages", "chat_model", _take_messages, _MessageReader)}
