"""Keeps each distinct message and large value of a trace once, with a reference in each place that held it.

A reference is a string: NUL, then the value's digest. A user's string that starts with NUL is always
shared, so it is never taken for one. Shared values can hold references too.
"""

import re
from collections.abc import Buffer, Callable

from msgspec import structs
from xxhash import xxh3_64_hexdigest

from runtree.model.entries import RunEntry
from runtree.model.fields import Json
from runtree.store.checking import MOST_DEPTH, TOO_DEEP
from runtree.wire.records import encode

type Lookup = Callable[[str], Json]
"""Gives a shared value by its digest."""

UNREADABLE = "<unreadable>"
MARK = "\0"

_FIELDS = ("inputs", "outputs", "metadata", "error", "events")
_LARGE_CHARACTERS = 200
_MESSAGE_BYTES = 80  # a smaller one costs less than its reference
_LARGE_BYTES = 1024
_DEEPEST_SHARED = 6  # each level encodes all below it again
_REFERENCE = re.compile(rb'\\u0000(?<="\\u0000)([0-9a-f]{16})"')  # quotes are too common to search for


class SharedValues(dict[str, Json]):
    """Of one trace, by digest."""

    def fold(self, run: RunEntry) -> None:
        """Put references into a checked entry. Raises `ValueError` for one that is nested too deeply."""
        for name in _FIELDS:
            if value := getattr(run, name):
                for part in value if name == "events" else [value]:  # an event must stay a dict
                    self._inside(part, 1)

    def _inside(self, value: Json, depth: int) -> Json:
        if depth > MOST_DEPTH:
            raise ValueError(TOO_DEEP)
        is_list = type(value) is list
        for key, item in enumerate(value) if is_list else value.items():
            kind = type(item)
            if kind is str:
                if len(item) >= _LARGE_CHARACTERS or item[:1] == MARK:
                    digest = xxh3_64_hexdigest(item.encode(), 1)  # seeded apart from JSON that reads the same
                    self[digest] = item
                    value[key] = MARK + digest
            elif (kind is dict or kind is list) and item:
                is_history = kind is list and type(item[0]) is dict
                if is_history or depth > _DEEPEST_SHARED:
                    self._inside(item, depth + 1)
                    continue
                encoded = encode(item)
                if len(encoded) >= (_MESSAGE_BYTES if is_list and kind is dict else _LARGE_BYTES):
                    digest = xxh3_64_hexdigest(encoded)
                    if digest not in self:
                        self[digest] = item if _is_plain(encoded) else self._inside(item, depth + 1)
                    value[key] = MARK + digest
                elif not _is_plain(encoded):
                    self._inside(item, depth + 1)
        return value


def _is_plain(encoded: bytes) -> bool:
    """Too short to hold anything worth sharing, or to be nested too deeply."""
    return len(encoded) < _LARGE_CHARACTERS and rb"\u0000" not in encoded


def references(encoded: Buffer) -> list[str]:
    """The digests in folded JSON. Text that only looks like one can add to them."""
    return list(map(bytes.decode, _REFERENCE.findall(encoded)))


def unfolded(value: Json, lookup: Lookup) -> Json:
    kind = type(value)
    if kind is str and value[:1] == MARK:
        value = lookup(value[1:])
        kind = type(value)
    if kind is dict:
        return {key: unfolded(item, lookup) for key, item in value.items()}
    return [unfolded(item, lookup) for item in value] if kind is list else value


def whole(run: RunEntry, lookup: Lookup) -> RunEntry:
    values = {name: unfolded(value, lookup) for name in _FIELDS if (value := getattr(run, name))}
    if "events" in values:
        values["events"] = [{"name": event} if event == UNREADABLE else event for event in values["events"]]
    return structs.replace(run, **values)
