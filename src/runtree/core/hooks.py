"""Calls a handler's hooks: inline, or later through its mailbox."""

import inspect
from functools import partial
from typing import TYPE_CHECKING, Any

from runtree.core import mailbox, waiting, workers
from runtree.core.context import untraced_context
from runtree.core.failures import report_failure
from runtree.core.handlers import HOOK_NAMES, CallbackHandler, ChunkSink
from runtree.core.thread_mailbox import ThreadMailbox
from runtree.model.faults import belongs_to_program
from runtree.model.fields import duplicate
from runtree.model.run import shown_event
from runtree.model.state import Event
lazy from runtree.core.loop_mailbox import LoopMailbox  # it needs asyncio

if TYPE_CHECKING:
    from runtree.core.span import Span

_CALL_BYTES = 1024  # a queued call and its record, without the values


class InlineHooks:
    def __init__(self, handler: CallbackHandler) -> None:
        self.handler = handler
        self._on_start, self._on_chunk, self._on_event, self._on_end = (
            getattr(handler, name) if handler._runtree_wants(name) else None for name in HOOK_NAMES
        )

    def start(self, span: Span) -> ChunkSink | None:
        if self._on_start is not None:
            self._call(self._on_start, span, None)
        return None if self._on_chunk is None else partial(self._chunk, span)

    def event(self, span: Span, event: Event) -> None:
        if self._on_event is not None:
            size = event[2].size if event[2] else 0
            self._call(self._on_event, span, size, shown_event(span.state, event))

    def end(self, span: Span) -> None:
        if self._on_end is not None:
            self._call(self._on_end, span, None)
        if mailbox.by_handler and span.is_last_for(self.handler) and workers.will_be_terminated():
            workers.drain(self.handler, span.settle_seconds)

    def _chunk(self, span: Span, chunk: Any, size: int) -> None:
        self._call(self._on_chunk, span, size, duplicate(chunk))

    def _call(self, hook: Any, span: Span, size: int | None, *arguments: object) -> None:
        """`size` is that of the arguments, or None where the run itself is the news."""
        try:
            result = untraced_context().run(hook, span.run, *arguments)
        except BaseException as error:
            if belongs_to_program(error):
                raise
            report_failure(self.handler, error)
        else:
            if result is not None and inspect.isawaitable(result):  # a plain function that wraps an async one
                call = mailbox.Call(lambda: result, _weight(span, size), span.find_loop())
                mailbox.post(self.handler, call, LoopMailbox)


class DeferredHooks(InlineHooks):
    """Also the gate at which producers wait while the handler is far behind."""

    def __init__(self, handler: CallbackHandler, *, is_async: bool) -> None:
        super().__init__(handler)
        self.blocked = False
        self.on_programs_loop = is_async and not handler.background
        self._kind = LoopMailbox if is_async else ThreadMailbox

    def wait(self) -> None:
        self.blocked = not waiting.wait_for_room(self.handler)

    async def await_room(self) -> None:
        await waiting.await_room(self.handler)
        self.blocked = False

    def _call(self, hook: Any, span: Span, size: int | None, *arguments: object) -> None:
        run, handler = span.run, self.handler
        wants_tree = span.ended and handler.keeps_tree and run.is_root_for(handler)
        function = partial(hook, run if wants_tree else run.record(), *arguments)
        loop = span.find_loop() if self.on_programs_loop else None
        if mailbox.post(handler, mailbox.Call(function, _weight(span, size), loop), self._kind):
            self.blocked = True


def _weight(span: Span, size: int | None) -> int:
    return _CALL_BYTES + (span.state.size() if size is None else size)


def hooks_of(handler: CallbackHandler) -> InlineHooks | None:
    if not any(map(handler._runtree_wants, HOOK_NAMES)):
        return None
    is_async = handler._runtree_is_async()
    if is_async or handler.background:
        return DeferredHooks(handler, is_async=is_async)
    return InlineHooks(handler)
