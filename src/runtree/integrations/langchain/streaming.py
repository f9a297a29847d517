"""A LangChain runnable as the work of a stream."""

from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from typing import Any
from uuid import UUID

from langchain_core.callbacks.base import BaseCallbackManager
from langchain_core.runnables import Runnable
from langchain_core.runnables.config import var_child_runnable_config

from runtree.core.runnables import Source, input_and_config
from runtree.integrations.langchain.bridge import BRIDGE, expected_roots
from runtree.integrations.langchain.pacing import STREAM_TAP
from runtree.model import ids
from runtree.model.options import check_run_id

# An attribute that holds async code, and the one that would hold its sync twin.
_TWINS = {"afunc": "func", "coroutine": "func", "_atransform": "_transform"}
_MOST_PARTS = 10_000


def source(runnable: Any, args: tuple[Any, ...], kwargs: dict[str, Any], run_id: str | None) -> Source:
    value, given, options = input_and_config(args, kwargs)
    root_id = check_run_id(run_id or given.get("run_id") or ids.new_id(ids.now_us()))

    @contextmanager
    def driving() -> Iterator[tuple[UUID, dict[str, Any], list[object]]]:
        """Its own generator is tapped too, since a graph's chunks reach no callback."""
        if inherited := var_child_runnable_config.get():
            var_child_runnable_config.set(_with_tap(inherited))
        config = _with_tap(given) | {"run_id": UUID(root_id)}
        results: list[object] = []
        expected_roots[root_id] = value, results
        try:
            yield config["run_id"], config, results
        finally:
            expected_roots.pop(root_id, None)

    def run() -> object:
        last = None
        with driving() as (key, config, results):
            chunks = runnable.stream(value, config, **options)
            try:
                for last in STREAM_TAP.tap_output_iter(key, chunks):  # noqa: B007
                    pass
            except BaseException as error:
                if hasattr(chunks, "throw"):  # closing it would count as a normal end
                    chunks.throw(error)
                raise
        return results[-1] if results else last

    async def arun() -> object:
        last = None
        with driving() as (key, config, results):
            async with aclosing(runnable.astream(value, config, **options)) as chunks:
                async for last in STREAM_TAP.tap_output_aiter(key, chunks):  # noqa: B007
                    pass
        return results[-1] if results else last

    return Source(run, arun, value, root_id, lambda: _has_async_only_part(runnable))


def _with_tap(config: Any) -> Any:
    """A graph inside a node takes over the node's callback manager, and so passes no configure hook."""
    manager = config.get("callbacks")
    if not isinstance(manager, BaseCallbackManager):
        return config
    manager = manager.copy()
    manager.add_handler(BRIDGE)
    manager.add_handler(STREAM_TAP)
    return {**config, "callbacks": manager}


def _has_async_only_part(runnable: object) -> bool:
    pending = [runnable]
    seen: set[int] = set()
    while pending and len(seen) < _MOST_PARTS:
        part = pending.pop()
        if id(part) in seen:
            continue
        seen.add(id(part))
        if type(part) in (list, tuple):
            pending += part  # type: ignore[arg-type]
        elif type(part) is dict:
            pending += part.values()
        elif isinstance(part, Runnable) or type(part).__name__ == "PregelNode":
            fields = getattr(part, "__dict__", {})
            if any(fields.get(name) and not fields.get(twin) for name, twin in _TWINS.items()):
                return True
            pending += fields.values()
    return False
