"""The base class of handlers, and the narrower interface through which the runtime reaches them."""

from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from runtree.core.callables import is_async
from runtree.model.options import shown
from runtree.model.run import Run
from runtree.model.state import RUN_TYPES, Event

if TYPE_CHECKING:
    from runtree.core.audience import Audience
    from runtree.core.span import Span
    from runtree.model.feedback import Feedback

HOOK_NAMES = ("on_start", "on_chunk", "on_event", "on_end")
# How the hooks of `BaseTracer`, and of LangChain's handlers, begin.
_TYPED_HOOKS = tuple(f"on_{kind}" for kind in (*RUN_TYPES, "agent", "custom_event", "error"))

type HookResult = Awaitable[None] | None
type ChunkSink = Callable[[Any, int], None]
"""Takes a chunk as plain data, and its size in bytes."""


class Listener(Protocol):
    """Hears of spans synchronously, and sees their values unmasked."""

    def start(self, span: Span) -> ChunkSink | None: ...
    def event(self, span: Span, event: Event) -> None: ...
    def end(self, span: Span) -> None: ...


class StreamListener(Listener, Protocol):
    def takes_chunks(self, span: Span) -> bool: ...


class Gate(Protocol):
    """Holds producers back while a queue is full. They wait only when `blocked` is set."""

    blocked: bool

    def wait(self) -> None: ...
    async def await_room(self) -> None: ...


class CallbackHandler:
    """Override any of the four hooks, with `def` or `async def`.

    Hooks run in an empty context, so what they call is not traced. One that raises is logged once
    and never reaches the program. They run inline with the live `Run`, unless `background` is set
    or one of them is async. Then all of them run later, in order, with a `Record`.
    """

    background: bool = False
    """Run the hooks on another thread."""

    keeps_tree: bool = False
    """Keep finished runs in their parents' `child_runs`, and get the whole `Run` at a root's end."""

    # Private names carry a prefix, so that no subclass takes one by chance.
    _runtree_hooks: ClassVar[tuple[str, ...]] = HOOK_NAMES
    _runtree_stray_hook: ClassVar[str | None] = None  # one that looks like a hook, and that nothing calls
    _runtree_exports: ClassVar[bool] = False  # it sends runs away, and is pickled for child processes

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # A class with a general hook of its own may call the others from there.
        owners = [base for base in cls.__mro__ if not vars(base).keys().isdisjoint(HOOK_NAMES)]
        dispatches = any(not base.__module__.startswith("runtree.") for base in owners)
        strays = {name for name in dir(cls) if name.startswith(_TYPED_HOOKS)}.difference(cls._runtree_hooks)
        cls._runtree_stray_hook = None if dispatches else min(strays, default=None)

    def on_start(self, run: Run) -> HookResult:
        return None

    def on_chunk(self, run: Run, chunk: Any) -> HookResult:
        """`chunk` is plain data and not masked: a secret may be split over several."""
        return None

    def on_event(self, run: Run, event: dict[str, Any]) -> HookResult:
        """`event` is the masked entry in `run.events`: `name`, `time` and `data`."""
        return None

    def on_end(self, run: Run) -> HookResult:
        """Called exactly once for each `on_start`, whatever the status."""
        return None

    @cached_property  # unlike a property, it leaves a subclass free to assign the name
    def raise_error(self) -> bool:
        """LangChain reads this once a callback has failed, as each of ours would."""
        raise AttributeError(
            f"{type(self).__name__} is no LangChain callback; attach it with "
            "runtree.tracing(handlers=[...]), where it hears LangChain's runs too"
        )

    def _runtree_is_async(self) -> bool:
        return any(is_async(getattr(self, name)) for name in self._runtree_hooks)

    def _runtree_wants(self, name: str) -> bool:
        return getattr(getattr(self, name), "__func__", None) is not getattr(CallbackHandler, name)

    def _runtree_feedback(self, feedback: Feedback, audience: Audience) -> bool:
        """Queue it without waiting, or return False."""
        return False

    def _runtree_listener(self) -> Listener | None:
        """An exporter's, which takes the place of hooks."""
        return None

    def _stream(self) -> tuple[StreamListener, Gate] | None:
        """The engine of a stream handler."""
        return None


def check_handlers(handlers: object) -> tuple[CallbackHandler, ...]:
    if handlers is None:
        return ()
    if not isinstance(handlers, list | tuple):
        raise TypeError(f"handlers={shown(handlers)} is not a list; pass handlers=[handler]")
    for handler in handlers:
        if isinstance(handler, type) and issubclass(handler, CallbackHandler):
            raise TypeError(
                f"the handler {handler.__name__} is a class; pass an instance, {handler.__name__}()"
            )
        if not isinstance(handler, CallbackHandler):
            raise TypeError(
                f"{shown(handler)} is no runtree handler; subclass runtree.CallbackHandler. "
                "LangChain's own handlers go in its config, as callbacks"
            )
        if handler._runtree_stray_hook and vars(handler).keys().isdisjoint(HOOK_NAMES):
            raise TypeError(
                f"{type(handler).__name__}.{handler._runtree_stray_hook} would never be called; subclass "
                "runtree.BaseTracer for on_<type>_start, _end and _error, where <type> is llm (chat models "
                f"too), chain, tool, retriever or embedding, or override one of {', '.join(HOOK_NAMES)}"
            )
    return tuple(handlers)
