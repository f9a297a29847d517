"""Puts runs and OpenTelemetry's spans in one tree, and touches no provider.

A run is never attached to OpenTelemetry's context, where its token would have to be held across
a generator's `yield`. That context is overlaid as it is read, so it follows runtree's own through
generators, tasks and pools.
"""

import sys
import threading
from typing import Any

from opentelemetry import context as otel_context
from opentelemetry import trace as otel
from opentelemetry.context import Context

from runtree.core import context
from runtree.core.audience import audience_of
from runtree.core.context import Block, Frame
from runtree.core.span import Span
from runtree.integrations.opentelemetry.stand_in import StandIn
from runtree.model.parents import RANDOM_ID, RemoteParent

_ATTACHED_IN = otel_context.create_key("runtree-attached-in")


class _Overlay:
    """Wraps the store of OpenTelemetry's current context."""

    def __init__(self, store: Any) -> None:
        self._store = store
        self.detach = store.detach

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def attach(self, attached: Context) -> Any:
        """What is attached inside a run is deeper than that run, and is noted as such."""
        span = _sent_span(context.innermost_frame())
        if span is not None and isinstance(attached, Context):
            attached = otel_context.set_value(_ATTACHED_IN, span.state.id, attached)
        return self._store.attach(attached)

    def get_current(self) -> Context:
        own: Context = self._store.get_current()
        frame = context.innermost_frame()
        span = _sent_span(frame)
        if span is not None and own.get(_ATTACHED_IN) != span.state.id and _makes_spans():
            stand_in: Any = StandIn(span, otel.get_current_span(own))
            return otel.set_span_in_context(stand_in, own)
        if not frame.scope.enabled and threading.current_thread().name.startswith("runtree-export"):
            # An instrumented HTTP client would make a trace of each delivery.
            return otel_context.set_value(otel_context._SUPPRESS_INSTRUMENTATION_KEY, True, own)
        return own

    def enclose(self, frame: Frame) -> Frame:
        """The frame for a root: `frame`, or one that makes it a child of the program's span."""
        span = otel.get_current_span(self._store.get_current()).get_span_context()
        if not (isinstance(span, otel.SpanContext) and span.is_valid) or audience_of(frame.scope) is None:
            return frame
        found = RemoteParent.of_span(otel.format_trace_id(span.trace_id), otel.format_span_id(span.span_id))
        named = frame.remote
        if named is not None and (named.run_id or named.otel_flags is None):  # as by `tracing(parent=)`
            if named.run_id or named.trace_id != found.trace_id:
                return frame
            found = found._replace(sampled=named.sampled)
        tracestate = span.trace_state.to_header() if span.trace_state else None
        flags = int(span.trace_flags)
        found = found._replace(otel_flags=flags, tracestate=tracestate, has_random_id=bool(flags & RANDOM_ID))
        return _Enclosure(frame, found)

    def span_between(self, span: Span) -> RemoteParent | None:
        own, parent = self._store.get_current(), span.parent
        if parent is None or own.get(_ATTACHED_IN) != parent.state.id:
            return None
        inner = otel.get_current_span(own).get_span_context()
        if not (isinstance(inner, otel.SpanContext) and inner.trace_flags.sampled):
            return None
        found = RemoteParent.of_span(otel.format_trace_id(inner.trace_id), otel.format_span_id(inner.span_id))
        return found if found.trace_id == span.run.trace_id and found.span_id != parent.run.span_id else None


class _Enclosure(Block):
    """It holds where a pool or `bind` made it current. A block that ends falls back past it."""

    leakiness = 2

    def __init__(self, outer: Frame, parent: RemoteParent) -> None:
        super().__init__(outer, outer.scope)
        self.reparent(parent)

    @property
    def lapsed(self) -> bool:  # type: ignore[override]
        return context.current.get() is not self


def install() -> None:
    overlay = _Overlay(otel_context._RUNTIME_CONTEXT)
    otel_context._RUNTIME_CONTEXT = overlay  # type: ignore[assignment]
    context.process.enclose = overlay.enclose
    context.process.span_between = overlay.span_between


def _makes_spans() -> bool:
    """With the API alone, a library that found a current span would only add its ids to requests."""
    return "opentelemetry.sdk.trace" in sys.modules or otel._TRACER_PROVIDER is not None


def _sent_span(frame: Frame) -> Span | None:
    """Under a run that no OpenTelemetry backend gets, a span would lose its place in the program's trace."""
    span = frame.span
    return span if span is not None and span.is_otel_span and span.epoch is context.process.epoch else None
