"""A snapshot of a long conversation, which is recorded again at every call and is mostly plain text."""

from itertools import chain
from typing import Any

from runtree.model import limits
from runtree.model.snapshot import Snapshot, size_if_clean, snapshot

_WORTHWHILE = range(8, limits.ITEMS // 16)


def snapshot_conversation(inputs: dict[str, Any]) -> Snapshot:
    """As `snapshot`, for `messages` that were just built and that nothing else refers to.

    They and their tool calls are kept without a copy. Their texts are checked all at once, and
    only the rest is copied.
    """
    messages = inputs.get("messages", ())
    if len(messages) not in _WORTHWHILE:
        return snapshot(inputs)
    built = messages + [call for held in messages if "tool_calls" in held for call in held["tool_calls"]]
    values = list(chain.from_iterable(map(dict.values, built)))
    texts = [value for value in values if type(value) is str]
    size = size_if_clean(texts)
    if size is None:
        return snapshot(inputs)
    places = []
    if len(texts) < len(values):
        places = [
            (held, key)
            for held in built
            for key, value in held.items()
            if type(value) is not str and key != "tool_calls"
        ]
    taken = snapshot(inputs | {"messages": [held[key] for held, key in places]}, limits.TEXT_BYTES - size)
    copies = taken.data["messages"]
    if len(copies) != len(places) or (copies and type(copies[-1]) is str):  # the list was cut
        return snapshot(inputs)
    for (held, key), copy in zip(places, copies, strict=True):
        held[key] = copy
    taken.data["messages"] = messages
    taken.texts += texts
    taken.size += size + (len(built) + len(values) - len(places)) * limits.ITEM_BYTES
    return taken
