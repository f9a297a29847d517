"""The base of handlers that deliver runs elsewhere."""

from runtree.core.handlers import CallbackHandler, ChunkSink, Listener
from runtree.core.span import Span
from runtree.export import shutdown
from runtree.export.batcher import Encoder
from runtree.export.counters import Counts
from runtree.export.delivery import Delivery, delivery_for
from runtree.export.sender import Sender
from runtree.model.state import Event


class Route:
    """Where a run goes, and how it is encoded. With `announces`, a run that stays open is sent twice."""

    def __init__(self, sender: Sender, encode: Encoder, *, announces: bool = False) -> None:
        self.sender = sender
        self.encode = encode
        self.announces = announces
        self.delivery: Delivery = delivery_for(sender)


class Exporter(CallbackHandler):
    """Hands each sampled run to a queue that all exporters to the same destination share."""

    _runtree_exports = True

    def __init__(self, route: Route) -> None:
        self._route = route
        self._listener = ExportListener(self)
        shutdown.watch_sigterm()

    @property
    def counts(self) -> Counts:
        """What became of this process's runs for this destination."""
        return self._route.delivery.counts()

    def _route_for(self, span: Span) -> Route | None:
        """Asked as each sampled run starts, in its caller's context. None leaves the run out."""
        return self._route

    def _runtree_listener(self) -> Listener:
        shutdown.watch_sigterm()
        return self._listener


class ExportListener:
    def __init__(self, exporter: Exporter) -> None:
        self._route_for = exporter._route_for
        self._open: dict[Span, Route] = {}

    def start(self, span: Span) -> ChunkSink | None:
        if span.state.trace.sampled and (route := self._route_for(span)) is not None:
            self._open[span] = route
            if route.announces:
                route.delivery.batcher.announce_later(span.run, route.encode)
        return None

    def event(self, span: Span, event: Event) -> None:
        pass

    def end(self, span: Span) -> None:
        if (route := self._open.pop(span, None)) is not None:
            route.delivery.batcher.add_run(span.run, route.encode)
            if shutdown.roots_must_wait and (span.parent is None or span.parent.ended):
                shutdown.after_root(route.delivery)
