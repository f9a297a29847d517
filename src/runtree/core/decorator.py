"""`trace`: a run for each call of a function, method, coroutine, generator or async generator."""

import functools
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from types import MethodType
from typing import Any, overload

from runtree.core import context
from runtree.core.arguments import Binder, check_hidden
from runtree.core.audience import audience_of
from runtree.core.callables import (
    Unbound,
    binds,
    flagged,
    kind_of,
    name_of,
    only_makes_coroutine,
    without_partials,
)
from runtree.core.calls import await_in, call_in
from runtree.core.context import process
from runtree.core.following import call_and_follow
from runtree.core.generators import adrive, drive
from runtree.core.span import Span
from runtree.model.faults import contain
from runtree.model.options import check_metadata, check_run_type, check_text, check_texts, shown
from runtree.model.run_types import RUN_TYPES
from runtree.model.snapshot import Snapshot, snapshot
from runtree.model.state import Payload, RunType

__all__ = ["Traced", "hidden_by", "is_traced", "kind_of", "name_of", "trace", "untraced"]

_TRACED = "_runtree_traced"
_CACHE_METHODS = ("cache_clear", "cache_info")  # of `functools.cache`, which `update_wrapper` leaves behind
_DEEP_LEVELS = 16
_SPARE_FRAMES = 100  # for a run's hooks, and for reading its error
_current_frame = context.current.get


@overload
def trace[F: Callable[..., Any]](
    function: F,
    /,
    *,
    name: str | None = None,
    run_type: RunType = "chain",
    tags: Sequence[str] | None = None,
    metadata: Mapping[str, object] | None = None,
    hide: Sequence[str] | None = None,
) -> F: ...
@overload
def trace[F: Callable[..., Any]](
    *,
    name: str | None = None,
    run_type: RunType = "chain",
    tags: Sequence[str] | None = None,
    metadata: Mapping[str, object] | None = None,
    hide: Sequence[str] | None = None,
) -> Callable[[F], F]: ...
def trace(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    run_type: RunType = "chain",
    tags: Sequence[str] | None = None,
    metadata: Mapping[str, object] | None = None,
    hide: Sequence[str] | None = None,
) -> Any:
    """Record each call as a run, with its arguments by name, less `self` and those in `hide`.

    The function keeps its signature, kind, values and exceptions. A generator's run belongs under
    the run that created it, and starts when it is first resumed.
    """
    options = (
        None if name is None else check_text("name", name),
        check_run_type(run_type),
        check_texts("tags", tags),
        check_metadata(metadata),
        check_texts("hide", hide),
    )

    def decorate(target: Any) -> Any:
        if isinstance(target, classmethod | staticmethod):
            return type(target)(decorate(target.__func__))
        if isinstance(target, str):
            option = "run_type" if target in RUN_TYPES else "name"
            raise TypeError(f"trace({target!r}) is not allowed; write trace({option}={target!r})")
        if isinstance(target, type) or not callable(target):
            raise TypeError(f"trace cannot wrap {shown(target)}; put it directly on a function or method")
        wrapper = Traced(target, *options).wrapper()
        if binds(target):
            return wrapper
        unbound = functools.update_wrapper(Unbound(wrapper), wrapper)
        unbound.__wrapped__ = target
        return unbound

    return decorate if function is None else decorate(function)


def is_traced(function: object) -> bool:
    function = without_partials(function)
    return hasattr(function, _TRACED) or hasattr(type(function).__call__, _TRACED)


def hidden_by(function: object) -> tuple[str, ...]:
    """What a `@trace` on the function hides, even under a partial or other decorators."""
    function = without_partials(function)
    traced = getattr(function, _TRACED, None) or getattr(type(function).__call__, _TRACED, None)
    return traced.hide + hidden_by(traced.function) if isinstance(traced, Traced) else ()


def untraced(function: Any) -> tuple[Callable[..., Any], Traced | None]:
    """The function or method under `@trace` and its options, for a caller that records the run itself."""
    traced = getattr(function, _TRACED, None)
    if not isinstance(traced, Traced) or function.__wrapped__ is not traced.function:
        return function, None
    is_method = isinstance(function, MethodType)
    return MethodType(traced.function, function.__self__) if is_method else traced.function, traced


class Traced:
    """What is known of a function before any call."""

    def __init__(
        self,
        function: Callable[..., Any],
        name: str | None,
        run_type: RunType,
        tags: tuple[str, ...],
        metadata: Snapshot,
        hide: tuple[str, ...],
    ) -> None:
        self.function = function
        self.name = name or name_of(function)
        self.run_type = run_type
        self.tags = tags
        self.metadata = metadata
        self.hide = hide
        check_hidden(function, hide)
        self.binder = Binder(function, hide + hidden_by(function))

    def wrapper(self, *, follows: bool = False) -> Callable[..., Any]:
        """With `follows`, a coroutine or generator that a plain function returns continues its run."""
        function = self.function
        kind = kind_of(function)
        if kind == inspect.CO_COROUTINE and not only_makes_coroutine(function):
            wrapper = inspect.markcoroutinefunction(_plain_wrapper(self, call_and_follow))
        elif kind == inspect.CO_COROUTINE:
            wrapper = flagged(_coroutine_wrapper(self), kind)
        elif kind and is_traced(function):  # it takes its parent when it is called, so this run starts there
            wrapper = flagged(_plain_wrapper(self, call_and_follow), kind)
        elif kind:
            wrapper = flagged(
                _generator_wrapper(self, drive if kind == inspect.CO_GENERATOR else adrive), kind
            )
        else:  # another decorator may stand between this one and an async function or a generator
            follows = follows or bool(kind_of(inspect.unwrap(function)))
            wrapper = _plain_wrapper(self, call_and_follow if follows else call_in)
        functools.update_wrapper(
            wrapper, function, updated=("__dict__",) if inspect.isroutine(function) else ()
        )
        for name in _CACHE_METHODS:
            if hasattr(type(function), name):
                setattr(wrapper, name, getattr(function, name))
        setattr(wrapper, _TRACED, self)
        return wrapper

    def span_for(self, frame: context.Frame, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Span | None:
        try:
            audience = audience_of(frame.scope)
            if audience is None:
                return None
            if (parent := frame.span) and parent.started and parent.state.depth > _DEEP_LEVELS:
                _check_stack()
            inputs = Payload(snapshot(self.binder.bind(args, kwargs)), "input")
            metadata = self.metadata | frame.call_metadata if self.metadata.data else self.metadata
            return Span(frame, audience, self.name, self.run_type, inputs, self.tags, metadata)
        except RecursionError as error:
            contain(error, "the stack was too deep to record a call", quote=False)
            return None


def _check_stack() -> None:
    """In a runaway recursion, a run that started in the last frames would have no room to end."""
    limit = sys.getrecursionlimit()
    try:
        sys._getframe(max(limit - _SPARE_FRAMES, limit // 2))
    except ValueError:
        return
    raise RecursionError


def _plain_wrapper(traced: Traced, call: Callable[..., Any]) -> Callable[..., Any]:
    function = traced.function

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if process.is_idle and _current_frame() is None:
            return function(*args, **kwargs)
        span = traced.span_for(context.locate(), args, kwargs)
        return function(*args, **kwargs) if span is None else call(span, function, args, kwargs)

    return wrapper


def _coroutine_wrapper(traced: Traced) -> Callable[..., Any]:
    function = traced.function

    async def call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if process.is_idle and _current_frame() is None:
            return await (function(*args, **kwargs) if kwargs else function(*args))  # `**` copies even {}
        span = traced.span_for(context.locate(), args, kwargs)
        if span is None:
            return await function(*args, **kwargs)
        return await await_in(span, functools.partial(function, *args, **kwargs))

    call.__name__, call.__qualname__ = name_of(function), getattr(function, "__qualname__", name_of(function))

    fitting_count = -1  # of positional arguments, in the last call that had no others

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        nonlocal fitting_count
        if kwargs or len(args) != fitting_count:
            # Wrong arguments raise at the call. Keeping this coroutine would add a second warning,
            # or a false one, where the outer one is never started.
            function(*args, **kwargs).close()
            fitting_count = fitting_count if kwargs else len(args)
        return call(args, kwargs)

    return wrapper


def _generator_wrapper(traced: Traced, driver: Callable[..., Any]) -> Callable[..., Any]:
    function = traced.function

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        generator = function(*args, **kwargs)
        if process.is_idle and _current_frame() is None:
            return generator
        frame = context.locate()
        span = traced.span_for(frame, args, kwargs)
        if span is None and frame.scope.enabled:
            return generator
        return driver(generator, span or context.Block(frame, frame.scope))

    return wrapper
