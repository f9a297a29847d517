"""`RootListenersTracer`: plain functions for the start and end of each root."""

from collections.abc import Callable
from inspect import Parameter
from typing import Any

from runtree.core.arguments import parameters_of
from runtree.core.callables import is_async
from runtree.core.handlers import CallbackHandler, HookResult
from runtree.model.options import shown
from runtree.model.run import Run

type RootListener = Callable[[Run], object] | Callable[[Run, Any], object]


class RootListenersTracer(CallbackHandler):
    """For each root of its scope, calls `on_start` and then exactly one of `on_end` and `on_error`.

    Each is `fn(run)` or `fn(run, config)`, sync or async. `on_error` is for failures alone: a
    cancelled or interrupted root goes to `on_end`.
    """

    keeps_tree = True

    def __init__(
        self,
        *,
        on_start: RootListener | None = None,
        on_end: RootListener | None = None,
        on_error: RootListener | None = None,
        config: Any = None,
    ) -> None:
        self.config = {} if config is None else config
        given = {"on_start": on_start, "on_end": on_end, "on_error": on_error}
        self._listeners: dict[str, tuple[Callable[..., Any], bool]] = {
            option: (listener, _takes_config(option, listener))
            for option, listener in given.items()
            if listener is not None
        }

    def on_start(self, run: Run) -> HookResult:
        return self._notify("on_start", run)

    def on_end(self, run: Run) -> HookResult:
        return self._notify("on_error" if run.status == "error" else "on_end", run)

    def _notify(self, option: str, run: Run) -> HookResult:
        if option not in self._listeners or not run.is_root_for(self):
            return None
        listener, takes_config = self._listeners[option]
        result: HookResult = listener(run, self.config) if takes_config else listener(run)
        return result

    def _runtree_is_async(self) -> bool:
        return any(is_async(listener) for listener, _ in self._listeners.values())


def _takes_config(option: str, listener: Any) -> bool:
    if callable(listener):
        parameters = parameters_of(listener)
        positional = [each for each in parameters if each.kind <= Parameter.POSITIONAL_OR_KEYWORD]
        required = sum(each.default is each.empty for each in positional)
        takes_run = any(each.kind <= Parameter.VAR_POSITIONAL for each in parameters)
        needs_keyword = any(
            each.kind == each.KEYWORD_ONLY and each.default is each.empty for each in parameters
        )
        if takes_run and required <= 2 and not needs_keyword:
            return required == 2 or (len(positional) > 1 and positional[1].name == "config")
    raise TypeError(f"{option}={shown(listener)} is not allowed; pass a function of (run) or (run, config)")
