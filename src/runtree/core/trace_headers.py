"""Reads and writes `traceparent`, `tracestate`, `langsmith-trace` and `baggage`.

Anyone can send these, so whatever is malformed or too long is ignored, and nothing in them raises.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, Protocol
lazy from urllib.parse import quote, unquote

lazy import msgspec.json

from runtree.model.faults import warn_once
from runtree.model.options import shown
from runtree.model.parents import RANDOM_ID, RemoteParent
from runtree.model.snapshot import NO_FIELDS, Snapshot, snapshot

TRACEPARENT, TRACESTATE, LANGSMITH_TRACE, BAGGAGE = "traceparent", "tracestate", "langsmith-trace", "baggage"
_METADATA, _TAGS, _PROJECT = "langsmith-metadata", "langsmith-tags", "langsmith-project"
_SAMPLED = "runtree-sampled"  # for the other exporters, where `traceparent` says no for OpenTelemetry alone

_MOST_READ = {TRACEPARENT: 512, TRACESTATE: 8192, LANGSMITH_TRACE: 8192, BAGGAGE: 8192}
_MOST_STATE, _LONG_MEMBER = 512, 128
_MOST_WRITTEN = 4096  # servers refuse a request whose headers are much longer

# Each name also as a variable of a process, and as a key of WSGI's environ.
_SPELLINGS = {
    spelling: name
    for name in _MOST_READ
    for spelling in (name, name.replace("-", "_"), "http_" + name.replace("-", "_"))
}
_TRACEPARENT = r"(?!ff)([0-9a-f]{2})-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})(-[^,]*)?"
_SEGMENT = r"2[0-9]{7}T[0-9]{12}Z[0-9a-f]{8}(-[0-9a-f]{4}){2}-(?!0{4}-0{12})[0-9a-f]{4}-[0-9a-f]{12}"


class _HasItems(Protocol):
    def items(self) -> Iterable[tuple[Any, Any]]: ...


type Carrier = _HasItems | Iterable[tuple[Any, Any]] | str


class Caller(NamedTuple):
    """What the headers of a request say. With no `parent`, they were unusable."""

    parent: RemoteParent | None
    project: str | None = None
    tags: tuple[str, ...] = ()
    metadata: Snapshot = NO_FIELDS


def read(carrier: Carrier, *, trust: bool) -> Caller | None:
    """None where no header names a parent. Without `trust`, only the ids count."""
    found = _collect(carrier)
    if TRACEPARENT not in found and LANGSMITH_TRACE not in found:
        return None
    span, run = _read_traceparent(found.get(TRACEPARENT, "")), _read_order(found.get(LANGSMITH_TRACE, ""))
    if span is not None and (state := _bounded_state(found.get(TRACESTATE, ""))):
        span = span._replace(tracestate=state)
    parent = _reconcile(span, run) if span and run else span or run
    if parent is None:
        return Caller(None)
    return _with_baggage(parent, found.get(BAGGAGE, "")) if trust else Caller(parent._replace(sampled=None))


def write(parent: RemoteParent, metadata: Mapping[str, object]) -> dict[str, str]:
    flag = parent.sampled and not parent.is_left_out_of_otel
    flags = bool(flag) | parent.has_random_id * RANDOM_ID
    headers = {TRACEPARENT: f"00-{parent.trace_id.replace('-', '')}-{parent.span_id}-0{flags}"}
    members = [f"{_SAMPLED}=1"] if parent.sampled and not flag else []
    if parent.tracestate:
        headers[TRACESTATE] = parent.tracestate
    if parent.dotted_order and len(parent.dotted_order) <= _MOST_WRITTEN:
        headers[LANGSMITH_TRACE] = parent.dotted_order
    if metadata:
        baggage = f"{_METADATA}={quote(msgspec.json.encode(metadata), safe='')}"
        if len(baggage) <= _MOST_WRITTEN:
            members.append(baggage)
        else:
            warn_once(
                f"the metadata named for trace headers was over {_MOST_WRITTEN} bytes, and was left out"
            )
    if members:
        headers[BAGGAGE] = ",".join(members)
    return headers


def _collect(carrier: Carrier) -> dict[str, str]:
    """Repeated headers are joined, as HTTP has it. One that is too long or no plain text becomes empty."""
    lines: dict[str, list[str]] = {}
    for key, value in _pairs(carrier):
        if name := _SPELLINGS.get(_text(key).lower()):
            lines.setdefault(name, []).append(_text(value).strip(" \t"))
    joined = {name: ",".join(values).replace("\t", " ") for name, values in lines.items()}
    return {
        name: text if len(text) <= _MOST_READ[name] and text.isascii() and text.isprintable() else ""
        for name, text in joined.items()
    }


def _pairs(carrier: Any) -> list[tuple[object, object]]:
    if isinstance(carrier, str | bytes):
        return [(TRACEPARENT, carrier), (LANGSMITH_TRACE, carrier)]
    try:
        return [(key, value) for key, value in (carrier.items() if hasattr(carrier, "items") else carrier)]
    except TypeError, ValueError:
        raise TypeError(
            f"parent={shown(type(carrier))} is not allowed; pass the request's headers, or runtree.headers()"
        ) from None


def _text(value: object) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else value if isinstance(value, str) else ""


def _read_traceparent(text: str) -> RemoteParent | None:
    if not (match := re.fullmatch(_TRACEPARENT, text)):
        return None
    version, trace_hex, span_id, flags, later_fields = match.groups()
    if version == "00" and later_fields:
        return None
    parent = RemoteParent.of_span(trace_hex, span_id, sampled=bool(int(flags, 16) & 1))
    return parent._replace(has_random_id=True) if int(flags, 16) & RANDOM_ID else parent


def _bounded_state(text: str) -> str:
    """W3C's way to shorten it: whole members go, the long ones first, and then the last."""
    if len(text) <= _MOST_STATE:
        return text
    members = [member for member in map(str.strip, text.split(",")) if 0 < len(member) <= _LONG_MEMBER]
    return ",".join([*members, ""])[: _MOST_STATE + 1].rpartition(",")[0]


def _read_order(text: str) -> RemoteParent | None:
    for segment in text.split("."):
        if not re.fullmatch(_SEGMENT, segment):
            return None
        try:
            RemoteParent.of_run(segment).start_us()
        except ValueError:
            return None
    return RemoteParent.of_run(text)


def _reconcile(span: RemoteParent, run: RemoteParent) -> RemoteParent:
    """Where the two name different traces, each holds for its own kind of backend.

    Within one trace the run is the parent: a proxy's span between the two may never be exported.
    """
    span_id = run.span_id if run.trace_id == span.trace_id else span.span_id
    return span._replace(span_id=span_id, run_id=run.run_id, dotted_order=run.dotted_order)


def _with_baggage(parent: RemoteParent, baggage: str) -> Caller:
    """LangSmith's members that name other destinations are never read."""
    pairs = (member.partition(";")[0].partition("=") for member in baggage.split(","))
    members = {key.strip(): unquote(value.strip()) for key, _, value in pairs}
    if parent.sampled is False and members.get(_SAMPLED) == "1":
        parent = parent._replace(sampled=True, otel_flags=0)
    metadata = None
    with suppress(msgspec.DecodeError, RecursionError):
        metadata = msgspec.json.decode(members.get(_METADATA, "null"))
    project = members.get(_PROJECT, "")
    return Caller(
        parent,
        project if project and project.isprintable() else None,
        tuple(snapshot([tag for tag in members.get(_TAGS, "").split(",") if tag]).data),
        snapshot(metadata) if type(metadata) is dict else NO_FIELDS,
    )
