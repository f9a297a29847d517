"""`Run` and `Record`: what handlers and the program see of a run. All that they show is masked."""

from bisect import insort
from collections.abc import Iterator, Mapping
from datetime import datetime
from operator import itemgetter
from typing import Any

lazy from msgspec.json import encode as encode_json

from runtree.model import display, ids
from runtree.model.errors import Status
from runtree.model.fields import Fields, Json, duplicate
from runtree.model.options import check_metadata, check_text, check_texts, shown
from runtree.model.parents import span_id_of
from runtree.model.snapshot import snapshot
from runtree.model.state import Event, Payload, RunState, RunType
from runtree.model.usage import Usage, to_usage


class RunFields:
    """The fields that a `Run` and a `Record` share. None can be assigned, and each read is a copy."""

    __slots__ = ("__weakref__", "_state")

    def __init__(self, state: RunState) -> None:
        self._state = state

    @property
    def id(self) -> str:
        return self._state.id

    @property
    def trace_id(self) -> str:
        return self._state.trace.id

    @property
    def parent_run_id(self) -> str | None:
        """None for a root, and under a parent that is known only by its span id."""
        parent, remote = self._state.parent, self._state.trace.remote
        return parent.id if parent is not None else None if remote is None else remote.run_id

    @property
    def span_id(self) -> str:
        """The id's last eight bytes in hex, by which OpenTelemetry and `traceparent` know the run."""
        return span_id_of(self._state.id)

    @property
    def parent_span_id(self) -> str | None:
        parent, remote = self._state.parent, self._state.trace.remote
        return span_id_of(parent.id) if parent is not None else None if remote is None else remote.span_id

    @property
    def name(self) -> str:
        return self._state.redactor.name(self._state.name)

    @property
    def run_type(self) -> RunType:
        return self._state.run_type

    @property
    def status(self) -> Status:
        return self._state.status

    @property
    def start_time(self) -> datetime:
        return ids.to_datetime(self._state.start_us)

    @property
    def end_time(self) -> datetime | None:
        end_us = self._state.end_us
        return None if end_us is None else ids.to_datetime(end_us)

    @property
    def duration_ms(self) -> float | None:
        state = self._state
        return None if state.end_us is None else (state.end_us - state.start_us) / 1000

    @property
    def time_to_first_token_ms(self) -> float | None:
        """None until the run has streamed a chunk."""
        state = self._state
        return None if state.first_chunk_us is None else (state.first_chunk_us - state.start_us) / 1000

    @property
    def inputs(self) -> dict[str, Any]:
        """Empty while a streamed input is still arriving."""
        return self._copy_of(self._state.inputs) or {}

    @property
    def outputs(self) -> dict[str, Any] | None:
        return self._copy_of(self._state.outputs)

    @property
    def error(self) -> Fields | None:
        """`type`, `message`, `traceback`, and `origin`: whether it began in this run."""
        state = self._state
        return None if state.error is None else Fields(state.redactor.view(state.error))

    @property
    def tags(self) -> list[str]:
        return list(map(self._state.redactor.tag, self._state.tags))

    @property
    def metadata(self) -> dict[str, Any]:
        metadata: dict[str, Any] = duplicate(self._state.redactor.view(self._state.metadata))
        return metadata

    @property
    def events(self) -> list[Fields]:
        """`start`, the first `new_token`, custom events, and `end` or `error`, each with its `time`."""
        state = self._state
        events = [("start", state.start_us, None), *state.events]
        if state.first_chunk_us is not None:
            insort(events, ("new_token", state.first_chunk_us, None), lo=1, key=itemgetter(1))
        if state.events_cut:
            events.append((f"<cut: {state.events_cut} more events>", events[-1][1], None))
        if state.end_us is not None:
            events.append(("error" if state.status == "error" else "end", state.end_us, None))
        return [shown_event(state, event) for event in events]

    @property
    def usage(self) -> Usage | None:
        usage: Usage | None = duplicate(self._state.usage)
        return usage

    @property
    def total_usage(self) -> Usage | None:
        """The sum over the runs at or below this one that have usage and no descendant with usage.

        Where its `cost` leaves out calls whose price or usage is unknown, `unpriced_calls` counts them.
        """
        usage: Usage | None = duplicate(self._state.total_usage())
        return usage

    @property
    def counts_own_usage(self) -> bool:
        """False where a descendant has usage, which then stands for this run's in every total."""
        return self._state.usage_below is None

    @property
    def model(self) -> str | None:
        return self._state.model and self._state.redactor.name(self._state.model)

    @property
    def project(self) -> str | None:
        return self._state.project and self._state.redactor.name(self._state.project)

    @property
    def dotted_order(self) -> str:
        return self._state.dotted_order()

    @property
    def execution_order(self) -> int:
        return self._state.order

    @property
    def child_execution_order(self) -> int:
        return self._state.child_order

    @property
    def reference_example_id(self) -> str | None:
        return self._state.reference_example_id

    def is_root_for(self, handler: object) -> bool:
        """Whether this is an outermost run that `handler` hears, as it is inside a larger trace too."""
        return id(handler) in self._state.outermost_for

    def lineage(self) -> list[tuple[int, RunType, str]]:
        """The execution order, type and name of each run from the root down to this one."""
        steps = []
        state: RunState | None = self._state
        while state is not None:
            steps.append((state.order, state.run_type, state.redactor.name(state.name)))
            state = state.parent
        return steps[::-1]

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data, with times in ISO 8601. The caller may change it."""
        fields: dict[str, Any] = duplicate(self._fields())
        return fields

    def to_json(self) -> bytes:
        """This run alone, without its children, as UTF-8 JSON."""
        return encode_json(self._fields())

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} {self.run_type} {self.status} {self.id}>"

    def _view_of(self, payload: Payload | None) -> dict[str, Json] | None:
        return None if payload is None else payload.wrap(self._state.redactor.view(payload.snapshot))

    def _copy_of(self, payload: Payload | None) -> dict[str, Json] | None:
        copy: dict[str, Json] | None = duplicate(self._view_of(payload))
        return copy

    def _fields(self) -> dict[str, Any]:
        state, events = self._state, self.events
        return {
            "id": state.id,
            "trace_id": state.trace.id,
            "parent_run_id": self.parent_run_id,
            "name": self.name,
            "run_type": state.run_type,
            "status": state.status,
            "start_time": events[0]["time"],
            "end_time": None if state.end_us is None else events[-1]["time"],
            "inputs": self._view_of(state.inputs) or {},
            "outputs": self._view_of(state.outputs),
            "error": self.error,
            "tags": self.tags,
            "metadata": state.redactor.view(state.metadata),
            "events": events,
            "usage": state.usage,
            "total_usage": state.total_usage(),
            "model": self.model,
            "project": self.project,
            "dotted_order": state.dotted_order(),
            "execution_order": state.order,
            "child_execution_order": state.child_order,
            "reference_example_id": state.reference_example_id,
        }


class Record(RunFields):
    """A run as it was at one event, without its children. It is safe to read from any thread."""

    __slots__ = ()


class Run(RunFields):
    """One call, live: its fields change until it ends. `str(run)` is its tree."""

    __slots__ = ()

    @property
    def child_runs(self) -> list[Run]:
        """Open children in start order, and the finished ones too where a handler keeps trees."""
        return [child for _, child in sorted(self._state.children.copy().items())]

    def set_inputs(self, inputs: object) -> None:
        self._state.inputs = Payload(snapshot(inputs), "input")

    def set_outputs(self, outputs: object) -> None:
        """Record this output, in place of whatever the function returns or yields."""
        self._state.set_output(snapshot(outputs))

    def set_usage(
        self,
        *,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        total_tokens: int | None = None,
        input_token_details: Mapping[str, int] | None = None,
        output_token_details: Mapping[str, int] | None = None,
        cost: float | None = None,
        model: str | None = None,
    ) -> None:
        """Set the given counts and keep the others. `input_tokens` includes cached ones.

        Without a `cost`, the run is priced by its `model`.
        """
        given = _check_counts(
            input_tokens=input_tokens, output_tokens=output_tokens, total_tokens=total_tokens, cost=cost
        )
        details = {"input_token_details": input_token_details, "output_token_details": output_token_details}
        for option, counts in details.items():
            if counts is not None:
                if not isinstance(counts, Mapping):
                    raise TypeError(f"{option}={shown(counts)} is not allowed; pass a dict of counts")
                given[option] = snapshot(dict(counts)).data
        if model is not None:
            self._state.model = check_text("model", model)
        kept = dict(self._state.reported_usage or {})
        if "input_tokens" in given or "output_tokens" in given:
            kept.pop("total_tokens", None)
        if usage := to_usage(kept | given):
            self._state.set_usage(usage)

    def add_tags(self, tags: list[str]) -> None:
        """Tag this run alone."""
        self._state.tags = tuple(dict.fromkeys(self._state.tags + check_texts("tags", tags)))

    def add_metadata(self, metadata: Mapping[str, object]) -> None:
        """Add to the metadata of this run alone."""
        self._state.metadata |= check_metadata(metadata)

    def record(self) -> Record:
        return Record(self._state.copy())

    def walk(self) -> Iterator[tuple[int, Run]]:
        """This run and all below it, depth first, each with its depth below this one."""
        pending = [(0, self)]
        while pending:
            depth, run = pending.pop()
            yield depth, run
            pending += [(depth + 1, child) for child in reversed(run.child_runs)]

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data, with times in ISO 8601 and nested `child_runs`. The caller may change it."""
        path: list[dict[str, Any]] = []
        for depth, run in self.walk():
            path[depth:] = [RunFields.to_dict(run) | {"child_runs": []}]
            if depth:
                path[depth - 1]["child_runs"].append(path[depth])
        return path[0]

    def tree(self) -> str:
        """One indented line for this run and each below it."""
        return display.as_text(self)

    def with_example(self, example_id: str) -> Run:
        """This finished run, over the same children, with a `reference_example_id`."""
        return Run(_Stamped(self._state, example_id))  # type: ignore[arg-type]

    def __str__(self) -> str:
        return self.tree()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.tree())

    def _repr_html_(self) -> str:
        return display.as_html(self)


class InertRun(Run):
    """What `span` gives while nothing is attached. It takes every call and records nothing."""

    __slots__ = ("_name", "_run_type")

    def __init__(self, name: str, run_type: RunType) -> None:
        self._name = name
        self._run_type = run_type

    def __getattr__(self, name: str) -> Any:
        """Few programs read an inert run, so its state is made only for those that do."""
        if name != "_state":
            raise AttributeError(name)
        self._state = RunState(None, self._name, self._run_type, ids.NIL_ID)
        return self._state

    def set_inputs(self, inputs: object) -> None:
        pass

    def set_outputs(self, outputs: object) -> None:
        pass


class _Stamped:
    """Reads through to a run's state, so that a child that ends late still counts in the totals."""

    def __init__(self, state: RunState, example_id: str) -> None:
        self._state = state
        self.reference_example_id = example_id

    def __getattr__(self, name: str) -> Any:
        return getattr(self._state, name)

    def copy(self) -> RunState:
        copy = self._state.copy()
        copy.reference_example_id = self.reference_example_id
        return copy


def _check_counts(**counts: object) -> Usage:
    given = {option: count for option, count in snapshot(counts).data.items() if count is not None}
    for option, count in given.items():
        if type(count) not in (int, float) or count < 0:
            raise ValueError(f"{option}={shown(counts[option])} is not allowed; pass a number from 0 up")
    return given


def shown_event(state: RunState, event: Event) -> Fields:
    name, time_us, data = event
    if data is None:
        return Fields(name=name, time=ids.to_iso(time_us))
    masked = duplicate(state.redactor.view(data))
    return Fields(name=state.redactor.name(name), time=ids.to_iso(time_us), data=masked)
