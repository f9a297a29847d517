"""What kind of thing a callable is, seen through partials, bound methods and `__call__`."""

import functools
import inspect
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any


class Unbound(functools.partial[Any]):
    """Calls a function, but does not become a method in a class. `inspect` sees through a partial."""

    def __get__(self, instance: object, owner: type | None = None) -> Unbound:
        return self


def binds(function: object) -> bool:
    """Whether, as an attribute of a class, it would be given the instance."""
    return hasattr(type(function), "__get__") and not isinstance(function, MethodType | Unbound)


def name_of(function: object) -> str:
    function = without_partials(function)
    name = getattr(function, "__name__", None)
    return name if isinstance(name, str) else type(function).__name__


def kind_of(function: object) -> int:
    """The code flag of a coroutine, generator or async generator function, or 0 for any other."""
    for candidate in (function, type(without_partials(function)).__call__):
        if inspect.iscoroutinefunction(candidate):
            return inspect.CO_COROUTINE
        if inspect.isasyncgenfunction(candidate):
            return inspect.CO_ASYNC_GENERATOR
        if inspect.isgeneratorfunction(candidate):
            return inspect.CO_GENERATOR
    return 0


def is_async(function: object) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(
        type(without_partials(function)).__call__
    )


def only_makes_coroutine(function: object) -> bool:
    """Whether calling it runs none of its code, as it may in a plain function that is marked as async."""
    function = without_partials(function)
    function = getattr(function, "__func__", function)
    if type(function) is not FunctionType:
        function = type(function).__call__
    return type(function) is FunctionType and bool(function.__code__.co_flags & inspect.CO_COROUTINE)


def without_partials(function: object) -> object:
    while isinstance(function, functools.partial):
        function = function.func
    return function


def flagged(wrapper: Any, kind: int) -> Callable[..., Any]:
    """Make `inspect` see a plain function as the kind that it returns.

    A real generator or coroutine function runs no code when it is called, so it could neither
    refuse wrong arguments nor note its parent there. The flag is only read by introspection: the
    bytecode decides what a call does.
    """
    code = wrapper.__code__
    return FunctionType(
        code.replace(co_flags=code.co_flags | kind), wrapper.__globals__, closure=wrapper.__closure__
    )
