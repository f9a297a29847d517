"""Makes an entry of each span, or says why it cannot be one."""

import re
from typing import NamedTuple

from runtree.model.entries import RunEntry
from runtree.model.foreign import adopt
from runtree.model.secrets import mask_text
from runtree.model.snapshot import snapshot
from runtree.wire import otlp_attributes as names
from runtree.wire.otlp_reading import others, own
from runtree.wire.otlp_reading.spans import Batch, Source, Span

_IDS = re.compile(r"(?!0{32})[0-9a-f]{32} (?!0{16})[0-9a-f]{16} (?:[0-9a-f]{16})?")
_NO_PARENT = "0" * 16
_REASON_BYTES = 300


class Decoded(NamedTuple):
    entries: list[RunEntry]  # masked and priced
    refusals: list[str]  # one for each span that is left out, with its place in the request and the cause


class TooManySpans(ValueError):
    pass


def entries_of(batches: list[Batch], project: str | None, most_spans: int | None) -> Decoded:
    if most_spans is not None and (count := sum(batch.size for batch in batches)) > most_spans:
        raise TooManySpans(f"the request has {count:,} spans, and the limit is {most_spans:,}")
    entries: list[RunEntry] = []
    refusals: list[str] = []
    for source, items, _, read in batches:
        source_project = _project(source, project)
        for item in items:
            try:
                entries.append(_entry(read(item, source), source_project))
            except (ValueError, RecursionError) as error:
                cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
                shown = mask_text(snapshot(cause, _REASON_BYTES).data)
                refusals.append(f"span {len(entries) + len(refusals) + 1}: {shown}")
    return Decoded(entries, refusals)


def _project(source: Source, given: str | None) -> str | None:
    for name in (source.resource.get(names.PROJECT), given, source.resource.get(names.SERVICE_NAME)):
        if type(name) is str and name and not name.startswith("unknown_service"):
            return name
    return None


def _entry(span: Span, project: str | None) -> RunEntry:
    trace, parent = span.trace_id, span.parent_span_id
    if not _IDS.fullmatch(f"{trace} {span.span_id} {parent}"):
        raise ValueError(_fault_in_ids(span))
    if parent == span.span_id:
        raise ValueError("it is its own parent")
    if not (start_us := span.start_us or span.end_us):
        raise ValueError("it has neither a start time nor an end time")
    if parent == _NO_PARENT:
        parent = span.parent_span_id = ""
    run = RunEntry(f"{trace[:8]}-{trace[8:12]}-{trace[12:16]}-{trace[16:20]}-{trace[20:]}", span.span_id)
    run.parent_span_id, run.name, run.project = parent or None, span.name or "unnamed", project
    run.start_us, run.end_us = start_us, max(start_us, span.end_us)
    if own.is_own(span):
        own.read(span, run)
        return adopt(run)
    billing = others.read(span, run)
    return adopt(run, billing)


def _fault_in_ids(span: Span) -> str:
    for name, given, size in (("trace id", span.trace_id, 16), ("span id", span.span_id, 8)):
        if not re.fullmatch(f"[0-9a-f]{{{2 * size}}}", given) or not given.strip("0"):
            return f"its {name} is {given!r}, but must be {size} bytes ({2 * size} hex digits), not all zero"
    return f"its parent's span id is {span.parent_span_id!r}, but must be 8 bytes (16 hex digits) or empty"
