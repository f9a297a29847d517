"""Reads an OTLP receiver's answer. Some answer in JSON, or in plain words, whatever they were sent."""

import msgspec

from runtree.model.fields import Json
from runtree.wire.otlp_fields import value_at

# The numbers of the fields in trace_service.proto and google/rpc/status.proto.
_PARTIAL_SUCCESS, _REJECTED_SPANS, _MESSAGE = 1, 1, 2
_LARGEST_COUNT = (1 << 63) - 1  # above it, an int64 is negative


def partial_success(body: bytes) -> tuple[int, bytes]:
    """How many spans a successful request lost, and why."""
    try:
        if body.startswith(b"{"):
            given = _either(msgspec.json.decode(body), "partialSuccess", "partial_success") or {}
            rejected = int(_either(given, "rejectedSpans", "rejected_spans") or 0)
            reason = str(_either(given, "errorMessage", "error_message") or "").encode()
        else:
            outcome = value_at(body, _PARTIAL_SUCCESS, b"")
            rejected, reason = value_at(outcome, _REJECTED_SPANS, 0), value_at(outcome, _MESSAGE, b"")
    except ValueError, TypeError, AttributeError:
        return 0, b""
    return rejected if 0 <= rejected <= _LARGEST_COUNT else 0, reason


def failure(body: bytes) -> bytes:
    """The message of a status in protobuf, and nothing for any other body."""
    try:
        return value_at(body, _MESSAGE, b"")
    except ValueError:
        return b""


def _either(fields: Json, name: str, other_name: str) -> Json:
    return fields.get(name) or fields.get(other_name)
