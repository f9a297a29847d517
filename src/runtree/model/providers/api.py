"""What runtree needs to know of a model API: how to read its requests and its replies."""

from collections.abc import Callable
from typing import Any, NamedTuple

from runtree.model.fields import DICT_TYPES, Fields, Json, Message
from runtree.model.messages import OWN_ROLES, reasoning_part
from runtree.model.price_list import Terms
from runtree.model.snapshot import snapshot
from runtree.model.state import RunType
from runtree.model.usage import Usage

type Object = dict[str, Any]
type Chunk = str | Message | None
"""What an event adds to a reply: text, something more, or nothing."""


class Reader:
    """Reads one reply from the JSON that the server sent, whole or as a stream's events."""

    id: str | None = None
    model: str | None = None
    usage: Usage | None = None
    terms: Terms = ()
    finish_reason: str | None = None
    failure: str | None = None  # what the provider said went wrong
    is_complete = False
    whole: Object | None = None  # the output, where it is not the joined chunks

    def read_body(self, body: Object) -> None:
        raise NotImplementedError

    def read_event(self, event: Object) -> Chunk:
        raise NotImplementedError

    def alternatives(self) -> list[Message]:
        """The other choices, where several were asked for."""
        return []

    def note_names(self, body: Object) -> None:
        self.id = text_of(body.get("id")) or self.id
        self.model = text_of(body.get("model")) or self.model

    def note_failure(self, error: Json) -> None:
        self.failure = text_of(error) or text_of(object_of(error).get("message")) or "no reason was given"


class Api(NamedTuple):
    name: str
    run_type: RunType
    # Takes the run's inputs out of a copy of the request. What it leaves are the parameters.
    take_inputs: Callable[[Object], Object]
    reader: Callable[[], Reader]


def object_of(value: object) -> Object:
    """Servers leave fields out or send null, and programs pass objects of their own for dicts."""
    if type(value) is not dict and value is not None:
        value = snapshot(value).data
    return value if type(value) in DICT_TYPES else {}  # type: ignore[return-value]


def objects_of(value: Any) -> list[Object]:
    if type(value) is not list and type(value) is not tuple:
        return []
    return [item if type(item) is dict else object_of(item) for item in value]


def text_of(value: object) -> str:
    return value if type(value) is str else ""


def nonzero(**counts: object) -> Object:
    return {name: count for name, count in counts.items() if count}


def reasoning_token(text: object) -> Message | None:
    if not text or type(text) is not str:
        return None
    return Message(role="assistant", content="", parts=[reasoning_part(text)])


def tool_fragment(index: object, arguments: object, call_id: object = None, name: object = None) -> Message:
    fragment = Fields(id=call_id, name=name, arguments=arguments, index=index)
    return Message(role="assistant", content="", tool_calls=[fragment])


def read_turns(turns: object, read: Callable[[Object], list[Message]]) -> list[Message]:
    """Most of a conversation is text in runtree's shape already, and all of it is read at each call."""
    messages = []
    for turn in objects_of(turns):
        role = turn.get("role")
        if len(turn) == 2 and type(role) is type(turn.get("content")) is str and role in OWN_ROLES:
            messages.append(Message(turn))
        else:
            messages += read(turn)
    return messages


def with_tools(messages: list[Message], tools: list[Object]) -> Object:
    return {"messages": messages, "tools": tools} if tools else {"messages": messages}


def tool_definition(tool: Object, schema_key: str) -> Object:
    return {
        "name": tool.get("name"),
        "description": tool.get("description"),
        "parameters": tool.get(schema_key),
    }
