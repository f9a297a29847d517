"""Cuts a span down. Its ids and counts stay whole, and what was JSON stays JSON."""

from collections.abc import Iterator

from msgspec.json import decode as decode_json
from msgspec.json import encode as encode_json

from runtree.model.fields import Json
from runtree.model.snapshot import byte_size, cut_text
from runtree.wire import otlp_attributes as names
from runtree.wire.cutting import cut_down
from runtree.wire.otlp_fields import (
    DROPPED_EVENTS,
    EVENT,
    EVENT_ATTRIBUTE,
    EVENT_NAME,
    SPAN_ATTRIBUTE,
    Attribute,
    Field,
    attributes,
    integer,
    nested,
    read_attribute,
    read_fields,
    value_at,
)
from runtree.wire.otlp_messages import text_message

_SMALLEST_VALUE_BYTES = 128
_MARK_BYTES = 32
_ITEM_BYTES = 4  # around each text of a list
_MESSAGES = (names.INPUT_MESSAGES, names.OUTPUT_MESSAGES)


def fit(span: bytes, most_bytes: int) -> bytes:
    """The longest values go first, and then custom events."""
    span = _marked(span)
    sizes = sorted(map(_size, _values(span)), reverse=True)
    excess, longest = len(span) + _MARK_BYTES - most_bytes, 0
    # Level the longest values down to one size, taking in more of them until that is enough.
    for count, (size, following) in enumerate(zip(sizes, [*sizes[1:], 0], strict=True), 1):
        longest += size
        if (level := (longest - excess) // count) >= following:
            break
    span = limit_values(span, level)
    return span if len(span) <= most_bytes else _without_custom_events(span)


def limit_values(span: bytes, most_bytes: int) -> bytes:
    most_bytes = max(most_bytes, _SMALLEST_VALUE_BYTES)
    texts = {key for key, value in _values(span) if value == names.TEXT}
    json_keys = names.ALWAYS_JSON | {key for key, type_key in names.TYPED_BY.items() if type_key not in texts}

    def limited(field: Field, attribute_number: int) -> bytes:
        if field.number != attribute_number:
            return field.whole
        pair = key, value = read_attribute(_body(field))
        if value is None or key == names.USAGE or _size(pair) <= most_bytes:
            return field.whole
        if isinstance(value, list):
            value = cut_down(value, most_bytes)
        elif key in json_keys:
            value = _cut_json(key, value, most_bytes)
        else:
            value = cut_text(value, most_bytes - _MARK_BYTES)
        return attributes({key: value}, attribute_number)

    cut = b"".join(
        nested(EVENT, *(limited(inner, EVENT_ATTRIBUTE) for inner in read_fields(_body(field))))
        if field.number == EVENT
        else limited(field, SPAN_ATTRIBUTE)
        for field in read_fields(span)
    )
    return span if cut == span else _marked(cut)


def _without_custom_events(span: bytes) -> bytes:
    fields = list(read_fields(span))
    events = [field for field in fields if field.number == EVENT]
    kept = [event for event in events[-1:] if value_at(_body(event), EVENT_NAME, b"") == b"exception"]
    dropped = value_at(span, DROPPED_EVENTS, 0) + len(events) - len(kept)
    rest = [field for field in fields if field.number not in (EVENT, DROPPED_EVENTS)]
    return b"".join(field.whole for field in rest + kept) + integer(DROPPED_EVENTS, dropped)


def _values(message: bytes, attribute_number: int = SPAN_ATTRIBUTE) -> Iterator[Attribute]:
    """The attributes of a span and of its events."""
    for field in read_fields(message):
        if field.number == attribute_number:
            yield read_attribute(_body(field))
        elif field.number == EVENT:
            yield from _values(_body(field), EVENT_ATTRIBUTE)


def _body(field: Field) -> bytes:
    assert isinstance(field.value, bytes)
    return field.value


def _size(attribute: Attribute) -> int:
    _, value = attribute
    if isinstance(value, list):
        return sum(map(byte_size, value)) + len(value) * _ITEM_BYTES
    return byte_size(value or "")


def _cut_json(key: str, text: str, most_bytes: int) -> str:
    data = cut_down(decode_json(text), most_bytes)
    if key in _MESSAGES:
        data = list(map(_as_message, data))
    return encode_json(data).decode()


def _as_message(item: Json) -> Json:
    """Backends show no message at all if one of them, or of their parts, is a bare mark."""
    if type(item) is dict and type(item.get("parts")) is list:
        parts = [part if type(part) is dict else {"type": "text", "content": part} for part in item["parts"]]
        return item | {"parts": parts}
    mark = item if type(item) is str else "<cut: a message>"
    return text_message("system", mark)


def _marked(span: bytes) -> bytes:
    return span if names.CUT in dict(_values(span)) else span + attributes({names.CUT: True})
