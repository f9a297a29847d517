"""What lists, trees and filters need to know of a run, without its bodies."""

from typing import Any

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_hexdigest

from runtree.model.entries import RunEntry
from runtree.model.errors import Status
from runtree.model.fields import Json
from runtree.model.ids import to_datetime
from runtree.model.run_types import MODEL_TYPES, RunType
from runtree.model.usage import Usage, to_usage
from runtree.store.filters import metadata_text
from runtree.store.merging import status_of
from runtree.store.results import RunRow
from runtree.store.sharing import UNREADABLE, Lookup, unfolded
from runtree.wire.records import encode

LABEL_CHARACTERS = 512

_ERROR_CHARACTERS = 200
_MOST_COUNTED = 1 << 40  # of one call's tokens or dollars, so that sums fit in 64 bits
_decode = msgspec.json.Decoder().decode


class Facts(Struct, gc=False):
    """Each is text, a number or None, as a column holds it."""

    span_id: str
    id: str | None
    parent_span_id: str | None
    name: str
    run_type: RunType
    status: Status
    start_us: int
    duration_us: int | None
    first_token_after_us: int | None
    model: str | None
    tags: str | None  # JSON
    usage: str | None  # JSON
    error: str | None
    origin: bool | None  # where the writer knew whether the error began here
    is_answer: bool  # a model call that ended with an output
    writer: str | None  # while it is open


def facts_of(run: RunEntry, lookup: Lookup) -> Facts:
    status, start_us = status_of(run), start_of(run)
    usage = _countable(run.usage) if run.usage else None
    error = run.error or {}
    origin = error.get("origin")
    return Facts(
        run.span_id,
        run.id,
        run.parent_span_id,
        label(run.name or ""),
        run.run_type or "chain",
        status,
        start_us,
        None if run.end_us is None else max(run.end_us - start_us, 0),
        None if run.first_token_us is None else max(run.first_token_us - start_us, 0),
        label(run.model) if run.model else None,
        encode(run.tags).decode() if run.tags else None,
        encode(usage).decode() if usage else None,
        _error_line(error, lookup) if error else None,
        origin if isinstance(origin, bool) else None,
        status != "running" and run.run_type in MODEL_TYPES and run.outputs is not None,
        run.writer if status == "running" else None,
    )


def start_of(run: RunEntry) -> int:
    """An update that comes before its create may name no start."""
    return run.start_us if run.start_us is not None else run.end_us or run.written_us or 0


def label(text: str) -> str:
    """A name or value as it is listed and compared. A long one is cut, and stays distinct."""
    if len(text) <= LABEL_CHARACTERS:
        return text
    return f"{text[: LABEL_CHARACTERS - 17]}…{xxh3_64_hexdigest(text.encode())}"


def labels_of(metadata: dict[str, Json], lookup: Lookup) -> dict[str, str]:
    """The folded metadata's values that filters and groups can name."""
    values = {
        key: unfolded(value, lookup) for key, value in metadata.items() if not isinstance(value, dict | list)
    }
    return {key: label(text) for key, value in values.items() if (text := metadata_text(value)) is not None}


def id_from_span(trace_id: str, span_id: str) -> str:
    return f"{trace_id[:19]}{span_id[:4]}-{span_id[4:]}"


def row_of(facts: Facts, trace_id: str, project: str, is_abandoned: bool) -> RunRow:
    return RunRow(
        trace_id=trace_id,
        span_id=facts.span_id,
        id=facts.id or id_from_span(trace_id, facts.span_id),
        parent_span_id=facts.parent_span_id,
        name=facts.name,
        run_type=facts.run_type,
        status="abandoned" if is_abandoned else facts.status,
        project=project,
        start_time=to_datetime(facts.start_us),
        duration_ms=milliseconds(facts.duration_us),
        time_to_first_token_ms=milliseconds(facts.first_token_after_us),
        model=facts.model,
        tags=parsed(facts.tags) or [] if facts.tags else [],
        usage=parsed(facts.usage) if facts.usage else None,
        error=facts.error,
    )


def unreadable_run(facts: Facts, trace_id: str) -> RunEntry:
    """All that is left of a run whose bodies are damaged."""
    return RunEntry(
        trace_id,
        facts.span_id,
        id=facts.id,
        parent_span_id=facts.parent_span_id,
        name=facts.name,
        run_type=facts.run_type,
        status=facts.status,
        start_us=facts.start_us,
        end_us=None if facts.duration_us is None else facts.start_us + facts.duration_us,
        inputs={"input": UNREADABLE},
        outputs={"output": UNREADABLE},
        tags=parsed(facts.tags),
        usage=parsed(facts.usage),
        model=facts.model,
    )


def milliseconds(microseconds: float | None) -> float | None:
    return None if microseconds is None else microseconds / 1000


def parsed(text: str | bytes | None) -> Any:
    """Stored JSON, or None where it is missing or damaged."""
    try:
        return None if text is None else _decode(text)
    except msgspec.DecodeError:
        return None


def _countable(reported: Usage) -> Usage:
    usage = to_usage(reported) or {}
    return {key: value for key, value in usage.items() if type(value) is dict or abs(value) < _MOST_COUNTED}


def _error_line(error: dict[str, Json], lookup: Lookup) -> str:
    parts = [unfolded(error.get(key), lookup) for key in ("type", "message")]
    return ": ".join(str(part)[:_ERROR_CHARACTERS] for part in parts if part)
