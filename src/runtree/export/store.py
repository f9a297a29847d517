"""`StoreTracer`: keeps runs in runtree's own store."""

from copy import copy
from functools import cache, partial
from typing import Any

from runtree.core import context
from runtree.core.audience import Audience
from runtree.core.handlers import ChunkSink
from runtree.core.span import Span
from runtree.export import pulse
from runtree.export.batcher import Phase
from runtree.export.exporter import Exporter, ExportListener, Route
from runtree.export.sender import Sender
from runtree.model import ids, variables
from runtree.model.entries import FeedbackEntry, RunEntry
from runtree.model.feedback import Feedback
from runtree.model.parents import RemoteParent
from runtree.model.run import RunFields
from runtree.store.address import Address, Db, address_of
from runtree.store.reaching import reaches
from runtree.wire import records

# Each brings the libraries that only it needs.
lazy from runtree.export.store_direct import DirectSender
lazy from runtree.export.store_server import ServerSender


class StoreTracer(Exporter):
    """Writes runs, feedback and the text of streaming models to a store, in the background.

    `db` is a file, which many processes may share, or the address of a runtree server or of
    OpenSearch. By default it is RUNTREE_DB, or else one file in the user's data folder. `token`
    is a server's, and by default RUNTREE_TOKEN.
    """

    def __init__(self, db: Db = None, *, token: str | None = None) -> None:
        self._address = address = address_of(db)
        self._token = variables.text("RUNTREE_TOKEN") if token is None else token
        self._is_shared = cache(partial(reaches, address=address))
        self._shares_otlp = _gets_every_span(address)
        sender: Sender = (
            ServerSender(address, self._token) if address.kind == "server" else DirectSender(address)
        )
        super().__init__(Route(sender, _encode, announces=True))
        self._listener = _Listener(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (type(self), self._address.text, self._token)

    def _route_for(self, span: Span) -> Route:
        """A store that also gets another SDK's runs must be given one tree, or it counts calls twice."""
        process, remote = context.process, span.state.trace.remote
        parent = process.run_between(span, self._is_shared) if process.run_between else None
        if self._shares_otlp and not (remote and remote.is_left_out_of_otel):
            span.is_otel_span = True
            parent = parent or (process.span_between(span) if process.span_between else None)
        if parent is None:
            return self._route
        route = copy(self._route)
        route.encode = partial(_encode, parent=parent)
        return route

    def _runtree_feedback(self, feedback: Feedback, audience: Audience) -> bool:
        self._route.delivery.batcher.add_item(records.encode(FeedbackEntry(**feedback._asdict())))
        return True


class _Listener(ExportListener):
    def __init__(self, tracer: StoreTracer) -> None:
        super().__init__(tracer)
        self._pulse = pulse.pulse_of(tracer._route.delivery)

    def start(self, span: Span) -> ChunkSink | None:
        super().start(span)
        return self._pulse.add(span) if span in self._open else None

    def end(self, span: Span) -> None:
        self._pulse.remove(span)
        super().end(span)


def _gets_every_span(address: Address) -> bool:
    """A span under a run is always sampled, so a sampler that may leave some out is not overruled."""
    name = variables.first_set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
    endpoint = variables.text(name).rstrip("/").removesuffix("/v1/traces")
    sampler = variables.text("OTEL_TRACES_SAMPLER").lower().removeprefix("parentbased_")
    return sampler in ("", "always_on") and reaches(endpoint.removesuffix("/otel"), address)


def _rebuild(kind: type[StoreTracer], db: str, token: str) -> StoreTracer:
    return kind(db, token=token)


def _encode(run: RunFields, phase: Phase, parent: RemoteParent | None = None) -> bytes:
    state, is_open = run._state, phase == "start"
    entry = RunEntry(
        run.trace_id,
        run.span_id,
        state.id,
        run.parent_span_id,
        run.parent_run_id,
        run.name,
        state.run_type,
        "running" if is_open else state.status,
        state.start_us,
        first_token_us=state.first_chunk_us,
        project=run.project,
        inputs=None if phase == "end" else run._view_of(state.inputs),
        tags=run.tags or None,
        metadata=state.redactor.view(state.metadata) or None,
        model=run.model,
        execution_order=state.order,
        reference_example_id=state.reference_example_id,
        written_us=ids.now_us(),
    )
    if parent is not None:
        entry.parent_run_id, entry.parent_span_id = parent.run_id, parent.span_id
    elif state.trace.remote is not None:  # any other follows from the tree
        entry.dotted_order = state.dotted_order()
    if is_open:
        entry.writer = pulse.writer
        return records.encode(entry)
    entry.end_us, entry.usage = state.end_us, state.usage
    entry.outputs, entry.error = run._view_of(state.outputs), run.error
    if state.events or state.events_cut:
        entry.events = [event for event in run.events if "data" in event or event.name.startswith("<cut")]
    return records.encode(entry)
