"""How a stream drives work that is more than a function: a chain, or another framework's runnable."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from runtree.model.options import shown
from runtree.model.reading import qualified_name


class Source(NamedTuple):
    """Work that makes its own root run. Both forms stream it to its end and return its result."""

    run: Callable[[], object]
    arun: Callable[[], Awaitable[object]]
    given: object  # the caller's input, for the root's start event
    run_id: str
    needs_loop: Callable[[], bool]  # whether a sync reader, too, must use `arun`


type Adapter = Callable[[Any, tuple[Any, ...], dict[str, Any], str | None], Source]
"""Takes the runnable, the call's arguments and keywords, and the id that the caller chose, if any."""

# By the qualified name of a base class, so that no framework has to be imported to recognise it.
adapters: dict[str, Adapter] = {}


def adapter_for(target: object) -> Adapter | None:
    names = map(qualified_name, type(target).__mro__)
    return next((adapters[name] for name in names if name in adapters), None)


def input_and_config(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any, dict[str, Any]]:
    """Read `(value, config=None, **others)`, which is how chains and runnables are called."""
    if not 1 <= len(args) <= 2:
        raise TypeError(
            f"a chain or runnable takes one input, not {len(args)}; write stream_events(it, value)"
        )
    others = dict(kwargs)
    config = others.pop("config", args[1] if len(args) == 2 else None)
    if config is not None and not isinstance(config, dict):
        raise TypeError(f"config={shown(config)} is not allowed; pass a dict")
    return args[0], config or {}, others
