"""Who hears the runs of a scope. It is worked out once, not for each run."""

from typing import TYPE_CHECKING

from runtree.core.context import Options, Scope, process
from runtree.core.handlers import Gate, Listener
from runtree.core.hooks import DeferredHooks, hooks_of
from runtree.core.rules import UNREACHED
from runtree.model.faults import warn_once
from runtree.model.redaction import DEFAULT_REDACTOR, NO_REDACTOR, Redactor

if TYPE_CHECKING:
    from runtree.core.span import Span


class Audience:
    def __init__(self, options: Options) -> None:
        handlers = {id(handler): handler for handler in options.handlers}
        self.handlers = tuple(handlers.values())  # held so that their ids stay theirs
        self.ids = frozenset(handlers)
        self.keeps_tree = any(handler.keeps_tree for handler in self.handlers)
        self.project = options.project
        self.sample_rate = 1.0 if options.sample_rate is None else options.sample_rate
        self.redactor = Redactor(options.rules) if options.rules else DEFAULT_REDACTOR
        if options.masking is False:
            self.redactor = NO_REDACTOR

        hooks = [hooks for handler in self.handlers if (hooks := hooks_of(handler))]
        deferred = [hook for hook in hooks if isinstance(hook, DeferredHooks)]
        # Through the class, since `_stream` is also a likely name for a handler's own file.
        streams = [stream for handler in self.handlers if (stream := type(handler)._stream(handler))]
        exporters = [listener for handler in self.handlers if (listener := handler._runtree_listener())]
        self.listeners: tuple[Listener, ...] = (*hooks, *exporters, *(listener for listener, _ in streams))
        self.gates: tuple[Gate, ...] = (*deferred, *(gate for _, gate in streams))
        self.awaited = tuple(hook for hook in deferred if hook.on_programs_loop)
        self.has_stream = bool(streams)
        self._streams = tuple(listener for listener, _ in streams)

    def streams_chunks_of(self, span: Span) -> bool:
        return any(stream.takes_chunks(span) for stream in self._streams)


def audience_of(scope: Scope) -> Audience | None:
    """None where nothing would hear a run."""
    shared = process.options
    if scope.resolved_for is not shared:
        options = (shared._replace(handlers=()) if scope.private else shared).then(scope.options)
        if scope.enabled and options.masking and UNREACHED in options.rules:
            options = _without_exporters(options)
        scope.audience = Audience(options) if scope.enabled and options.handlers else None
        scope.resolved_for = shared
    return scope.audience


def _without_exporters(options: Options) -> Options:
    kept = tuple(handler for handler in options.handlers if not handler._runtree_exports)
    outcome = "its runs are not exported" if kept != options.handlers else "its runs show no text"
    if options.handlers:
        warn_once(
            f"a redact function did not reach this child process, so {outcome}; define the function at "
            "the top of a module so that it pickles, or call configure(redact=...) in the child"
        )
    return options._replace(handlers=kept)
