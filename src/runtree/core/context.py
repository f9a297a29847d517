"""Where the program is: the current frame, the scope that it carries, and the process's settings."""

from collections.abc import Callable, Mapping
from contextvars import Context, ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

from runtree.model.forks import after_fork
from runtree.model.snapshot import NO_FIELDS, Snapshot

if TYPE_CHECKING:
    from runtree.core.audience import Audience
    from runtree.core.handlers import CallbackHandler
    from runtree.core.span import Span
    from runtree.model.parents import RemoteParent
    from runtree.model.redaction import Rule


class Options(NamedTuple):
    """What a `tracing` block, or the process, asks for. None leaves it to the level above."""

    handlers: tuple[CallbackHandler, ...] = ()
    masking: bool | None = None
    rules: tuple[Rule, ...] = ()
    project: str | None = None
    sample_rate: float | None = None

    def then(self, inner: Options) -> Options:
        return Options(
            self.handlers + inner.handlers,
            self.masking if inner.masking is None else inner.masking,
            self.rules + inner.rules,
            inner.project or self.project,
            self.sample_rate if inner.sample_rate is None else inner.sample_rate,
        )


class Scope:
    """The options of all enclosing `tracing` blocks."""

    __slots__ = ("audience", "enabled", "epoch", "loop", "options", "private", "resolved_for")

    def __init__(self, options: Options, *, enabled: bool, private: bool = False, loop: Any = None) -> None:
        self.options = options
        self.enabled = enabled
        self.private = private  # a stream inside a disabled block: the process's handlers stay out
        self.loop = loop  # where async hooks go from a thread that has no loop
        self.audience: Audience | None = None
        self.resolved_for: Options | None = None
        self.epoch = process.epoch

    def live_loop(self) -> Any:
        """A loop from before a fork says that it is running, but no thread runs it here."""
        return self.loop if self.epoch is process.epoch else None


class Frame:
    """What a new run inherits. A `Span` is the frame of its children; a `Block` is any other."""

    scope: Scope
    outer: Frame | None
    tags: tuple[str, ...]
    metadata: Snapshot
    # The caller's metadata, which beats what is bound to the runs directly below.
    call_metadata: Snapshot = NO_FIELDS
    # The id for the first run directly below; taking it empties the list.
    reserved_id: list[str] | None = None
    # The parent of the runs directly below, where that is no run of this process.
    remote: RemoteParent | None = None
    # What exporters keep for the runs directly below. It is replaced, never changed.
    notes: Mapping[object, Any] = {}
    # Its code has finished, but its context could not be put back: skip to `outer`.
    lapsed = False
    # How likely it is to be current although its code is suspended: see `leave`.
    leakiness = 0

    @property
    def span(self) -> Span | None:
        return None


class Block(Frame):
    def __init__(self, outer: Frame, scope: Scope) -> None:
        self.outer = outer
        self.scope = scope
        self.tags = outer.tags
        self.metadata = outer.metadata
        self.call_metadata = outer.call_metadata
        self.reserved_id = outer.reserved_id
        self.remote = outer.remote
        self.notes = outer.notes
        self._span = outer.span

    def reparent(self, remote: RemoteParent | None) -> None:
        """Runs directly below become local roots: children of `remote`, or with None, new traces."""
        self.remote, self._span = remote, None

    @property
    def span(self) -> Span | None:
        return self._span


class Process:
    __slots__ = (
        "enclose",
        "epoch",
        "foreign_parent",
        "hand_off",
        "is_idle",
        "locator",
        "options",
        "run_between",
        "span_between",
    )

    def __init__(self) -> None:
        self.options = Options()
        self.is_idle = True  # no handler is attached to the whole process
        self.epoch = object()  # replaced in a forked child, which leaves its parent's runs alone
        # Finds a deeper frame that another framework keeps track of.
        self.locator: Callable[[Frame], Frame] | None = None

        # Puts a root under the program's own OpenTelemetry span.
        self.enclose: Callable[[Frame], Frame] | None = None
        # Finds the program's OpenTelemetry span between a run and its parent.
        self.span_between: Callable[[Span], RemoteParent | None] | None = None
        # Finds the run of LangSmith's SDK that a root starts inside.
        self.foreign_parent: Callable[[Span], RemoteParent | None] | None = None
        # Finds that SDK's run between a run and its parent, if it goes to an endpoint that passes the test.
        self.run_between: Callable[[Span, Callable[[str], bool]], RemoteParent | None] | None = None
        # Notes on a frame that goes to another thread what that SDK's context, which stays behind, says.
        self.hand_off: Callable[[Frame], Frame] | None = None


process = Process()
current: ContextVar[Frame | None] = ContextVar("runtree", default=None)

TOP = Frame()
TOP.scope = Scope(Options(), enabled=True)
TOP.outer, TOP.tags, TOP.metadata = None, (), NO_FIELDS

_untraced = Context()
_untraced.run(current.set, Block(TOP, Scope(Options(), enabled=False)))
untraced_context = _untraced.copy
"""A fresh context that holds nothing of the caller's, and in which nothing is traced."""


def own_frame() -> Frame:
    frame = current.get()
    while frame is not None and frame.lapsed:
        frame = frame.outer
    return frame or TOP


def locate() -> Frame:
    """The frame that a run started here belongs under."""
    frame = innermost_frame()
    return frame if process.enclose is None or frame.span is not None else process.enclose(frame)


def locate_for_thread() -> Frame:
    frame = locate()
    return frame if process.hand_off is None else process.hand_off(frame)


def innermost_frame() -> Frame:
    frame = own_frame()
    return frame if process.locator is None else process.locator(frame)


def leave(frame: Frame, token: Any) -> None:
    """Undo `current.set(frame)` for a `with` block.

    A block that spans a `yield` can end in another context, or out of turn. Frames inside it are
    undone with it if they leaked from a generator, and stay if they are its consumer's: a call never
    leaks, and a block is taken to have leaked unless only the one that ends was opened by a generator.
    """
    inner = current.get()
    while inner is not None and inner is not frame and inner.leakiness >= frame.leakiness:
        inner = inner.outer
    if inner is not frame:
        frame.lapsed = True
        return
    try:
        current.reset(token)
    except ValueError:
        frame.lapsed = True


@after_fork
def _begin_epoch() -> None:
    process.epoch = object()
