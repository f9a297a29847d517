"""A quick copy of the values that most calls have: plain data that needs no cut, stand-in or mask.

It gives up at anything else, and the snapshot then starts again with all its rules.
"""

from collections.abc import Sequence
from typing import Any

from runtree.model.converters import converter_for
from runtree.model.fields import Fields, Json, Message
from runtree.model.providers.langchain import CONVERTERS, read_message
from runtree.model.secret_places import secret_indexes, secret_label

MOST_ITEMS = 100_000
_DEEPEST = 16  # which also ends a cycle
# Not those that users register, which must not run twice.
_OWN_CONVERTERS = (str.__str__, *CONVERTERS.values())

plain_keys: set[str] = set()
"""Keys that need no cleaning or masking. Most programs use the same few over and over."""


class NotPlain(Exception):
    pass


def copy_plain(value: Any, texts: list[str], room: list[int], depth: int = 0) -> Json:
    """Adds the strings, unchecked, to `texts`, and takes the number of items off `room[0]`."""
    kind = type(value)
    if kind is dict or kind is Message or kind is Fields:
        is_dict = True
    elif kind is list or kind is tuple:
        is_dict = False
    elif kind is str:
        texts.append(value)
        return value
    elif value is None or kind is bool or ((kind is int or kind is float) and -9e18 < value < 9e18):
        return value
    elif (convert := converter_for(kind)) is read_message:
        value, kind, is_dict = read_message(value), Message, True
    elif any(convert is own for own in _OWN_CONVERTERS):
        return copy_plain(convert(value), texts, room, depth + 1)
    else:
        raise NotPlain
    room[0] = left = room[0] - len(value)
    if left < 0 or depth > _DEEPEST:
        raise NotPlain
    depth += 1
    # Each container is copied in one step, so another thread may go on changing it.
    if not is_dict:
        items = [copy_plain(item, texts, room, depth) for item in tuple(value)]
        if items and type(items[0]) is str and secret_indexes(items):
            raise NotPlain
        return items
    copy = value.copy() if kind is dict else kind(value)
    for key, item in copy.items():
        if type(key) is not str or key not in plain_keys:
            raise NotPlain
        if type(item) is str:
            texts.append(item)
        else:
            copy[key] = copy_plain(item, texts, room, depth)
    if ("value" in copy or "Value" in copy) and secret_label(copy):
        raise NotPlain
    return copy


def texts_if_plain(values: Sequence[Json]) -> list[str] | None:
    """As `copy_plain`, for decoded data that nothing else will change, and so needs no copy."""
    texts: list[str] = []
    room = MOST_ITEMS
    for _ in range(_DEEPEST):
        below: list[Json] = []
        for value in values:
            kind = type(value)
            if kind is str:
                texts.append(value)
            elif kind is dict or kind is Message or kind is Fields:
                if not plain_keys.issuperset(value):
                    return None
                if ("value" in value or "Value" in value) and secret_label(value):
                    return None
                below += value.values()
            elif kind is list:
                if value and type(value[0]) is str and secret_indexes(value):
                    return None
                below += value
            elif not (value is None or kind is bool or (kind in (int, float) and -9e18 < value < 9e18)):
                return None
        if not below:
            return texts
        if (room := room - len(below)) < 0:
            return None
        values = below
    return None
