"""`stream_events` and `stream_log`."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from runtree.core.blocks import tracing
from runtree.core.context import TOP, Block, Options, Scope
from runtree.core.runnables import adapter_for
from runtree.core.span import NO_RESULT
from runtree.model.errors import Status
from runtree.model.options import check_run_id, shown
from runtree.model.snapshot import snapshot
from runtree.stream.cancellation import Cancellation
from runtree.stream.events import StreamEvent
from runtree.stream.filters import FILTER_NAMES
from runtree.stream.functions import FunctionCall
from runtree.stream.handlers import EventStreamHandler, LogStreamHandler, StreamHandler
from runtree.stream.reader import Reader
from runtree.stream.work import Work


class Stream[T](Reader[T]):
    """Work and what it reports, read once with `for` or `async for`. It starts at the first read.

    The work's exception is raised after the last value. Leaving early, closing the stream or
    dropping it cancels the work.
    """

    run_id: str
    """The id of the root run."""

    _work: Work
    _was_cut_short = False

    def __init__(
        self,
        handler: StreamHandler[T],
        target: object,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        run_id: object,
    ) -> None:
        tap = handler._tap
        super().__init__(tap)
        chosen = None if run_id is None else check_run_id(run_id)
        adapter, cancellation = adapter_for(target), Cancellation()
        source = (
            adapter(target, args, kwargs, chosen)
            if adapter
            else FunctionCall(target, args, kwargs, tap, cancellation).source(chosen)
        )
        self.run_id = source.run_id
        tap.owns_root = True
        tap.given = None if source.given is NO_RESULT else snapshot(source.given)
        self._work = Work(source, tap, _frame_for(handler, self.run_id), cancellation)

    @property
    def result(self) -> Any:
        """The root's output, once the stream has been read to its end. If the root failed, that is raised."""
        if (error := self._tap.buffer.error) is not None:
            raise error
        if self._work.result is not NO_RESULT:
            return self._work.result
        raise RuntimeError("the stream has no result, as its work has not finished; read it to its end first")

    @property
    def status(self) -> Status:
        """`cancelled` if it was closed before its end, else the root's status; at first that is `running`."""
        if self._was_cut_short:
            return "cancelled"
        return "running" if self._tap.root is None else self._tap.root.state.status

    def cancel(self) -> None:
        """Cancel the work without waiting for it. Safe from any thread; a reader's loop then ends."""
        self._was_cut_short |= not self._drained
        self._forget()
        self._work.stop()

    def close(self) -> None:
        """Cancel the work. Waits up to a second for work that is on a thread."""
        self.cancel()
        self._work.join()

    async def aclose(self) -> None:
        """Cancel the work, and wait until its task has ended."""
        self.cancel()
        await self._work.ajoin()

    _leave = close
    _aleave = aclose

    def __del__(self) -> None:
        if hasattr(self, "_work"):
            self._work.stop()

    def _before_read(self, *, is_async: bool) -> None:
        if not self._work.started:
            self._work.start(is_async=is_async)
        elif not is_async and self._work.needs_this_thread:
            raise RuntimeError("this stream's work runs on this event loop; go on reading with `async for`")


def stream_events(
    target: object,
    /,
    *args: Any,
    include_names: Sequence[str] | None = None,
    include_types: Sequence[str] | None = None,
    include_tags: Sequence[str] | None = None,
    exclude_names: Sequence[str] | None = None,
    exclude_types: Sequence[str] | None = None,
    exclude_tags: Sequence[str] | None = None,
    run_id: str | UUID | None = None,
    version: str = "v2",
    **kwargs: Any,
) -> Stream[StreamEvent]:
    """Run a function, chain or LangChain runnable, and stream the events of its whole tree.

    Other arguments go to `target`. Sync code runs on another thread, so that its events arrive
    while it works.
    """
    _check_version(version)
    handler = EventStreamHandler(
        include_names=include_names,
        include_types=include_types,
        include_tags=include_tags,
        exclude_names=exclude_names,
        exclude_types=exclude_types,
        exclude_tags=exclude_tags,
    )
    return Stream(handler, target, args, kwargs, run_id)


def stream_log(
    target: object,
    /,
    *args: Any,
    diff: bool = True,
    run_id: str | UUID | None = None,
    version: str = "v2",
    **kwargs: Any,
) -> Stream[Any]:
    """Like `stream_events`, with the same filters, but as lists of JSON Patch operations.

    With `diff=False`, it gives the whole state that they build.
    """
    _check_version(version)
    filters = {name: kwargs.pop(name) for name in FILTER_NAMES if name in kwargs}
    return Stream(LogStreamHandler(diff=diff, **filters), target, args, kwargs, run_id)


def _check_version(version: object) -> None:
    if version != "v2":
        raise ValueError(f"version={shown(version)} is not supported; use version='v2' or leave it out")


def _frame_for(handler: StreamHandler[Any], run_id: str) -> Block:
    frame = tracing(handlers=[handler]).frame()
    if not frame.scope.enabled:
        frame = _unrecorded(frame, handler)
    frame.reserved_id = [run_id]
    return frame


def _unrecorded(disabled: Block, handler: StreamHandler[Any]) -> Block:
    """Only the reader hears these runs. They are a trace of their own, or the run around would keep them."""
    options: Options = disabled.scope.options._replace(handlers=(handler,))
    frame = Block(TOP, Scope(options, enabled=True, private=True))
    frame.tags, frame.metadata = disabled.tags, disabled.metadata
    frame.call_metadata = disabled.call_metadata
    return frame
