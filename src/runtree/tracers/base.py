"""`BaseTracer`: hooks by run type, and the finished tree."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Any, Self

from runtree.core.handlers import HOOK_NAMES, CallbackHandler, HookResult
from runtree.model.fields import Message
from runtree.model.run import Run

_FAMILIES = {"chat_model": "llm", "prompt": "chain", "parser": "chain"}
_TYPED_HOOKS = [
    f"on_{family}_{phase}"
    for family in ("llm", "chain", "tool", "retriever", "embedding")
    for phase in ("start", "end", "error")
]


def family_of(run_type: str) -> str:
    """Chat models count as `llm`, and prompts and parsers as `chain`."""
    return _FAMILIES.get(run_type, run_type)


class BaseTracer(CallbackHandler, ABC):
    """Implement `persist_run`, and any of the typed hooks.

    The `_error` hooks are for failures alone: a cancelled or interrupted run gets its `_end` hook.
    """

    keeps_tree = True
    _runtree_hooks = (*HOOK_NAMES, *_TYPED_HOOKS, "on_llm_new_token", "persist_run")

    run_map: dict[str, Run]
    """The open runs, by id."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        tracer = super().__new__(cls)
        tracer.run_map = {}  # here, so that a subclass's `__init__` has nothing to call
        return tracer

    @abstractmethod
    def persist_run(self, run: Run) -> HookResult:
        """Called with each finished root of this tracer's scope, and the whole tree below it."""

    def on_start(self, run: Run) -> HookResult:
        self.run_map[run.id] = run
        result: HookResult = getattr(self, f"on_{family_of(run.run_type)}_start")(run)
        return result

    def on_chunk(self, run: Run, chunk: Any) -> HookResult:
        text = chunk["content"] if type(chunk) is Message else chunk
        return (
            self.on_llm_new_token(run, text)
            if family_of(run.run_type) == "llm" and type(text) is str
            else None
        )

    def on_end(self, run: Run) -> HookResult:
        self.run_map.pop(run.id, None)
        hook = getattr(self, f"on_{family_of(run.run_type)}_{'error' if run.status == 'error' else 'end'}")
        if not run.is_root_for(self):
            return hook(run)  # type: ignore[no-any-return]
        if self._runtree_awaits:
            return _in_order(lambda: hook(run), lambda: self.persist_run(run))
        try:
            ended = hook(run)
        finally:  # a failing hook must not cost the tree
            persisted = self.persist_run(run)
        if inspect.isawaitable(ended) or inspect.isawaitable(persisted):  # plain wrappers of async ones
            return _in_order(lambda: ended, lambda: persisted)
        return None

    @cached_property
    def _runtree_awaits(self) -> bool:
        """Inspecting every hook would cost more than the run."""
        return self._runtree_is_async()

    def on_llm_new_token(self, run: Run, text: str) -> HookResult:
        """`text` is not masked: a secret may be split over several tokens."""
        return None

    def _ignore(self, run: Run) -> HookResult:
        return None

    on_llm_start = on_llm_end = on_llm_error = _ignore
    on_chain_start = on_chain_end = on_chain_error = _ignore
    on_tool_start = on_tool_end = on_tool_error = _ignore
    on_retriever_start = on_retriever_end = on_retriever_error = _ignore
    on_embedding_start = on_embedding_end = on_embedding_error = _ignore

    def _runtree_wants(self, name: str) -> bool:
        """Tokens cost nothing for a tracer that does not want them."""
        if name != "on_chunk":
            return True
        hooks = ("on_chunk", "on_llm_new_token")
        return any(
            getattr(getattr(self, hook), "__func__", None) is not getattr(BaseTracer, hook) for hook in hooks
        )


async def _in_order(first: Callable[[], HookResult], second: Callable[[], HookResult]) -> None:
    try:
        await _settled(first())
    finally:
        await _settled(second())


async def _settled(result: Awaitable[None] | None) -> None:
    if inspect.isawaitable(result):
        await result
