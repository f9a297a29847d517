"""A run as OpenTelemetry's current span."""

from typing import Any

from opentelemetry import trace as otel

from runtree.core.span import Span
from runtree.model.parents import RANDOM_ID


@otel.Span.register
class StandIn:
    """It has the run's ids. All else goes to the span that the program would have found without runtree."""

    def __init__(self, run_span: Span, programs_span: otel.Span) -> None:
        self._run = run_span.run
        # A context that is attached and never detached must not chain every earlier run to this one.
        self._programs_span: otel.Span = getattr(programs_span, "_programs_span", programs_span)

    def get_span_context(self) -> otel.SpanContext:
        run, remote = self._run, self._run._state.trace.remote
        flags = otel.TraceFlags.SAMPLED if remote is None or remote.otel_flags is None else remote.otel_flags
        if remote is not None and remote.has_random_id:
            flags |= RANDOM_ID
        state = otel.TraceState.from_header([remote.tracestate]) if remote and remote.tracestate else None
        trace_id, span_id = int(run.trace_id.replace("-", ""), 16), int(run.span_id, 16)
        return otel.SpanContext(trace_id, span_id, False, otel.TraceFlags(flags), state)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_programs_span"), name)

    def __enter__(self) -> StandIn:
        return self

    def __exit__(self, *exception: Any) -> None:
        self._programs_span.__exit__(*exception)
