"""The dicts that recorded data is made of, and copies of that data."""

from typing import Any, ClassVar

type Json = Any
"""None, bool, int, finite float, str, or a list or string-keyed dict of these."""


class Fields(dict[str, Any]):
    """A dict whose keys also read as attributes."""

    __slots__ = ()
    _optional: ClassVar[dict[str, Any]] = {}

    def __getattr__(self, name: str) -> Any:
        if name in self:
            return self[name]
        if name in self._optional:
            return duplicate(self._optional[name])
        raise AttributeError(f"{type(self).__name__} has no {name!r}; its keys are {list(self)}")


class Message(Fields):
    """A chat message, or a chunk of one: `role`, `content` and whichever other keys apply."""

    __slots__ = ()
    _optional: ClassVar[dict[str, Any]] = {
        **dict.fromkeys(("usage", "id", "name", "tool_call_id", "finish_reason")),
        "parts": [],
        "tool_calls": [],
    }


class Keyed(dict[str, Any]):
    """A chunk of a parallel step. Such chunks merge key by key."""

    __slots__ = ()


DICT_TYPES = frozenset({dict, Fields, Message, Keyed})
CONTAINER_TYPES = DICT_TYPES | {list}


def duplicate(data: Json) -> Json:
    """A deep copy of recorded data, sharing its strings."""
    kind = type(data)
    if kind not in CONTAINER_TYPES:
        return data
    copy = kind(data)
    for key, item in enumerate(data) if kind is list else data.items():
        if type(item) in CONTAINER_TYPES:
            copy[key] = duplicate(item)
    return copy
