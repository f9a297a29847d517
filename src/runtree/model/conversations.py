"""A snapshot of a long conversation, which is recorded again at every call and is mostly plain text."""

from typing import Any

from runtree.model import limits
from runtree.model.snapshot import Snapshot, snapshot

_WORTHWHILE = range(8, limits.ITEMS // 16)
_MOST_CHARACTERS = limits.TEXT_BYTES // 8  # half of the limit, at four bytes each


def snapshot_conversation(inputs: dict[str, Any]) -> Snapshot:
    """As `snapshot`, for `messages` that were just built and that nothing else refers to.

    Those with a role and content alone are checked all at once, and kept without a copy.
    """
    messages = inputs.get("messages", ())
    if len(messages) not in _WORTHWHILE:
        return snapshot(inputs)
    plain = [message for message in messages if len(message) == 2]
    texts = [message["content"] for message in plain] + [message["role"] for message in plain]
    size = _size_if_clean(texts)
    if size is None:
        return snapshot(inputs)
    others = [message for message in messages if len(message) != 2]
    taken = snapshot(inputs | {"messages": others}, limits.TEXT_BYTES - size)
    copies = taken.data["messages"]
    if len(copies) != len(others) or (copies and type(copies[-1]) is str):  # the list was cut
        return snapshot(inputs)
    copies.reverse()
    taken.data["messages"] = [message if len(message) == 2 else copies.pop() for message in messages]
    taken.texts += texts[: len(plain)] + list(set(texts[len(plain) :]))
    taken.size += size + 3 * len(plain) * limits.ITEM_BYTES
    return taken


def _size_if_clean(texts: list[str]) -> int | None:
    """Their bytes, where a snapshot would neither cut nor mend any of them."""
    if sum(map(len, texts)) > _MOST_CHARACTERS or "\0" in (joined := "".join(texts)):
        return None
    try:
        return len(joined) if joined.isascii() else len(joined.encode())
    except UnicodeEncodeError:
        return None
