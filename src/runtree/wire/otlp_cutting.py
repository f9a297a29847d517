"""Cuts a span down. Its ids and counts stay whole, and what was JSON stays JSON."""

from msgspec.json import decode as decode_json
from msgspec.json import encode as encode_json
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from runtree.model.fields import Json
from runtree.model.snapshot import cut_text
from runtree.wire import otlp_attributes as names
from runtree.wire.cutting import cut_down
from runtree.wire.otlp_messages import text_message

_SMALLEST_VALUE_BYTES = 128
_MARK_BYTES = 32
_MESSAGES = (names.INPUT_MESSAGES, names.OUTPUT_MESSAGES)


def fit(span: Span, most_bytes: int) -> None:
    """The longest values go first, and then custom events."""
    _mark(span)
    sizes = sorted((pair.value.ByteSize() for pair in _attributes(span)), reverse=True)
    excess, longest = span.ByteSize() + _MARK_BYTES - most_bytes, 0
    # Level the longest values down to one size, taking in more of them until that is enough.
    for count, (size, following) in enumerate(zip(sizes, [*sizes[1:], 0], strict=True), 1):
        longest += size
        if (level := (longest - excess) // count) >= following:
            break
    limit_values(span, level)
    if span.ByteSize() > most_bytes:
        kept = [event for event in span.events if event.name == "exception"][-1:]
        span.dropped_events_count += len(span.events) - len(kept)
        del span.events[: len(span.events) - len(kept)]


def limit_values(span: Span, most_bytes: int) -> None:
    most_bytes = max(most_bytes, _SMALLEST_VALUE_BYTES)
    texts = {pair.key for pair in span.attributes if pair.value.string_value == names.TEXT}
    long = [pair for pair in _attributes(span) if pair.value.ByteSize() > most_bytes]
    for pair in long:
        if pair.key == names.USAGE:
            continue
        if pair.value.HasField("array_value"):
            items = cut_down([item.string_value for item in pair.value.array_value.values], most_bytes)
            del pair.value.array_value.values[:]
            pair.value.array_value.values.extend(AnyValue(string_value=item) for item in items)
        elif pair.key in names.ALWAYS_JSON or (
            pair.key in names.TYPED_BY and names.TYPED_BY[pair.key] not in texts
        ):
            pair.value.string_value = _cut_json(pair, most_bytes)
        else:
            pair.value.string_value = cut_text(pair.value.string_value, most_bytes - _MARK_BYTES)
        _mark(span)


def _attributes(span: Span) -> list[KeyValue]:
    return [*span.attributes, *(pair for event in span.events for pair in event.attributes)]


def _cut_json(pair: KeyValue, most_bytes: int) -> str:
    data = cut_down(decode_json(pair.value.string_value), most_bytes)
    if pair.key in _MESSAGES:
        data = list(map(_as_message, data))
    return encode_json(data).decode()


def _as_message(item: Json) -> Json:
    """Backends show no message at all if one of them, or of their parts, is a bare mark."""
    if type(item) is dict and type(item.get("parts")) is list:
        parts = [part if type(part) is dict else {"type": "text", "content": part} for part in item["parts"]]
        return item | {"parts": parts}
    mark = item if type(item) is str else "<cut: a message>"
    return text_message("system", mark)


def _mark(span: Span) -> None:
    if all(pair.key != names.CUT for pair in span.attributes):
        span.attributes.add(key=names.CUT, value=AnyValue(bool_value=True))
