"""Writes the few protobuf fields of a span, several times faster than the generated classes do.

A protobuf message is its fields one after another, in any order. So those that many spans share
are written once, and joined with the rest.
"""

import struct
from collections.abc import Iterable, Mapping
from functools import cache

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
_ATTRIBUTE_TAG, _VALUE_TAG, _STRING_TAG = (
    _ONE_BYTE[field << 3 | 2] for field in (_SPAN_ATTRIBUTE, _VALUE, _STRING)
)


def varint(number: int) -> bytes:
    if number < 0x80:
        return _ONE_BYTE[number]
    if number < 0x4000:
        return _two_bytes(number & 0x7F | 0x80, number >> 7)
    return _two_bytes(number & 0x7F | 0x80, number >> 7 & 0x7F | 0x80) + varint(number >> 14)


def head(field: int, size: int) -> bytes:
    """What stands before `size` bytes of text or of a message, in a field numbered below 16."""
    return _ONE_BYTE[field << 3 | 2] + varint(size)


def nested(field: int, *parts: bytes) -> bytes:
    body = b"".join(parts)
    return head(field, len(body)) + body


def integer(field: int, number: int) -> bytes:
    return varint(field << 3) + varint(number % (1 << 64))


def time(field: int, time_us: int) -> bytes:
    return _tagged_time(field << 3 | 1, time_us * 1000)


def attributes(values: Mapping[str, Value | None], field: int = _SPAN_ATTRIBUTE) -> bytes:
    """Those that are None are left out."""
    return b"".join(
        [
            nested(field, nested(_KEY, key.encode()), nested(_VALUE, _any_value(value)))
            for key, value in values.items()
            if value is not None
        ]
    )


def text_head(key: str, size: int) -> bytes:
    """A span's attribute, all but its `size` bytes of UTF-8, which then need no copy of their own."""
    length = varint(size)
    size += 1 + len(length)
    value_length = varint(size)
    named = _named(key)
    whole_length = varint(size + len(value_length) + len(named))
    return b"".join((_ATTRIBUTE_TAG, whole_length, named, value_length, _STRING_TAG, length))


@cache
def _named(key: str) -> bytes:
    """A `KeyValue` up to the length of its value."""
    return nested(_KEY, key.encode()) + _VALUE_TAG


def _any_value(value: Value) -> bytes:
    if isinstance(value, str):
        return nested(_STRING, value.encode())
    if isinstance(value, int):
        return integer(_BOOL if type(value) is bool else _INT, value)
    if isinstance(value, float):
        return _tagged_double(_DOUBLE << 3 | 1, value)
    return nested(_ARRAY, *[nested(_ARRAY_ITEM, _any_value(item)) for item in value])
