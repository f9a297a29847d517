"""A quick copy of the values that most calls have: data and records that need no cut, mending or mask.

It gives up at anything else, and the snapshot then starts again with all its rules.
"""

from collections.abc import Iterable, Sequence
from itertools import chain, repeat
from operator import is_
from typing import Any

from runtree.model.converters import own_converter_for
from runtree.model.fields import Fields, Json, Message
from runtree.model.providers.langchain import read_message
from runtree.model.reading import Items, Pairs
from runtree.model.secret_places import secret_indexes, secret_label

MOST_ITEMS = 100_000
_DEEPEST = 16  # which also ends a cycle
_MANY = 8
# Plain already, or for the full copy: bytes may spell a secret's name. Hashing a class runs its metaclass.
_UNCONVERTED = frozenset(
    map(id, (str, int, float, bool, type(None), list, tuple, dict, Message, Fields, bytes, Items, Pairs))
)

plain_keys: set[str] = set()
"""Keys that need no cleaning or masking. Most programs use the same few over and over."""


class NotPlain(Exception):
    pass


def copy_plain(value: Any, texts: list[str], room: list[int], depth: int = 0) -> Json:
    """Adds the strings, unchecked, to `texts`, and takes the number of items off `room[0]`.

    Each container is copied in one step, so another thread may go on changing it.
    """
    kind = type(value)
    if kind is dict:
        copy = value.copy()
    elif kind is str:
        texts.append(value)
        return value
    elif kind is list or kind is tuple:
        return _copy_items(value, texts, room, depth + 1)
    elif ((kind is int or kind is float) and -9e18 < value < 9e18) or value is None or kind is bool:
        return value
    elif kind is Message or kind is Fields:
        copy = kind(value)
    else:
        # A user's own serializer must not run twice.
        if id(kind) in _UNCONVERTED or depth > _DEEPEST or (convert := own_converter_for(kind)) is None:
            raise NotPlain
        return copy_plain(convert(value), texts, room, depth + 1)
    room[0] = left = room[0] - len(copy)
    if left < 0 or depth > _DEEPEST:
        raise NotPlain
    for key, item in copy.items():
        if type(key) is not str or key not in plain_keys:
            raise NotPlain
        if type(item) is str:
            texts.append(item)
        elif not (item is None or (type(item) is int and -9e18 < item < 9e18)):
            copy[key] = copy_plain(item, texts, room, depth + 1)
    if ("value" in copy or "Value" in copy) and secret_label(copy):
        raise NotPlain
    return copy


def _copy_items(source: Sequence[Any], texts: list[str], room: list[int], depth: int) -> list[Json]:
    room[0] = left = room[0] - len(source)
    if left < 0 or depth > _DEEPEST:
        raise NotPlain
    items = tuple(source)
    if len(items) >= _MANY and _are_langchain_messages(items):
        return _keep_built(list(map(read_message, items)), texts, room, depth + 1)
    if len(items) >= _MANY and _are_all(kind := type(items[0]), items):
        if kind is float and -9e18 < sum(map(abs, items)) < 9e18:  # an embedding
            return list(items)
        convert = None if id(kind) in _UNCONVERTED else own_converter_for(kind)
        if convert is not None and type(convert(items[0])) is dict:  # records of one class
            items = tuple(map(convert, items))
        if kind is dict or _are_all(dict, items):
            return _copy_dicts(items, texts, room, depth + 1)
    copy = list(items)
    for index, item in enumerate(items):
        if type(item) is str:
            texts.append(item)
        else:
            copy[index] = copy_plain(item, texts, room, depth)
    if copy and type(copy[0]) is str and secret_indexes(copy):
        raise NotPlain
    return copy


def _copy_dicts(dicts: tuple[Any, ...], texts: list[str], room: list[int], depth: int) -> list[Json]:
    """As for one dict, with all that can be done at once done so. Conversations are such lists."""
    room[0] -= sum(map(len, dicts))
    if room[0] < 0:
        raise NotPlain
    copies = list(map(dict.copy, dicts))
    if not _are_all(str, chain(*copies)):
        raise NotPlain
    keys = set[str]().union(*copies)
    if not keys <= plain_keys:
        raise NotPlain
    for copy in copies:
        for key, item in copy.items():
            kind = type(item)
            if kind is str:
                texts.append(item)
            elif not (item is None or ((kind is int or kind is float) and -9e18 < item < 9e18)):
                copy[key] = copy_plain(item, texts, room, depth)
    if ("value" in keys or "Value" in keys) and any(map(secret_label, copies)):
        raise NotPlain
    return copies


def _keep_built(built: list[Any], texts: list[str], room: list[int], depth: int) -> list[Json]:
    """Messages and their tool calls that runtree has just built need no copy, and their keys no check."""
    room[0] -= sum(map(len, built))
    if room[0] < 0 or depth > _DEEPEST:
        raise NotPlain
    for fields in built:
        for key, item in fields.items():
            if type(item) is str:
                texts.append(item)
            elif key == "tool_calls":
                room[0] -= len(item)
                _keep_built(item, texts, room, depth + 2)
            else:
                fields[key] = copy_plain(item, texts, room, depth)
    return built


def _are_langchain_messages(items: tuple[Any, ...]) -> bool:
    if id(type(items[0])) in _UNCONVERTED:
        return False
    kinds = {id(kind): kind for kind in map(type, items)}
    return all(own_converter_for(kind) is read_message for kind in kinds.values())


def _are_all(kind: type, values: Iterable[object]) -> bool:
    return all(map(is_, map(type, values), repeat(kind)))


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
