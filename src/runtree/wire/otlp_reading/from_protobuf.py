"""Reads a request in OTLP's binary encoding."""

from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, InstrumentationScope, KeyValue
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1 import trace_pb2

from runtree.wire.otlp_reading.spans import (
    Attributes,
    BadRequest,
    Batch,
    Event,
    Source,
    Span,
    bounded,
    link,
    source_of,
)


def batches(body: bytes) -> list[Batch]:
    try:
        return list(_whole(body))
    except DecodeError:
        pass
    try:
        return list(_piecewise(body))
    except DecodeError as error:
        raise BadRequest("the body is no ExportTraceServiceRequest in protobuf") from error


def _whole(body: bytes) -> Iterator[Batch]:
    for group in ExportTraceServiceRequest.FromString(body).resource_spans:
        resource = bounded(_attributes(group.resource.attributes))
        for scoped in group.scope_spans:
            if spans := scoped.spans:
                yield Batch(source_of(resource, scoped.scope.name), spans, len(spans), _span)


def _piecewise(body: bytes) -> Iterator[Batch]:
    """Protobuf gives up on a whole request for one span's text that is no UTF-8, or its deep nesting."""
    for group in _fields(body, ExportTraceServiceRequest.RESOURCE_SPANS_FIELD_NUMBER):
        described = b"".join(_fields(group, trace_pb2.ResourceSpans.RESOURCE_FIELD_NUMBER))
        resource = bounded(_attributes(Resource.FromString(described).attributes))
        for scoped in _fields(group, trace_pb2.ResourceSpans.SCOPE_SPANS_FIELD_NUMBER):
            scope = b"".join(_fields(scoped, trace_pb2.ScopeSpans.SCOPE_FIELD_NUMBER))
            spans = _fields(scoped, trace_pb2.ScopeSpans.SPANS_FIELD_NUMBER)
            source = source_of(resource, InstrumentationScope.FromString(scope).name)
            yield Batch(source, spans, len(spans), _unparsed_span)


def _fields(message: bytes, number: int) -> list[bytes]:
    fields: Any = UnknownFieldSet(Empty.FromString(message))
    return [field.data for field in fields if field.field_number == number and type(field.data) is bytes]


def _unparsed_span(data: bytes, source: Source) -> Span:
    try:
        return _span(trace_pb2.Span.FromString(data), source)
    except DecodeError as error:
        raise ValueError(f"protobuf cannot read it ({error})") from error


def _span(span: trace_pb2.Span, source: Source) -> Span:
    status, events, links = span.status, span.events, span.links
    return Span(
        source,
        span.trace_id.hex(),
        span.span_id.hex(),
        span.parent_span_id.hex(),
        span.name,
        span.start_time_unix_nano // 1000,
        span.end_time_unix_nano // 1000,
        span.flags,
        status.code,
        status.message,
        _attributes(span.attributes[:]),  # a slice is quicker to go through than protobuf's container
        span.dropped_attributes_count,
        [Event(one.name, one.time_unix_nano // 1000, _attributes(one.attributes)) for one in events]
        if events
        else [],
        [link(one.trace_id.hex(), one.span_id.hex(), _attributes(one.attributes)) for one in links]
        if links
        else [],
    )


def _attributes(pairs: Iterable[KeyValue]) -> Attributes:
    return {
        pair.key: (value := pair.value).string_value or value.int_value or _plain(value) for pair in pairs
    }


def _plain(value: AnyValue) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return list(map(_plain, value.array_value.values))
    if kind == "kvlist_value":
        return _attributes(value.kvlist_value.values)
    return kind and getattr(value, kind)
