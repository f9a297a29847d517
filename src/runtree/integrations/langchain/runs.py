"""LangChain's runs as spans, and where each belongs in the tree.

LangChain names a run's parent itself, and runtree has a current frame. The deeper one wins.
"""

import weakref
from typing import Any
from uuid import UUID

from langchain_core.runnables.config import var_child_runnable_config

from runtree.core import context
from runtree.core.context import Block, Frame
from runtree.core.span import NO_RESULT, Span
from runtree.model.converters import converter_for
from runtree.model.errors import Status
from runtree.model.forks import after_fork
from runtree.model.usage import StreamedUsage


class LangChainSpan(Span):
    reported_metadata: dict[str, Any]
    feeder: object = None  # a chunk can be seen in several places, and the first to see one reports them all
    visit: Visit | None = None
    is_streamed = False
    paused_by: list[Any] | None = None  # a paused graph's interrupts, of which there may be none
    interrupt_ids: frozenset[str] = frozenset()
    chunk_usage: StreamedUsage | None = None
    answering_model: str | None = None
    keeps_result: list[object] | None = None
    open_streams: dict[int, LangChainSpan] | None = None
    watcher: weakref.ref[UUID] | None = None

    def feed(self, feeder: object, chunk: object) -> None:
        if self.feeder is None:
            self.feeder = feeder
        if self.feeder is feeder:
            # A parser's tokens are of a subclass of str, which would take a whole snapshot each.
            is_text = issubclass(kind := type(chunk), str) and converter_for(kind) is str.__str__
            self.emit(str.__str__(chunk) if is_text else chunk)

    def end(
        self, result: object = NO_RESULT, status: Status = "ok", error: BaseException | None = None
    ) -> None:
        # LangChain leaves the generators of a pipeline that has stopped to the garbage collector.
        if status != "ok" and self.open_streams:
            for child in reversed(list(self.open_streams.values())):
                child.end(status="cancelled")
        if isinstance(self.parent, LangChainSpan) and self.parent.open_streams:
            self.parent.open_streams.pop(id(self), None)
        self.end_visit()
        super().end(result, status, error)

    def end_visit(self) -> None:
        visit, self.visit = self.visit, None
        if visit is not None:
            visit.lapsed = True
            if context.current.get() is visit:
                context.current.set(visit.previous)


class Visit(Block):
    """Makes a model's or retriever's run current, since LangChain does not tell their code of it.

    Their last callback may come in another context, so a visit lapses and is not reset.
    """

    def __init__(self, span: LangChainSpan, *, invoked: bool, alone: bool) -> None:
        previous = context.own_frame()
        super().__init__(span if alone else span.outer, span.scope)  # a batch shares one context
        self.outer = previous
        self.previous = None if previous is context.TOP else previous
        self.invoked = invoked
        span.visit = self
        context.current.set(self)


# A span stays here for as long as LangChain holds its id, so that a child which starts late finds it.
_spans: dict[object, LangChainSpan] = {}
after_fork(_spans.clear)


def remember(run_id: object, span: LangChainSpan) -> None:
    key = _key(run_id)

    def forget(_: object) -> None:
        if _spans.get(key) is span:
            del _spans[key]
        span.watcher = None
        span.end(status="cancelled")  # where LangChain dropped the run without ending it

    _spans[key] = span
    if isinstance(run_id, UUID):
        span.watcher = weakref.ref(run_id, forget)


def find(run_id: object) -> LangChainSpan | None:
    return _spans.get(_key(run_id))


def find_for_end(run_id: object) -> LangChainSpan | None:
    """Nothing tells when LangChain lets go of an id that is no UUID, so that is forgotten now."""
    return find(run_id) if isinstance(run_id, UUID) else _spans.pop(run_id, None)


def locate(frame: Frame) -> Frame:
    """Inside a runnable's own code, its run is current, unless `frame` was entered after it."""
    config = var_child_runnable_config.get()
    running = find(getattr(config.get("callbacks"), "parent_run_id", None)) if config else None
    if not running or not frame.scope.enabled or _has_left(frame, running):
        return frame
    span = frame.span
    return running if span is None or running.state.descends_from(span.state) else frame


def parent_frame(named: LangChainSpan | None) -> Frame:
    """Where a run belongs whose parent LangChain says is `named`."""
    if named is None:
        return context.locate()
    frame = context.own_frame()
    span = frame.span
    if not frame.scope.enabled or _has_left(frame, named):
        return frame
    if span is None or span.state.trace is not named.state.trace or named.state.descends_from(span.state):
        return named
    return frame


def _has_left(frame: Frame, run: LangChainSpan) -> bool:
    """Whether code inside `run` has taken another parent, with `tracing(parent=)`."""
    if (span := frame.span) is not None and span.started and span.state.trace is run.state.trace:
        return False
    outer: Frame | None = frame
    while outer is not None and outer.span is not run:
        outer = outer.outer
    return outer is not None


def _key(run_id: object) -> object:
    return run_id.int if isinstance(run_id, UUID) else run_id
