"""Brings the names of the several conventions under one each, and nests the lists that they flatten."""

import re
from typing import Any

from msgspec.json import decode as decode_json

from runtree.model.fields import Json
from runtree.model.messages import parse_json
from runtree.model.usage import CACHE_LIFETIMES
from runtree.wire import otlp_attributes as names
from runtree.wire.otlp_reading.spans import Attributes

type Object = dict[str, Any]
type Lists = dict[str, dict[int, Object]]
"""The items of each flattened list, by its name and their index."""

TOTAL_TOKENS, COST = "gen_ai.usage.total_tokens", "gen_ai.usage.cost"
PARAMETERS = "llm.invocation_parameters"
PROMPT, COMPLETION = "gen_ai.prompt", "gen_ai.completion"
_BRIEFLY, _FOR_AN_HOUR = CACHE_LIFETIMES

# By the group of details that holds the count in a run's usage, and its name there.
COUNTS = names.TOKEN_COUNTS | {
    (None, "total_tokens"): TOTAL_TOKENS,
    (None, "cost"): COST,
    ("input_token_details", "audio"): "gen_ai.usage.audio.input_tokens",
    ("output_token_details", "audio"): "gen_ai.usage.audio.output_tokens",
    ("input_token_details", _BRIEFLY): f"anthropic.usage.cache_creation.{_BRIEFLY}",
    ("input_token_details", _FOR_AN_HOUR): f"anthropic.usage.cache_creation.{_FOR_AN_HOUR}",
}

_OTHER_NAMES = {
    COUNTS[None, "input_tokens"]: ("gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    COUNTS[None, "output_tokens"]: ("gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    COUNTS["input_token_details", "cache_read"]: (
        "gen_ai.usage.cache_read_input_tokens",
        "gen_ai.usage.details.cache_read_tokens",
        "llm.token_count.prompt_details.cache_read",
    ),
    COUNTS["input_token_details", "cache_creation"]: (
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens",
        "gen_ai.usage.details.cache_write_tokens",
        "llm.token_count.prompt_details.cache_write",
    ),
    COUNTS["output_token_details", "reasoning"]: (
        "gen_ai.usage.reasoning_tokens",
        "gen_ai.usage.details.reasoning_tokens",
        "llm.usage.reasoning_tokens",
        "llm.token_count.completion_details.reasoning",
    ),
    COUNTS["input_token_details", "audio"]: ("llm.token_count.prompt_details.audio",),
    COUNTS["output_token_details", "audio"]: ("llm.token_count.completion_details.audio",),
    TOTAL_TOKENS: ("llm.usage.total_tokens", "llm.token_count.total"),
    COST: ("llm.cost.total", "operation.cost"),
    names.PROVIDER: ("gen_ai.system", "llm.provider"),
    names.RESPONSE_MODEL: ("llm.model_name", "embedding.model_name"),
    names.FINISH_REASONS: ("llm.finish_reason", "llm.response.finish_reason"),
    PARAMETERS: ("embedding.invocation_parameters",),
    names.CONVERSATION_ID: (
        "session.id",
        "traceloop.association.properties.thread_id",
        "traceloop.association.properties.session_id",
    ),
    names.USER_ID: ("enduser.id", "llm.user", "gen_ai.user", "traceloop.association.properties.user_id"),
    names.TOOL_ARGUMENTS: ("tool_arguments",),  # earlier versions of Pydantic AI
    names.TOOL_RESULT: ("tool_response",),
}
_SYNONYMS = {other: name for name, others in _OTHER_NAMES.items() for other in others}

_FLATTENED = re.compile(
    r"(llm\.(?:input_messages|output_messages|tools|prompts|choices|request\.functions)"
    r"|gen_ai\.(?:prompt|completion)|retrieval\.documents|reranker\.(?:input|output)_documents"
    r"|embedding\.embeddings)\.([0-9]{1,9})\.(?:message\.|document\.)?"
    r"(?:(tool_calls|contents)\.([0-9]{1,9})\.(?:tool_call\.|message_content\.)?(?:function\.)?)?(.+)"
)
CALLS, CONTENTS = "tool_calls.N", "contents.N"  # where a flattened message has its own lists
_LONGEST_KEY = 300
_MOST_REMEMBERED_KEYS = 8192


def arrange(attributes: Attributes) -> tuple[Attributes, Lists]:
    """The plain attributes, and the flattened lists. A message's own lists are under their names in it."""
    plain: Attributes = {}
    lists: Lists = {}
    for key, value in attributes.items():
        place = _places[key]
        if place is None:
            plain[key] = value
        elif type(place) is tuple:
            name, index, inner, field = place
            if (items := lists.get(name)) is None:
                items = lists[name] = {}
            if (item := items.get(index)) is None:
                item = items[index] = {}
            if inner:
                item = item.setdefault(inner[0], {}).setdefault(inner[1], {})
            item[field] = value
        elif value != (attributes[place] if place in attributes else plain.setdefault(place, value)):
            plain[key] = value  # two conventions disagree, and neither value is lost
    return plain, lists


class _Places(dict[str, Any]):
    """Where each key belongs: None, another name, or a place in a list. Most senders use the same few."""

    def __missing__(self, key: str) -> Any:
        place: Any = _SYNONYMS.get(key)
        if len(key) > _LONGEST_KEY:
            return None
        if found := _FLATTENED.fullmatch(key):
            name, index, inner_name, inner_index, field = found.groups()
            inner = inner_name and (f"{inner_name}.N", int(inner_index))
            place = None if field in (CALLS, CONTENTS) else (name, int(index), inner, field)
        if len(self) > _MOST_REMEMBERED_KEYS:
            self.clear()
        self[key] = place
        return place


_places = _Places()


def in_order(items: dict[int, Object]) -> list[Object]:
    return [items[index] for index in sorted(items)]


def structured(value: Json) -> Json:
    """An attribute that is JSON as text, or a structure already. Text that was cut short stays text."""
    if type(value) is not str or not value:
        return value
    try:
        return decode_json(value)
    except ValueError, RecursionError:
        return parse_json(value)  # it also takes NaN and lone surrogates


def structured_if_container(value: Json) -> Json:
    """For text that may as well be prose: `42` and `null` stay as they are."""
    return structured(value) if type(value) is str and value.lstrip()[:1] in ("{", "[") else value


def take[T](attributes: Attributes, key: str, kind: type[T]) -> T | None:
    """A value of another type stays, and so ends up in the metadata."""
    if type(attributes.get(key)) is kind:
        taken: T = attributes.pop(key)
        return taken
    return None


def take_json[T](attributes: Attributes, key: str, kind: type[T]) -> T | None:
    if key in attributes and type(value := structured(attributes[key])) is kind:
        del attributes[key]
        return value
    return None
