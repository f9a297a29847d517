"""A parent that is no run of this process: a caller in another service, or another library's span."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

RANDOM_ID = 0x02  # among the flags of a `traceparent`

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ID_LENGTH = 36


class RemoteParent(NamedTuple):
    """A root that starts under it joins its trace. `run_id` and `dotted_order` are known together."""

    trace_id: str  # a UUID
    span_id: str  # 16 hex digits
    run_id: str | None = None
    dotted_order: str | None = None
    sampled: bool | None = None  # None leaves the decision to this process's sample rate
    tracestate: str | None = None  # other vendors' W3C header, which is only passed on
    same_program: bool = False  # a run of the process that started this one
    otel_flags: int | None = None  # where it is, or is under, a span of the program's own OpenTelemetry SDK
    has_random_id: bool = False  # W3C's flag, which must be passed on

    @classmethod
    def of_run(cls, dotted_order: str, *, sampled: bool | None = None) -> RemoteParent:
        """The last run of a well-formed `dotted_order`, in the trace that its first run began."""
        trace_id, run_id = dotted_order.partition(".")[0][-_ID_LENGTH:], dotted_order[-_ID_LENGTH:]
        return cls(trace_id, span_id_of(run_id), run_id, dotted_order, sampled)

    @classmethod
    def of_span(cls, trace_hex: str, span_id: str, *, sampled: bool | None = None) -> RemoteParent:
        """A span known only by its W3C ids."""
        parts = trace_hex[:8], trace_hex[8:12], trace_hex[12:16], trace_hex[16:20], trace_hex[20:]
        return cls("-".join(parts), span_id, sampled=sampled)

    @property
    def is_left_out_of_otel(self) -> bool:
        """A sampler of OpenTelemetry's decided so, which binds no other kind of backend."""
        return self.otel_flags is not None and not self.otel_flags & 1

    def start_us(self) -> int:
        """When it began by its own clock, or 0 if that is unknown. Raises `ValueError` for no real time."""
        if self.dotted_order is None:
            return 0
        stamp = self.dotted_order.rpartition(".")[2].partition("Z")[0]
        return (datetime.fromisoformat(f"{stamp[:15]}.{stamp[15:]}Z") - _EPOCH) // timedelta(microseconds=1)


def span_id_of(run_id: str) -> str:
    """The UUID's last eight bytes. Its first eight are mostly a time, which many runs share."""
    return run_id[19:23] + run_id[24:]
