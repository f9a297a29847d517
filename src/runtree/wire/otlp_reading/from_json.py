"""Reads a request in OTLP's JSON encoding, whose ids are hex where protobuf's own JSON has base64."""

import binascii
from base64 import b64decode
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from runtree.model.fields import Json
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

type _Count = Annotated[int, Meta(ge=0)] | None

_STATUS_CODES = {"STATUS_CODE_OK": 1, "STATUS_CODE_ERROR": 2}
_MISNAMED = frozenset({"resource_spans", "ResourceSpans", "spans", "batches"})
_BASE64_ID_LENGTHS = (12, 24)


class _Message(Struct, rename="camel", gc=False):
    """Any field may be null, and unknown ones are passed over."""


class _Array(_Message):
    values: list[_Value] | None = None


class _Pairs(_Message):
    values: list[_Pair] | None = None


class _Value(_Message):
    string_value: str | None = None
    bool_value: bool | None = None
    int_value: int | None = None
    double_value: float | None = None
    bytes_value: bytes | None = None
    array_value: _Array | None = None
    kvlist_value: _Pairs | None = None


class _Pair(_Message):
    key: str | None = None
    value: _Value | None = None


class _Described(_Message):
    attributes: list[_Pair] | None = None


class _Named(_Described):
    name: str | None = None


class _Event(_Named):
    time_unix_nano: int | None = None


class _Link(_Described):
    trace_id: str | None = None
    span_id: str | None = None


class _Status(_Message):
    code: int | str | None = None
    message: str | None = None


class _Span(_Link):
    name: str | None = None
    parent_span_id: str | None = None
    start_time_unix_nano: int | None = None
    end_time_unix_nano: int | None = None
    flags: _Count = None
    status: _Status | None = None
    dropped_attributes_count: _Count = None
    events: list[_Event] | None = None
    links: list[_Link] | None = None


class _ScopeSpans(_Message):
    scope: _Named | None = None
    spans: list[Any] | None = None


class _ResourceSpans(_Message):
    resource: _Described | None = None
    scope_spans: list[_ScopeSpans] | None = None


class _Request(_Message):
    resource_spans: list[_ResourceSpans] | None = None


def batches(parsed: Json) -> list[Batch]:
    # Passing over unknown fields would here lose every span in silence.
    if type(parsed) is dict and "resourceSpans" not in parsed and not _MISNAMED.isdisjoint(parsed):
        raise BadRequest("the body has no `resourceSpans`, under which OTLP's JSON has its spans")
    try:
        request = msgspec.convert(parsed, _Request, strict=False)
        return [
            Batch(source_of(resource, (scoped.scope and scoped.scope.name) or ""), spans, len(spans), _span)
            for group in request.resource_spans or ()
            for resource in [bounded(_attributes(group.resource.attributes)) if group.resource else {}]
            for scoped in group.scope_spans or ()
            if (spans := scoped.spans)
        ]
    except (ValueError, RecursionError) as error:
        raise BadRequest(f"the body is no ExportTraceServiceRequest: {error}") from error


def _span(parsed: Json, source: Source) -> Span:
    span = msgspec.convert(parsed, _Span, strict=False)
    status = span.status or _Status()
    return Span(
        source,
        _hex(span.trace_id),
        _hex(span.span_id),
        _hex(span.parent_span_id),
        span.name or "",
        _microseconds(span.start_time_unix_nano),
        _microseconds(span.end_time_unix_nano),
        span.flags or 0,
        _status_code(status.code),
        status.message or "",
        _attributes(span.attributes),
        span.dropped_attributes_count or 0,
        [
            Event(event.name or "", _microseconds(event.time_unix_nano), _attributes(event.attributes))
            for event in span.events or ()
        ],
        [
            link(_hex(one.trace_id), _hex(one.span_id), _attributes(one.attributes))
            for one in span.links or ()
        ],
    )


def _hex(given: str | None) -> str:
    if given and len(given) in _BASE64_ID_LENGTHS and given.endswith("="):  # from a generic protobuf printer
        try:
            return b64decode(given, validate=True).hex()
        except binascii.Error:
            pass
    return given.lower() if given else ""


def _microseconds(nanoseconds: int | None) -> int:
    if nanoseconds and not 0 <= nanoseconds < 1 << 64:
        raise ValueError("a time is outside the range of OTLP's nanoseconds")
    return (nanoseconds or 0) // 1000


def _status_code(code: int | str | None) -> int:
    if isinstance(code, str):
        return int(code) if code.isdecimal() else _STATUS_CODES.get(code, 0)
    return code or 0


def _attributes(pairs: list[_Pair] | None) -> Attributes:
    return {
        pair.key or "": pair.value and (pair.value.string_value or _plain(pair.value)) for pair in pairs or ()
    }


def _plain(value: _Value) -> Any:
    if value.array_value:
        return list(map(_plain, value.array_value.values or ()))
    if value.kvlist_value:
        return _attributes(value.kvlist_value.values)
    scalars = value.string_value, value.int_value, value.bool_value, value.double_value, value.bytes_value
    return next((scalar for scalar in scalars if scalar is not None), None)
