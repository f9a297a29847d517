"""The current run as another service, or another program, is told of it."""

import os
from collections.abc import Sequence
lazy from urllib.parse import parse_qsl, urlencode

from runtree.core import configuration, context, trace_headers
from runtree.core.context import TOP, Frame, process
from runtree.core.rules import UNREACHED
from runtree.model import sampling
from runtree.model.fields import Json
from runtree.model.options import check_texts
from runtree.model.parents import RemoteParent, span_id_of
from runtree.model.redaction import DEFAULT_REDACTOR, Redactor

_VARIABLE = "RUNTREE_PARENT"
_OPENTELEMETRY_VARIABLES = (trace_headers.TRACEPARENT, trace_headers.TRACESTATE)


def headers(*, metadata: Sequence[str] | None = None) -> dict[str, str]:
    """The HTTP headers that make another service's runs children of the current run.

    They carry ids, the sampling decision, and the masked values of the `metadata` keys named.
    Outside a trace, and where tracing is disabled, there are none.
    """
    keys = check_texts("metadata", metadata)
    frame = context.locate()
    parent = as_parent(frame) if frame.scope.enabled else None
    return {} if parent is None else trace_headers.write(parent, _masked(frame, keys) if keys else {})


def child_env(*, metadata: Sequence[str] | None = None) -> dict[str, str]:
    """This process's environment, and what makes a subprocess's runs children of the current run."""
    fields = headers(metadata=metadata)
    variables = {name.upper(): fields[name] for name in _OPENTELEMETRY_VARIABLES if name in fields}
    scope = context.locate().scope
    options = process.options.then(scope.options)
    if not scope.enabled:
        fields["disabled"] = "true"
    if options.project:
        variables["RUNTREE_PROJECT"] = options.project
    if options.rules and options.masking:
        fields["redact"] = "needed"
    return {**os.environ, **variables, _VARIABLE: urlencode(fields)}


def join_parent_process() -> None:
    """In a program that was started with `child_env()`, put every root under the run that started it."""
    if not (text := os.environ.get(_VARIABLE)):
        return
    fields = dict(parse_qsl(text))
    if (caller := trace_headers.read(fields, trust=True)) and caller.parent:
        TOP.remote, TOP.metadata = caller.parent._replace(same_program=True), caller.metadata
    TOP.scope.enabled = "disabled" not in fields
    if "redact" in fields:
        configuration.change(masking=True, rules=(UNREACHED,))


def as_parent(frame: Frame) -> RemoteParent | None:
    """What a run in another process needs in order to start under `frame`, with sampling decided."""
    span, remote = frame.span, frame.remote
    if span is not None and span.started:
        state, trace = span.state, span.state.trace
        tracestate = trace.remote.tracestate if trace.remote else None
        ids = trace.id, span_id_of(state.id), state.id, span.sent_order or state.dotted_order()
        is_left_out = trace.remote is not None and trace.remote.is_left_out_of_otel and not span.is_otel_span
        flags = 0 if is_left_out else None
        is_random = trace.remote is not None and trace.remote.has_random_id
        return RemoteParent(
            *ids, trace.sampled, tracestate, same_program=True, otel_flags=flags, has_random_id=is_random
        )
    if remote is None or remote.sampled is not None:
        return remote
    rate = process.options.sample_rate
    return remote._replace(sampled=rate is None or sampling.keeps(remote.trace_id, rate))


def _masked(frame: Frame, keys: tuple[str, ...]) -> dict[str, Json]:
    """Headers leave the process, so they are masked even where records are not."""
    rules = process.options.then(frame.scope.options).rules
    metadata = frame.metadata
    if (span := frame.span) is not None and span.started:
        metadata = span.state.metadata if frame is span else span.state.metadata | metadata
    shown = (Redactor(rules) if rules else DEFAULT_REDACTOR).view(metadata)
    return {key: shown[key] for key in keys if key in shown}
