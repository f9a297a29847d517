"""Stored runs as LangSmith describes them. Each part of a run is read from the store when first needed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import cached_property, lru_cache

from runtree.model import ids
from runtree.model.entries import RunEntry
from runtree.model.fields import Json
from runtree.model.parents import span_id_of
from runtree.model.usage import Usage
from runtree.store.base import Store
from runtree.store.facts import id_from_span
from runtree.store.results import Feedback, RunRow, Tree

STATUS_NAMES = {"ok": "success", "running": "pending", "abandoned": "cancelled"}
_REMEMBERED_TREES = 128


def find_run(store: Store, run_id: str, project: str | None) -> tuple[str, str] | None:
    """Its trace id and span id."""
    places = store.locate(run_id, project=project)
    # A trace may have that id and lack the run, where children came first and took it for their root.
    found = min(places, key=lambda place: place.span_id is None, default=None)
    return (found.trace_id, span_id_of(run_id)) if found else None


class Reading:
    """What one request has read."""

    def __init__(self, store: Store, project: str | None) -> None:
        self.store, self.project = store, project
        self.trace = lru_cache(_REMEMBERED_TREES)(self._read_trace)

    def run(self, run_id: str) -> RunView | None:
        place = find_run(self.store, run_id, self.project)
        trace = place and self.trace(place[0])
        row = trace.rows.get(place[1]) if place and trace else None
        return RunView(self, row) if row else None

    def load_bodies(self, views: Iterable[RunView]) -> None:
        by_trace: defaultdict[str, dict[str, RunView]] = defaultdict(dict)
        for view in views:
            by_trace[view.row.trace_id][view.row.span_id] = view
        for trace_id, by_span in by_trace.items():
            for body in self.store.bodies(trace_id, list(by_span)):
                by_span[body.span_id].body = body

    def _read_trace(self, trace_id: str) -> TraceView | None:
        tree = self.store.tree(trace_id)
        return TraceView(tree) if tree and self.project in (None, tree.trace.project) else None


class TraceView:
    def __init__(self, tree: Tree) -> None:
        self.summary = tree.trace
        self.rows = {row.span_id: row for row in tree.runs}
        self.feedback: defaultdict[str, list[Feedback]] = defaultdict(list)
        for each in tree.feedback:
            self.feedback[span_id_of(each.run_id)].append(each)
        self.answers: dict[object, bool] = {}  # by condition, whether the trace meets it
        self.matches: dict[str, set[str]] = {}  # by words, the spans that a search finds
        self._segments: dict[str, str] = {}

    def segment(self, row: RunRow) -> str:
        """Remembered, since every run below repeats it."""
        if row.span_id not in self._segments:
            self._segments[row.span_id] = _segment(row)
        return self._segments[row.span_id]

    def ancestors(self, row: RunRow) -> Iterator[RunRow]:
        """The nearest first."""
        while (parent := self.rows.get(row.parent_span_id or "")) and parent.depth < row.depth:
            yield (row := parent)


class RunView:
    def __init__(self, reading: Reading, row: RunRow) -> None:
        self.reading, self.row = reading, row

    @cached_property
    def body(self) -> RunEntry:
        row = self.row
        bodies = self.reading.store.bodies(row.trace_id, [row.span_id])
        return bodies[0] if bodies else RunEntry(row.trace_id, row.span_id)  # it has just been deleted

    @cached_property
    def trace(self) -> TraceView | None:
        return self.reading.trace(self.row.trace_id)

    @property
    def in_tree(self) -> RunRow:
        return self.trace.rows.get(self.row.span_id, self.row) if self.trace else self.row

    @cached_property
    def ancestors(self) -> list[RunRow]:
        """The root first."""
        return list(self.trace.ancestors(self.in_tree))[::-1] if self.trace else []

    @property
    def parent_run_id(self) -> str | None:
        if not (parent := self.row.parent_span_id):
            return None
        if self.trace and parent in self.trace.rows:
            return self.trace.rows[parent].id
        return self.body.parent_run_id or id_from_span(self.row.trace_id, parent)

    @property
    def dotted_order(self) -> str:
        segment = self.trace.segment if self.trace else _segment
        return self.body.dotted_order or ".".join(map(segment, [*self.ancestors, self.row]))

    @property
    def run_type(self) -> str:
        return "llm" if self.row.run_type == "chat_model" else self.row.run_type

    @property
    def status(self) -> str:
        return STATUS_NAMES.get(self.row.status, self.row.status)

    @property
    def end_time(self) -> datetime | None:
        return self._after(self.row.duration_ms)

    @property
    def first_token_time(self) -> datetime | None:
        return self._after(self.row.time_to_first_token_ms)

    @property
    def latency(self) -> float | None:
        return None if self.row.duration_ms is None else self.row.duration_ms / 1000

    @property
    def total_usage(self) -> Usage:
        return self.in_tree.total_usage or self.row.usage or {}

    @property
    def metadata(self) -> dict[str, Json]:
        named = {"ls_model_name": self.row.model} if self.row.model else {}
        return named | (self.body.metadata or {})

    @property
    def thread_id(self) -> str | None:
        return self.trace.summary.thread_id if self.trace else None

    @property
    def feedback(self) -> list[Feedback]:
        return self.trace.feedback.get(self.row.span_id, []) if self.trace else []

    @property
    def error(self) -> str | None:
        if self.row.status != "error":
            return None
        if not (error := self.body.error):
            return "Error"
        kind, message = error.get("type"), error.get("message")
        if traceback := error.get("traceback"):
            return f"{kind}({message!r})\n\n{traceback}"
        return str(message) if kind == "Error" else f"{kind}: {message}"

    def _after(self, milliseconds: float | None) -> datetime | None:
        return None if milliseconds is None else self.row.start_time + timedelta(milliseconds=milliseconds)


def _segment(row: RunRow) -> str:
    return ids.dotted_segment(ids.from_datetime(row.start_time), row.id)
