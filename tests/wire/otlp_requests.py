"""OTLP requests from plain data, in both encodings."""

import base64
import itertools

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span

TRACE = bytes(range(1, 17))
START_US = 1_790_000_000_000_000
_numbers = itertools.count(1)
_SCALARS = {str: "string", bool: "bool", int: "int", float: "double", bytes: "bytes"}


def any_value(value):
    if isinstance(value, list):
        return AnyValue(array_value={"values": list(map(any_value, value))})
    if isinstance(value, dict):
        return AnyValue(kvlist_value={"values": pairs(value)})
    return AnyValue() if value is None else AnyValue(**{f"{_SCALARS[type(value)]}_value": value})


def pairs(attributes):
    return [KeyValue(key=key, value=any_value(value)) for key, value in attributes.items()]


def span(attributes=(), events=(), **fields):
    """Each event is a name and attributes, and comes a millisecond after the one before."""
    defaults = {
        "trace_id": TRACE,
        "span_id": next(_numbers).to_bytes(8),
        "name": "step",
        "start_time_unix_nano": START_US * 1000,
        "end_time_unix_nano": (START_US + 1_000_000) * 1000,
    }
    written = [
        Span.Event(name=name, time_unix_nano=(START_US + number * 1000) * 1000, attributes=pairs(described))
        for number, (name, described) in enumerate(events, 1)
    ]
    return Span(attributes=pairs(dict(attributes)), events=written, **defaults | fields)


def request(*spans, resource=(), library=""):
    scoped = {"scope": {"name": library}, "spans": spans}
    group = {"resource": {"attributes": pairs(dict(resource))}, "scope_spans": [scoped]}
    return ExportTraceServiceRequest(resource_spans=[group])


def as_json(message):
    parsed = MessageToDict(message, use_integers_for_enums=True)
    for one in spans_in(parsed):
        for holder in (one, *one.get("links", ())):
            for key in holder.keys() & {"traceId", "spanId", "parentSpanId"}:
                holder[key] = base64.b64decode(holder[key]).hex()
    return parsed


def spans_in(parsed):
    return parsed["resourceSpans"][0]["scopeSpans"][0].get("spans", [])
