"""Tells which format a record of an exported file has, and decodes it: runtree's, OTLP's or LangSmith's."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

import msgspec

from runtree.model import ids
from runtree.model.entries import Entry, RunEntry
from runtree.model.fields import Json
from runtree.model.options import shown
from runtree.model.parents import span_id_of
from runtree.wire import records
from runtree.wire.json_files import Fault, Record
lazy from runtree.wire import langsmith_decoding, otlp

PLACEHOLDER_MARK = "runtree_placeholder"

_REMEMBERED_RUNS = 20_000
_MOST_WAITING = 10_000
_IMPLIED_EVENTS = ("start", "new_token", "end", "error")
_UNKNOWN = "it is no runtree entry, OTLP request (`resourceSpans`), or LangSmith run (`id`) or feedback"


class Decoded(NamedTuple):
    line: int
    entries: list[Entry]


def decode(items: Iterable[Record | Fault]) -> Iterator[Decoded | Fault]:
    """What other programs wrote is masked and priced. A file from a newer runtree ends at its header."""
    placer = _Placer()
    for item in items:
        if isinstance(item, Fault):
            yield item
        elif isinstance(item.value, dict) and item.value.get("kind") == "runtree":
            if (version := item.value.get("version")) not in (records.VERSION, str(records.VERSION)):
                cause = f"the file has version {shown(version)}, and this runtree reads {records.VERSION}"
                yield Fault(item.line, f"{cause}; upgrade runtree")
                break
        else:
            yield from map(_decoded, placer.place(item))
    yield from map(_decoded, placer.give_up())


def _decoded(record: Record) -> Decoded | Fault:
    try:
        return Decoded(record.line, list(_entries(record)))
    except RecursionError:
        return Fault(record.line, "it is nested too deeply")
    except (ValueError, msgspec.DecodeError) as error:
        return Fault(record.line, str(error))


def _entries(record: Record) -> Iterable[Entry]:
    value = record.value
    if record.within and record.within[-1][0] == "spans":
        for key, fields in reversed(record.within):
            value = fields | {key: [value]}
        entries, refusals = otlp.decode_parsed(value)
        if refusals:
            raise ValueError(f"a span is refused: {refusals[0].partition(': ')[2]}")
        return entries
    if not isinstance(value, dict):
        raise ValueError(_UNKNOWN)
    if "kind" in value and "traceId" not in value:
        return [records.decode(records.encode(value))]
    if "total_usage" in value and "child_execution_order" in value:
        return _flattened(value)
    if "key" in value and "run_type" not in value:
        return [langsmith_decoding.read_feedback(value)]
    if value.keys() & {"run_type", "start_time", "dotted_order"}:
        return langsmith_decoding.run_entries(value)
    raise ValueError(_UNKNOWN)


class _Event(msgspec.Struct):
    name: str
    time: datetime


class _Shown(msgspec.Struct):
    """Of what `Run.to_dict()` gives, the part that an entry has in another form."""

    id: str
    start_time: datetime
    end_time: datetime | None
    parent_run_id: str | None
    status: str
    events: list[_Event]
    child_runs: list[dict[str, Json]] = []


def _flattened(root: dict[str, Json]) -> Iterator[RunEntry]:
    pending = [root]
    while pending:
        run = pending.pop()
        read = msgspec.convert(run, _Shown)
        pending += read.child_runs
        first_token = next((event.time for event in read.events if event.name == "new_token"), None)
        fields = run | {
            "kind": "run",
            "span_id": span_id_of(read.id),
            "parent_span_id": read.parent_run_id and span_id_of(read.parent_run_id),
            "status": "running" if read.status == "abandoned" else read.status,
            "start_us": ids.from_datetime(read.start_time),
            "end_us": read.end_time and ids.from_datetime(read.end_time),
            "first_token_us": first_token and ids.from_datetime(first_token),
            "events": [e for e in run["events"] if "data" in e or e["name"] not in _IMPLIED_EVENTS] or None,
            "child_runs": None,
        }
        entry = msgspec.json.decode(records.encode(fields), type=RunEntry)
        if PLACEHOLDER_MARK not in (entry.metadata or ()):
            yield entry


class _Placer:
    """Finds the trace of a LangSmith run that names only its parent, which may come later in the file."""

    def __init__(self) -> None:
        self._traces: OrderedDict[str, Json] = OrderedDict()  # by run id
        self._waiting: dict[str, list[Record]] = {}  # by the parent's id
        self._waiting_count = 0

    def place(self, record: Record) -> Iterator[Record]:
        run = record.value
        if not isinstance(run, dict) or "kind" in run or not isinstance(run.get("id"), str):
            yield record
            return
        parent = run.get("parent_run_id")
        if not parent or langsmith_decoding.names_its_trace(run):
            yield from self._release([record], run.get("trace_id") or (None if parent else run["id"]))
        elif str(parent) in self._traces:
            yield from self._release([record], self._traces[str(parent)])
        else:
            self._waiting.setdefault(str(parent), []).append(record)
            self._waiting_count += 1
            if self._waiting_count > _MOST_WAITING:
                yield from self.give_up()

    def give_up(self) -> Iterator[Record]:
        """A parent that has not come is taken for its trace's root."""
        waiting_ids = {record.value["id"] for group in self._waiting.values() for record in group}
        for parent in sorted(self._waiting, key=waiting_ids.__contains__):
            yield from self._release(self._waiting.pop(parent, []), parent)
        self._waiting_count = 0

    def _release(self, pending: list[Record], trace_id: Json) -> Iterator[Record]:
        while pending:
            record = pending.pop()
            if trace_id:
                record.value["trace_id"] = self._traces[record.value["id"]] = trace_id
                children = self._waiting.pop(record.value["id"], [])
                pending, self._waiting_count = pending + children, self._waiting_count - len(children)
            if len(self._traces) > _REMEMBERED_RUNS:
                self._traces.popitem(last=False)
            yield record
