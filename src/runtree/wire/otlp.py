"""Runs as OTLP spans, and back.

An *item* is one span together with its resource, so that any process can send it. Items wait in
the spool, so their layout is a stored format: the resource's size in four bytes, then the resource
as a field of `ResourceSpans`, then the span as a field of `ScopeSpans`.
"""

import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from msgspec.json import encode as encode_json

from runtree.model import ids
from runtree.model.fields import Json
from runtree.model.parents import span_id_of
from runtree.model.run import RunFields
from runtree.model.snapshot import cut_text
from runtree.model.state import MODEL_TYPES, RunType
from runtree.wire import otlp_attributes as names
from runtree.wire import otlp_content, otlp_cutting
from runtree.wire.otlp_fields import (
    DROPPED_EVENTS,
    EVENT,
    EVENT_ATTRIBUTE,
    EVENT_NAME,
    attributes,
    head,
    integer,
    nested,
    text_head,
    time,
    value_at,
)
lazy from runtree.wire.otlp_reading import from_json, from_protobuf
lazy from runtree.wire.otlp_reading.entries import Decoded, entries_of

ITEM_FORMAT = "otlp-1"

_SIZE = struct.Struct("<I")
_STATUS_MESSAGE_BYTES = 1024  # the exception's event has it whole

# The numbers of the fields in opentelemetry/proto/trace/v1/trace.proto.
_RESOURCE_SPANS, _RESOURCE, _SCOPE_SPANS, _SCOPE, _SPANS = 1, 1, 2, 1, 2
_RESOURCE_ATTRIBUTE = _SCOPE_NAME = 1
_TRACE_STATE, _NAME, _KIND, _STATUS = 3, 5, 6, 15
_EVENT_TIME = 1
_STATUS_MESSAGE, _STATUS_CODE = 2, 3
# And of its enums.
_INTERNAL, _CLIENT, _ERROR = 1, 3, 2

# The fields of fixed size, each behind its tag: trace id, span id, start and end.
_ids_and_times = struct.Struct("<2s16s2s8scQcQ").pack
_TRACE_ID, _SPAN_ID, _PARENT_SPAN_ID, _START, _END = head(1, 16), head(2, 8), head(4, 8), b"\x39", b"\x41"

_SAMPLED = b"\x85\x01" + _SIZE.pack(1)  # the field `flags`
_OWN_SCOPE = nested(_SCOPE, nested(_SCOPE_NAME, b"runtree"))
_RUN_ID, _PARENT_RUN_ID = (text_head(key, len(ids.NIL_ID)) for key in (names.RUN_ID, names.PARENT_RUN_ID))


class Encoder:
    """Turns a finished run into an item. `resource` says which service it is from."""

    def __init__(self, resource: Mapping[str, str], *, content: bool, longest_value: int | None) -> None:
        self._resource = tuple(resource.items())
        self._content = content
        self._longest_value = longest_value

    def encode(self, run: RunFields) -> bytes:
        state = run._state
        trace_id = bytes.fromhex(state.trace.id.replace("-", ""))
        span_id = bytes.fromhex(span_id_of(state.id))
        start_ns, end_ns = state.start_us * 1000, (state.end_us or state.start_us) * 1000
        parts = [
            _ids_and_times(_TRACE_ID, trace_id, _SPAN_ID, span_id, _START, start_ns, _END, end_ns),
            _shared_fields(run.name, state.run_type, state.status, state.parent is None),
            _RUN_ID,
            state.id.encode(),
        ]
        if parent_span_id := run.parent_span_id:
            parts += _PARENT_SPAN_ID, bytes.fromhex(parent_span_id)
            if parent_id := run.parent_run_id:
                parts += _PARENT_RUN_ID, parent_id.encode()
        if (remote := state.trace.remote) is not None and remote.tracestate:
            parts.append(nested(_TRACE_STATE, remote.tracestate.encode()))
        otlp_content.write_details(run, parts)
        if self._content:
            otlp_content.write_content(run, parts)
        if state.events or state.events_cut or state.error:
            parts += self._events(run)
        resource = _resource(self._resource, run.project)
        size = sum(map(len, parts))
        if self._longest_value is not None and size > self._longest_value:
            return resource + nested(_SPANS, otlp_cutting.limit_values(b"".join(parts), self._longest_value))
        return b"".join([resource, head(_SPANS, size), *parts])

    def _events(self, run: RunFields) -> Iterator[bytes]:
        state = run._state
        for name, time_us, data in state.events:
            shown = encode_json(state.redactor.view(data)).decode() if data and self._content else None
            yield _event(state.redactor.name(name), time_us, {names.EVENT_DATA: shown})
        if state.events_cut:
            yield integer(DROPPED_EVENTS, state.events_cut)
        if error := run.error:
            described = {key: error.get(field) for field, key in names.EXCEPTION.items()}
            yield _event("exception", state.end_us or state.start_us, described)
            yield attributes({names.ERROR_TYPE: error.get("type")})
            message = f"{error.get('type')}: {error.get('message')}"
            if len(message) > _STATUS_MESSAGE_BYTES:
                message = cut_text(message, _STATUS_MESSAGE_BYTES)
            code = integer(_STATUS_CODE, _ERROR)
            yield nested(_STATUS, nested(_STATUS_MESSAGE, message.encode()), code)


def request_of(items: Iterable[bytes]) -> bytes:
    """An `ExportTraceServiceRequest`, in which each resource stands once."""
    groups: defaultdict[bytes, list[memoryview]] = defaultdict(list)
    for item in items:
        end = _resource_end(item)
        groups[item[_SIZE.size : end]].append(memoryview(item)[end:])
    parts: list[bytes | memoryview] = []
    for resource, spans in groups.items():
        size = len(_OWN_SCOPE) + sum(map(len, spans))
        opening = resource + head(_SCOPE_SPANS, size)
        parts += head(_RESOURCE_SPANS, len(opening) + size), opening, _OWN_SCOPE, *spans
    return b"".join(parts)


def shrink(item: bytes, most_bytes: int) -> bytes:
    end = _resource_end(item)
    span = value_at(item[end:], _SPANS, b"")
    return item[:end] + nested(_SPANS, otlp_cutting.fit(span, most_bytes - end))


def decode(request: bytes, *, project: str | None = None, most_spans: int | None = None) -> Decoded:
    """The spans of a request in protobuf, from any SDK, as masked entries. A bad span is refused alone.

    `project` is for spans that name none. Raises `ValueError` for what is no request, and its
    subclass `TooManySpans`.
    """
    return entries_of(from_protobuf.batches(request), project, most_spans)


def decode_parsed(request: Json, *, project: str | None = None, most_spans: int | None = None) -> Decoded:
    """The same for one request in OTLP's JSON, parsed already."""
    return entries_of(from_json.batches(request), project, most_spans)


@lru_cache(maxsize=1024)
def _shared_fields(name: str, run_type: RunType, status: str, is_root: bool) -> bytes:
    is_workflow = is_root and run_type == "chain"
    described = {
        names.RUN_TYPE: run_type,
        names.STATUS: status,
        names.SPAN_KIND: names.SPAN_KINDS[run_type],
        names.OPERATION: "invoke_workflow" if is_workflow else names.OPERATIONS.get(run_type),
        names.WORKFLOW_NAME: name if is_workflow else None,
        names.TOOL_NAME: name if run_type == "tool" else None,
    }
    kind = _CLIENT if run_type in MODEL_TYPES else _INTERNAL
    return nested(_NAME, name.encode()) + integer(_KIND, kind) + attributes(described) + _SAMPLED


@lru_cache(maxsize=256)
def _resource(given: tuple[tuple[str, str], ...], project: str | None) -> bytes:
    described = {
        names.SERVICE_NAME: project or "unknown_service:python",
        "telemetry.sdk.name": "runtree",
        "telemetry.sdk.language": "python",
        **dict(given),
        **({names.PROJECT: project} if project else {}),
    }
    resource = nested(_RESOURCE, attributes(described, _RESOURCE_ATTRIBUTE))
    return _SIZE.pack(len(resource)) + resource


def _event(name: str, time_us: int, described: Mapping[str, Any]) -> bytes:
    named = nested(EVENT_NAME, name.encode())
    return nested(EVENT, time(_EVENT_TIME, time_us), named, attributes(described, EVENT_ATTRIBUTE))


def _resource_end(item: bytes) -> int:
    size: int = _SIZE.unpack_from(item)[0]
    return _SIZE.size + size
