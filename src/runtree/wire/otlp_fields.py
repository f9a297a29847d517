"""Writes and reads the few protobuf fields that sending a span takes.

That is twice as fast as filling the generated classes, and spares each program their import.

A protobuf message is its fields one after another, in any order. So those that many spans share
are written once, and joined with the rest.
"""

import struct
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from typing import NamedTuple

type Value = str | bool | int | float | Iterable[Value]
type Attribute = tuple[str, str | list[str] | None]
"""Its key, and its value where that is text or a list of texts."""

_ONE_BYTE = [bytes([number]) for number in range(0x80)]
_two_bytes = struct.Struct("BB").pack
_tagged_double = struct.Struct("<Bd").pack
_tagged_time = struct.Struct("<BQ").pack

# The numbers of the fields in opentelemetry/proto/common/v1/common.proto.
_KEY, _VALUE = 1, 2
_STRING, _BOOL, _INT, _DOUBLE, _ARRAY = 1, 2, 3, 4, 5
_ARRAY_ITEM = 1
# And in trace.proto, those that cutting a span needs as well.
SPAN_ATTRIBUTE, EVENT, DROPPED_EVENTS = 9, 11, 12
EVENT_NAME, EVENT_ATTRIBUTE = 2, 3

_VARINT, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


class Field(NamedTuple):
    number: int
    value: int | bytes
    whole: bytes


@lru_cache(maxsize=4096)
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


def attributes(values: Mapping[str, Value | None], field: int = SPAN_ATTRIBUTE) -> bytes:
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
def text_head(key: str, size: int, field: int = SPAN_ATTRIBUTE) -> bytes:
    """An attribute, all but its `size` bytes of UTF-8, which then need no copy of their own."""
    opening = head(_STRING, size)
    opening = _key(key) + head(_VALUE, len(opening) + size) + opening
    return head(field, len(opening) + size) + opening


def read_fields(message: bytes) -> Iterator[Field]:
    """Raises `ValueError` for what is no message."""
    start = 0
    while start < len(message):
        tag, end = _read_varint(message, start)
        value: int | bytes
        if tag & 7 == _VARINT:
            value, end = _read_varint(message, end)
        else:
            size, end = _read_varint(message, end) if tag & 7 == _SIZED else (_FIXED_BYTES.get(tag & 7), end)
            if size is None or end + size > len(message):
                raise ValueError("this is no protobuf message")
            value, end = message[end : end + size], end + size
        yield Field(tag >> 3, value, message[start:end])
        start = end


def value_at[T: (int, bytes)](message: bytes, number: int, default: T) -> T:
    """The last value of that field that has the type of `default`."""
    values = [field.value for field in read_fields(message) if field.number == number]
    return next((value for value in reversed(values) if isinstance(value, type(default))), default)


def read_attribute(attribute: bytes) -> Attribute:
    key, [field] = value_at(attribute, _KEY, b"").decode(), read_fields(value_at(attribute, _VALUE, b""))
    if isinstance(field.value, int) or field.number not in (_STRING, _ARRAY):
        return key, None
    if field.number == _STRING:
        return key, field.value.decode()
    items = [value_at(item.whole, _ARRAY_ITEM, b"") for item in read_fields(field.value)]
    return key, [value_at(item, _STRING, b"").decode() for item in items]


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


def _read_varint(data: bytes, start: int) -> tuple[int, int]:
    """The number, and where it ends."""
    number = 0
    for index, byte in enumerate(data[start : start + 10]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, start + index + 1
    raise ValueError("this is no protobuf message")
