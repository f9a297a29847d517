"""Exports traces as runtree's JSON Lines, and imports those, OTLP's JSON and LangSmith's runs."""

import io
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Protocol

from msgspec.structs import asdict

from runtree.model import ids
from runtree.model.entries import Entry, FeedbackEntry, Heartbeat, RunEntry, TextEntry
from runtree.model.limits import MIB
from runtree.store import paging
from runtree.store.base import Progress, Store
from runtree.store.batches import GONE_WRITER
from runtree.store.checking import DELETED
from runtree.store.filters import EVERYTHING, Filter
from runtree.store.nesting import BODIES_AT_ONCE, entries_of
from runtree.store.results import Feedback, Trace
from runtree.wire import exports, json_files, records
from runtree.wire.json_files import Fault

BATCH_ENTRIES = 500
BATCH_BYTES = 4 * MIB

_ERASED = "the trace {} was erased from this store and stays so; to restore it, import into another with --db"


class _Writable(Protocol):
    def write(self, data: bytes, /) -> object: ...


def export_traces(
    store: Store, file: _Writable, where: Filter = EVERYTHING, *, progress: Progress | None = None
) -> Counter[str]:
    """Returns how many `traces`, `runs` and `feedback` it wrote."""
    counts = Counter(traces=0, runs=0, feedback=0)

    def write(entry: Entry) -> None:
        file.write(records.encode(entry) + b"\n")
        _count(entry, counts)

    file.write(records.HEADER)
    for trace in paging.items(partial(store.traces, where)):
        for entry in entries_of_trace(store, trace):
            write(entry)
        counts["traces"] += 1
        if progress:
            progress(counts["traces"])
    for entry in waiting_feedback(store, where):
        write(entry)
    return counts


def waiting_feedback(store: Store, where: Filter) -> Iterator[FeedbackEntry]:
    """It belongs to no trace until its run arrives, so it meets no filter but a project."""
    if where == Filter(project=where.project):
        for feedback in paging.items(partial(store.feedback, (), where)):
            if feedback.trace_id is None:
                yield feedback_entry(feedback, where.project)


def import_file(
    store: Store,
    file: io.BufferedReader,
    report: Callable[[Fault], None],
    *,
    project: str | None = None,
    after_batch: Callable[[], None] = lambda: None,
) -> Counter[str]:
    """Returns how many `runs` and `feedback` it stored, and how many records it `refused` and reported."""
    counts = Counter(runs=0, feedback=0, refused=0)
    erased: set[str] = set()  # each is reported once

    def refuse(fault: Fault) -> None:
        counts["refused"] += 1
        report(fault)

    for lines, entries in _batches(exports.decode(json_files.read(file)), refuse):
        refusals = {refusal.index: refusal.reason for refusal in store.write(entries, project=project)}
        for index, entry in enumerate(entries):
            if index not in refusals:
                _count(entry, counts)
            elif refusals[index] != DELETED:
                refuse(Fault(lines[index], refusals[index]))
            elif (trace_id := getattr(entry, "trace_id", "")) in erased:
                counts["refused"] += 1
            else:
                erased.add(trace_id)
                refuse(Fault(lines[index], _ERASED.format(trace_id)))
        after_batch()
    return counts


def _batches(
    items: Iterator[exports.Decoded | Fault], refuse: Callable[[Fault], None]
) -> Iterator[tuple[list[int], list[Entry]]]:
    """Entries, after the lines that they came from."""
    lines: list[int] = []
    entries: list[Entry] = []
    size = 0
    for item in items:
        if isinstance(item, Fault):
            refuse(item)
            continue
        for entry in item.entries:
            if not isinstance(entry, Heartbeat):
                lines.append(item.line)
                entries.append(entry)
                size += len(records.encode(entry))
            if len(entries) >= BATCH_ENTRIES or size >= BATCH_BYTES:
                yield lines, entries
                lines, entries, size = [], [], 0
    if entries:
        yield lines, entries


def _count(entry: Entry, counts: Counter[str]) -> None:
    if isinstance(entry, FeedbackEntry):
        counts["feedback"] += 1
    elif isinstance(entry, RunEntry) and (entry.name or entry.start_us or entry.end_us):  # not a mere mark
        counts["runs"] += 1


def entries_of_trace(store: Store, trace: Trace) -> Iterator[Entry]:
    is_large = trace.run_count > BODIES_AT_ONCE
    tree = store.tree(trace.trace_id) if is_large or trace.feedback else None
    has_open_runs = False

    @cache
    def abandoned() -> set[str]:
        found = tree or store.tree(trace.trace_id)
        return {row.span_id for row in found.runs if row.status == "abandoned"} if found else set()

    for run in entries_of(store, tree.runs) if tree and is_large else store.bodies(trace.trace_id):
        run.project = run.project or trace.project
        has_open_runs |= run.end_us is None
        if run.end_us is None and run.span_id in abandoned():
            run.writer = GONE_WRITER
        yield run
    if has_open_runs:
        for span_id, text in store.texts(trace.trace_id).items():
            yield TextEntry(trace.trace_id, span_id, 0, 0, text, trace.project)
    for feedback in tree.feedback if tree else ():
        yield feedback_entry(feedback, trace.project)


def feedback_entry(feedback: Feedback, project: str | None = None) -> FeedbackEntry:
    fields = asdict(feedback)
    return FeedbackEntry(time_us=ids.from_datetime(fields.pop("time")), project=project, **fields)
