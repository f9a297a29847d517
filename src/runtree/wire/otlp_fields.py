"""Writes the few protobuf fields of a span, which is faster than filling the generated classes.

A protobuf message is its fields one after another, in any order. So those that many spans share
are written once, and joined with the rest.
"""

import struct
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache

type Value = str | bool | int | float | Iterable[Value]

_ONE_BYTE = [bytes([number]) for number in range(0x80)]
_two_bytes = struct.Struct("BB").pack
_tagged_double = struct.Struct("<Bd").pack
_tagged_time = struct.Struct("<BQ").pack

# The numbers of the fields in opentelemetry/proto/common/v1/common.proto.
_KEY, _VALUE = 1, 2
_STRING, _BOOL, _INT, _DOUBLE, _ARRAY = 1, 2, 3, 4, 5
_ARRAY_ITEM = 1
_SPAN_ATTRIBUTE = 9


def head(field: int, size: int) -> bytes:
    """What stands before `size` bytes of text or of a message, in a field numbered below 16."""
    return _ONE_BYTE[field << 3 | 2] + _varint(size)


def nested(field: int, *parts: bytes) -> bytes:
    body = b"".join(parts)
    return head(field, len(body)) + body


def integer(field: int, number: int) -> bytes:
    return _varint(field << 3) + _varint(number % (1 << 64))


def time(field: int, time_us: int) -> bytes:
    return _tagged_time(field << 3 | 1, time_us * 1000)


def attributes(values: Mapping[str, Value | None], field: int = _SPAN_ATTRIBUTE) -> bytes:
    """Those that are None are left out."""
    parts: list[bytes] = []
    for key, value in values.items():
        if type(value) is str:
            text = value.encode()
            parts += text_head(key, len(text), field), text
        elif isinstance(value, int):
            parts.append(_integer_attribute(key, value, field))
        elif value is not None:
            parts.append(_attribute(key, value, field))
    return b"".join(parts)


@lru_cache(maxsize=4096)
def text_head(key: str, size: int, field: int = _SPAN_ATTRIBUTE) -> bytes:
    """An attribute, all but its `size` bytes of UTF-8, which then need no copy of their own."""
    opening = head(_STRING, size)
    opening = _key(key) + head(_VALUE, len(opening) + size) + opening
    return head(field, len(opening) + size) + opening


def _attribute(key: str, value: Value, field: int) -> bytes:
    written = _any_value(value)
    return nested(field, _key(key), head(_VALUE, len(written)), written)


_integer_attribute = lru_cache(maxsize=4096, typed=True)(_attribute)


@cache
def _key(key: str) -> bytes:
    return nested(_KEY, key.encode())


def _any_value(value: Value) -> bytes:
    if isinstance(value, str):
        return nested(_STRING, value.encode())
    if isinstance(value, int):
        return integer(_BOOL if type(value) is bool else _INT, value)
    if isinstance(value, float):
        return _tagged_double(_DOUBLE << 3 | 1, value)
    return nested(_ARRAY, *[nested(_ARRAY_ITEM, _any_value(item)) for item in value])


def _varint(number: int) -> bytes:
    if number < 0x80:
        return _ONE_BYTE[number]
    if number < 0x4000:
        return _two_bytes(number & 0x7F | 0x80, number >> 7)
    return _two_bytes(number & 0x7F | 0x80, number >> 7 & 0x7F | 0x80) + _varint(number >> 14)
