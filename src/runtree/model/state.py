"""The data behind a run. `Run` and `Record` are masked views of it."""

import itertools
import threading
from typing import TYPE_CHECKING

from runtree.model import errors, ids, limits
from runtree.model.cost import Billing, cost_of
from runtree.model.fields import DICT_TYPES, Json
from runtree.model.forks import after_fork
from runtree.model.joining import join
from runtree.model.messages import to_message
from runtree.model.origins import Failures
from runtree.model.parents import RemoteParent
from runtree.model.redaction import DEFAULT_REDACTOR, Redactor
from runtree.model.run_types import MODEL_TYPES as MODEL_TYPES
from runtree.model.run_types import RUN_TYPES as RUN_TYPES
from runtree.model.run_types import RunType as RunType
from runtree.model.snapshot import NO_FIELDS, Snapshot, snapshot
from runtree.model.usage import UNPRICED, Totals, Usage

if TYPE_CHECKING:
    from runtree.model.run import Run

type Event = tuple[str, int, Snapshot | None]

STREAMING_TYPES = frozenset({"chain", "llm", "chat_model", "parser"})

# Re-entrant, as every lock here is: the garbage collector can end a generator's run at any point.
_usage_lock = threading.RLock()


@after_fork
def _replace_lock() -> None:
    global _usage_lock
    _usage_lock = threading.RLock()


class Payload:
    """A run's input or output. A value that is no dict is shown under `key`."""

    __slots__ = ("key", "snapshot")

    def __init__(self, value: Snapshot, key: str) -> None:
        self.snapshot = value
        self.key = None if type(value.data) in DICT_TYPES else key

    def wrap(self, data: Json) -> dict[str, Json]:
        wrapped: dict[str, Json] = data if self.key is None else {self.key: data}
        return wrapped


class Trace:
    """What the runs of one trace share in this process."""

    failures: Failures | None = None
    sampled = True  # whether exporters take its runs
    remote: RemoteParent | None = None  # the parent of the local root
    # Where the caller's clock is ahead, `dotted_order` runs ahead too: no child may precede its parent.
    order_shift_us = 0

    def __init__(self, trace_id: str) -> None:
        self.id = trace_id
        self.orders = itertools.count(1)


class RunState:
    # Most runs never set these. The others have no default here, which would make each assignment slow.
    first_chunk_us: int | None = None
    error: Snapshot | None = None
    usage: Usage | None = None
    reported_usage: Usage | None = None  # without the cost that runtree worked out
    usage_below: Totals | None = None
    calls_without_usage = 0  # among the finished runs below it
    billing: Billing | None = None
    reference_example_id: str | None = None
    events: tuple[Event, ...] = ()
    event_bytes = 0
    events_cut = 0
    outermost_for: frozenset[int] = frozenset()  # ids of the handlers that did not hear the parent
    _dotted_order: str | None = None
    _segment: str | None = None  # its own part of that

    def __init__(
        self,
        parent: RunState | None,
        name: str,
        run_type: RunType,
        run_id: str | None,
        inputs: Payload | None = None,
        tags: tuple[str, ...] = (),
        metadata: Snapshot = NO_FIELDS,
        model: str | None = None,
        project: str | None = None,
        redactor: Redactor = DEFAULT_REDACTOR,
    ) -> None:
        start_us = ids.now_us()
        if parent is not None and start_us <= parent.start_us:  # the clock was set back
            start_us = parent.start_us + 1
        self.start_us: int = start_us
        self.id = run_id or ids.new_id(start_us)
        self.parent = parent
        self.name = name
        self.run_type = run_type
        self.inputs = inputs
        self.tags = tags
        self.metadata = metadata
        self.model = model
        self.project = project
        self.redactor = redactor
        self.status: errors.Status = "running"
        self.end_us: int | None = None
        self.outputs: Payload | None = None
        self.trace: Trace = Trace(self.id) if parent is None else parent.trace
        self.depth: int = 0 if parent is None else parent.depth + 1
        self.order = self.child_order = next(self.trace.orders)
        self.children: dict[int, Run] = {}
        if parent is not None and parent.child_order < self.order:
            parent.child_order = self.order

    def join(self, remote: RemoteParent) -> None:
        """Make this root a child of `remote`, before anything has read it."""
        trace = self.trace
        trace.id, trace.remote = remote.trace_id, remote
        trace.order_shift_us = max(0, remote.start_us() + 1 - self.start_us)

    def copy(self) -> RunState:
        """As it is now, without its children."""
        copy = object.__new__(RunState)
        copy.__dict__ = fields = self.__dict__.copy()
        del fields["children"]
        if self.usage_below is not None:
            with _usage_lock:
                copy.usage_below = self.usage_below.copy()
        return copy

    def size(self) -> int:
        """Roughly the bytes that its values hold in a queue."""
        inputs, outputs, error = self.inputs, self.outputs, self.error
        return (
            (0 if inputs is None else inputs.snapshot.size)
            + (0 if outputs is None else outputs.snapshot.size)
            + (0 if error is None else error.size)
            + self.event_bytes
        )

    def finish(self, status: errors.Status, end_us: int) -> None:
        self.end_us = max(end_us, self.start_us)
        self.status = status
        if (parent := self.parent) is not None:
            if parent.child_order < self.child_order:
                parent.child_order = self.child_order
            if self.calls_without_usage or self.run_type in MODEL_TYPES:
                self._pass_up_calls_without_usage()

    def set_output(self, value: Snapshot) -> None:
        if self.run_type == "chat_model":
            value = _as_reply(value)
        is_documents = self.run_type == "retriever" and type(value.data) is list
        self.outputs = Payload(value, "documents" if is_documents else "output")

    def set_error(self, error: BaseException) -> None:
        failures = self.trace.failures = self.trace.failures or Failures()
        origin = failures.note(error, self.start_us, self.depth)
        self.error = snapshot(errors.describe(error, origin=origin))

    def add_event(self, event: Event) -> None:
        size = len(event[0]) + (event[2].size if event[2] else 0)
        if len(self.events) >= limits.EVENTS or self.event_bytes + size > limits.EVENT_BYTES:
            self.events_cut += 1
        else:
            self.event_bytes += size
            self.events += (event,)

    def set_usage(self, usage: Usage) -> None:
        """Keep every ancestor's total right as it goes, since finished children may not be kept."""
        self.reported_usage = usage
        if self.model and "cost" not in usage:
            cost = cost_of(usage, self.model, self.billing or self._billing_from_metadata())
            usage = usage if cost is None else usage | {"cost": cost}
        with _usage_lock:
            replaced, self.usage = self.usage, usage
            ancestor = self.parent if self.usage_below is None else None
            while ancestor is not None:
                first_below = ancestor.usage_below is None
                totals = ancestor.usage_below = ancestor.usage_below or Totals()
                totals.add(_as_term(usage))
                if not first_below:
                    totals.add(_as_term(replaced), -1)
                elif ancestor.usage is not None:  # until now it stood for this branch in the runs above
                    replaced = ancestor.usage
                ancestor = ancestor.parent

    def total_usage(self) -> Usage | None:
        with _usage_lock:
            if self.usage_below is None:
                return self.usage
            total = self.usage_below.result() or {}
        unpriced = total.pop(UNPRICED, 0) + self.calls_without_usage
        if unpriced and "cost" in total:
            total[UNPRICED] = unpriced
        return total or None

    def uncounted_calls(self) -> int:
        """The model calls at or below this run that gave an answer, and that no usage stands for."""
        if self.usage_below is not None:
            return self.calls_without_usage
        if self.usage is not None:
            return 0
        return self.calls_without_usage or int(self.run_type in MODEL_TYPES and self.outputs is not None)

    def _billing_from_metadata(self) -> Billing:
        provider = self.metadata.data.get("ls_provider")
        return Billing(provider if type(provider) is str else None)

    def _pass_up_calls_without_usage(self) -> None:
        """Only as far as the nearest open run, whose own usage may yet stand for them."""
        if not (calls := self.uncounted_calls()):
            return
        with _usage_lock:
            ancestor = self.parent
            while ancestor is not None:
                ancestor.calls_without_usage += calls
                ancestor = ancestor.parent if ancestor.end_us and ancestor.uncounted_calls() else None

    def dotted_order(self) -> str:
        if self._dotted_order is None:
            segments, trace = [], self.trace
            state: RunState | None = self
            while state is not None:
                if state._dotted_order:
                    segments.append(state._dotted_order)
                    break
                if state._segment is None:  # whole orders would take memory by the square of the depth
                    state._segment = ids.dotted_segment(state.start_us + trace.order_shift_us, state.id)
                segments.append(state._segment)
                state = state.parent
            else:
                if trace.remote is not None and trace.remote.dotted_order:
                    segments.append(trace.remote.dotted_order)
            self._dotted_order = ".".join(reversed(segments))
        return self._dotted_order

    def descends_from(self, other: RunState) -> bool:
        """Whether `other` is a proper ancestor."""
        state = self.parent
        while state is not None and state.depth > other.depth:
            state = state.parent
        return state is other


def _as_reply(output: Snapshot) -> Snapshot:
    reply = to_message(output.data)
    if reply is None or reply is output.data:
        return output
    if type(output.data) is str or (len(reply) == 2 and reply == output.data):
        output.data = reply  # the same text, so it needs no second snapshot
        return output
    taken = snapshot(join([reply]))
    taken.unfinished = output.unfinished
    return taken


def _as_term(usage: Usage | None) -> Usage | None:
    """What one call adds to a total."""
    return usage if usage is None or "cost" in usage else usage | {UNPRICED: 1}
