"""Whether the decorators on a function hand it their positional arguments in the same places.

`functools.wraps` lends a wrapper the signature of what it wraps, even if it adds an argument or
takes one away. Only its bytecode tells, and whatever is not recognised there counts as moving them.
"""

import dis
import functools
import inspect
from contextlib import suppress
from types import CodeType, FunctionType, MethodType
from typing import Any

from runtree.core.callables import without_partials

_CACHE = type(functools.cache(len))
_MOST_WRAPPERS = 32
_UNKNOWN = "<an expression>"

type _Operation = tuple[str, Any]


def keeps_positions(function: Any) -> bool:
    for _ in range(_MOST_WRAPPERS):
        function = without_partials(function)
        if isinstance(function, MethodType):
            function = function.__func__
        elif not hasattr(function, "__wrapped__"):
            call = type(function).__call__
            if type(call) is not FunctionType:
                return True
            function = call
        elif getattr(function, "__signature__", None):  # the decorator says what it takes
            return True
        elif type(function) in (_CACHE, staticmethod) or _forwards(function):
            function = function.__wrapped__
        else:
            return False
    return False


def enclosed_functions(function: Any) -> list[FunctionType]:
    """What a decorator that does not use `wraps` may be calling."""
    function = without_partials(function)
    found = [inspect.unwrap(getattr(function, "__func__", function))]
    for outer in found:
        for inner in _closure(outer).values():
            if type(inner) is FunctionType and inner not in found and len(found) < _MOST_WRAPPERS:
                found.append(inner)
    return found[1:]


def _forwards(wrapper: Any) -> bool:
    is_instance = type(wrapper) is not FunctionType
    body = type(wrapper).__call__ if is_instance else wrapper
    if type(body) is not FunctionType:
        return False
    code = body.__code__
    named = _positional_names(code)[is_instance:]
    if not code.co_flags & inspect.CO_VARARGS:
        inner = getattr(inspect.unwrap(wrapper), "__code__", None)
        return type(inner) is CodeType and named == _positional_names(inner)[: len(named)]
    # A retry loop may be given the function first: `retrying(function, *args)`.
    aliases = [(name,) for name, value in _closure(body).items() if value is wrapper.__wrapped__]
    return _only_passes_on(code, (named, *(alias + named for alias in aliases)))


@functools.lru_cache(maxsize=256)
def _only_passes_on(code: CodeType, leads: tuple[tuple[str, ...], ...]) -> bool:
    """Whether `*args` is never replaced, and is passed on only after one of `leads`."""
    rest = code.co_varnames[code.co_argcount + code.co_kwonlyargcount]
    operations = _operations(code)
    given = {_lead(operations, at) for at, operation in enumerate(operations) if operation == ("LOAD", rest)}
    given.discard(None)
    return ("STORE", rest) not in operations and bool(given) and given.issubset(leads)


def _lead(operations: list[_Operation], at: int) -> tuple[str, ...] | None:
    """What is put before the variable loaded `at`, or None where that is not passed on."""
    (before, count), (after, constant) = operations[at - 1], operations[at + 1]
    if (before, after) == ("BUILD_LIST", "LIST_EXTEND"):
        return tuple(
            value if name == "LOAD" else _UNKNOWN for name, value in operations[at - 1 - count : at - 1]
        )
    if after in ("LIST_EXTEND", "BINARY_OP"):
        return (_UNKNOWN,)
    keywords_follow = after in ("BUILD_MAP", "PUSH_NULL") or (after == "LOAD_CONST" and type(constant) is str)
    return () if keywords_follow else None


def _operations(code: CodeType) -> list[_Operation]:
    """Instructions, with each use of a variable as a LOAD or STORE of its own."""
    operations: list[_Operation] = []
    for instruction in dis.get_instructions(code):
        name, value = instruction.opname, instruction.argval
        if "_FAST" in name or "_DEREF" in name:
            verbs = [word for word in name.split("_") if word in ("LOAD", "STORE")]
            operations += zip(verbs, value if type(value) is tuple else [value], strict=False)
        elif name != "EXTENDED_ARG":
            operations.append((name, value))
    return operations


def _positional_names(code: CodeType) -> tuple[str, ...]:
    return code.co_varnames[: code.co_argcount]


def _closure(function: object) -> dict[str, object]:
    if type(function) is not FunctionType:
        return {}
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            values[name] = cell.cell_contents
    return values
