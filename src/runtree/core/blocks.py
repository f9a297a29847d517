"""The `with` blocks: `span` records a run, and `tracing` sets what the runs inside it inherit."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from contextvars import Token
from types import TracebackType
lazy from uuid import UUID

from runtree.core import context, loops, trace_headers
from runtree.core.audience import audience_of
from runtree.core.configuration import activate, check_redact
from runtree.core.context import Block, Frame, Options, Scope, current
from runtree.core.handlers import CallbackHandler, check_handlers
from runtree.core.span import Span
from runtree.model.options import (
    check_id,
    check_metadata,
    check_run_type,
    check_text,
    check_texts,
    shown,
)
from runtree.model.parents import RemoteParent
from runtree.model.run import InertRun, Run
from runtree.model.snapshot import snapshot
from runtree.model.state import Payload, RunType

_YIELDS = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR


class _Entered:
    _frame: Frame | None = None
    _token: Token[Frame | None]

    def _enter(self, frame: Frame) -> None:
        caller = sys._getframe(1)
        while caller.f_globals is globals() and caller.f_back is not None:
            caller = caller.f_back
        frame.leakiness = 2 if caller.f_code.co_flags & _YIELDS else 1
        self._frame, self._token = frame, current.set(frame)

    def _check_unused(self) -> None:
        if self._frame is not None:
            name = type(self).__name__
            raise RuntimeError(f"this {name}() block is already open; call {name}() again for each `with`")

    def _leave(self) -> Frame | None:
        frame, self._frame = self._frame, None
        if frame is not None:
            context.leave(frame, self._token)
        return frame


class span(_Entered):
    """Record a `with` or `async with` block as a run. With nothing attached, the run is inert."""

    def __init__(
        self,
        name: str,
        *,
        run_type: RunType = "chain",
        inputs: object = None,
        tags: Sequence[str] | None = None,
        metadata: Mapping[str, object] | None = None,
    ) -> None:
        self._name = check_text("name", name)
        self._run_type = check_run_type(run_type)
        self._inputs = inputs
        self._tags = check_texts("tags", tags)
        self._metadata = check_metadata(metadata)

    def __enter__(self) -> Run:
        opened = self._prepare()
        if opened is not None:
            opened.pace()
        return self._start(opened)

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._finish(error)

    async def __aenter__(self) -> Run:
        opened = self._prepare()
        if opened is not None:
            await opened.apace()
        return self._start(opened)

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        closed = self._finish(error)
        if closed is not None and closed.awaits_hooks and kind is not GeneratorExit:
            await closed.settle()

    def _prepare(self) -> Span | None:
        self._check_unused()
        frame = context.locate()
        audience = audience_of(frame.scope)
        if audience is None:
            return None
        inputs = Payload(snapshot({} if self._inputs is None else self._inputs), "input")
        return Span(frame, audience, self._name, self._run_type, inputs, self._tags, self._metadata)

    def _start(self, opened: Span | None) -> Run:
        if opened is None:
            return InertRun(self._name, self._run_type)
        opened.start()
        self._enter(opened)
        return opened.run

    def _finish(self, error: BaseException | None) -> Span | None:
        frame = self._leave()
        closed = frame.span if frame else None
        if closed is not None and error is not None:
            closed.fail(error)
        elif closed is not None:
            closed.end()
        return closed


class tracing(_Entered):
    """Apply these to the runs of a `with` or `async with` block, and of all that it starts.

    Handlers, tags, metadata and `redact` rules add to those around the block. `redact=False`
    switches masking off, and `enabled=False` records nothing. `thread_id` and `user_id` are
    recorded as metadata.

    `parent` takes a request's headers, and puts the runs under the caller that they name. Its
    project, tags, metadata and sampling decision count only with `trust=True`.
    """

    def __init__(
        self,
        *,
        handlers: Sequence[CallbackHandler] | None = None,
        tags: Sequence[str] | None = None,
        metadata: Mapping[str, object] | None = None,
        project: str | None = None,
        thread_id: str | int | UUID | None = None,
        user_id: str | int | UUID | None = None,
        redact: Callable[[str], str] | bool | None = None,
        enabled: bool | None = None,
        parent: trace_headers.Carrier | None = None,
        trust: bool = False,
    ) -> None:
        if not isinstance(trust, bool):
            raise TypeError(f"trust={shown(trust)} is not allowed; pass True or False")
        if enabled is not None and not isinstance(enabled, bool):
            raise TypeError(f"enabled={shown(enabled)} is not allowed; pass True or False")
        self._enabled = enabled
        self._options = Options(
            check_handlers(handlers),
            *check_redact(redact),
            None if project is None else check_text("project", project),
        )
        self._tags = check_texts("tags", tags)
        self._metadata = check_metadata(metadata)
        named = {"thread_id": thread_id, "user_id": user_id}
        if given := {key: check_id(key, value) for key, value in named.items() if value is not None}:
            self._metadata |= snapshot(given)
        self._caller = caller = None if parent is None else trace_headers.read(parent, trust=trust)
        if caller is not None:
            self._options = Options(project=caller.project).then(self._options)
            self._tags = caller.tags + self._tags
            self._metadata = caller.metadata | self._metadata

    def frame(self) -> Block:
        """The frame that entering the block here would make current."""
        outer = context.locate()
        scope = outer.scope
        if self._options.handlers or self._options.rules:
            activate()
        if self._options != Options() or self._enabled is not None:
            scope = Scope(
                scope.options.then(self._options),
                enabled=scope.enabled if self._enabled is None else self._enabled,
                private=scope.private,
                loop=loops.running_loop() or scope.live_loop(),
            )
        block = Block(outer, scope)
        block.tags = tuple(dict.fromkeys(outer.tags + self._tags))
        block.metadata |= self._metadata
        block.call_metadata |= self._metadata
        if self._caller is not None and not _is_current(self._caller.parent, outer.span):
            block.reparent(self._caller.parent)
        return block

    def __enter__(self) -> None:
        self._check_unused()
        self._enter(self.frame())

    def __exit__(self, *exception: object) -> None:
        self._leave()

    async def __aenter__(self) -> None:
        self.__enter__()

    async def __aexit__(self, *exception: object) -> None:
        self._leave()


def _is_current(parent: RemoteParent | None, open_span: Span | None) -> bool:
    """A request that never left the process, as a test client's, stays in its caller's own tree."""
    if parent is None or open_span is None or open_span.epoch is not context.process.epoch:
        return False
    return open_span.started and open_span.state.id == parent.run_id
