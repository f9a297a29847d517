"""Sorts the entries of one write by trace, and does all the work on them that needs no store."""

from collections import defaultdict
from collections.abc import Sequence
from typing import cast

from runtree.model.entries import Entry, FeedbackEntry, RunEntry, TextEntry
from runtree.store.checking import MOST_DEPTH, checked
from runtree.store.merging import Merged, merge, ranked
from runtree.store.results import Refusal
from runtree.store.sharing import SharedValues
from runtree.wire.records import decode

GONE_WRITER = "gone"
"""Named by an exported run that was abandoned, since any other name counts as a heartbeat."""


class TraceBatch:
    def __init__(self) -> None:
        self.indices: list[int] = []  # of its entries in the write
        self.runs: dict[str, Merged] = {}  # folded, by span id
        self.values = SharedValues()
        self.texts: list[TextEntry] = []


class Batch:
    def __init__(self, entries: Sequence[Entry], project: str | None, *, shares: bool = True) -> None:
        self.project = project
        self._shares = shares  # or else its runs stay whole
        self.traces: dict[str, TraceBatch] = defaultdict(TraceBatch)
        self.feedback: list[tuple[int, FeedbackEntry]] = []
        self.writers: set[str] = set()
        self.refusals: list[Refusal] = []
        for index, given in enumerate(entries):
            try:
                self._add(index, *checked(given, project))
            except ValueError as error:
                self.refusals.append(Refusal(index, str(error)))

    def _add(self, index: int, entry: Entry, line: bytes) -> None:
        if isinstance(entry, RunEntry):
            if self._shares:
                self.traces[entry.trace_id].values.fold(entry)
            elif line.count(b"[") + line.count(b"{") > MOST_DEPTH:
                SharedValues().fold(cast(RunEntry, decode(line)))  # only to refuse what is too deep
            trace = self.traces[entry.trace_id]
            trace.runs[entry.span_id] = merge(trace.runs.get(entry.span_id), ranked(entry, line))
            trace.indices.append(index)
            if entry.writer is not None and entry.writer != GONE_WRITER:
                self.writers.add(entry.writer)
        elif isinstance(entry, TextEntry):
            self.traces[entry.trace_id].texts.append(entry)
            self.traces[entry.trace_id].indices.append(index)
        elif isinstance(entry, FeedbackEntry):
            self.feedback.append((index, entry))
        else:
            self.writers.add(entry.writer)
