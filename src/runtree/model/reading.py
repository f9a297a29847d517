"""Looks at the program's objects without running their code, or their metaclasses'."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

bases_of: Callable[[type], tuple[type, ...]] = vars(type)["__mro__"].__get__
members_of: Callable[[type], Mapping[str, Any]] = vars(type)["__dict__"].__get__
name_of: Callable[[type], str] = vars(type)["__name__"].__get__
_module_of = vars(type)["__module__"].__get__
_qualname_of = vars(type)["__qualname__"].__get__


class Items(NamedTuple):
    """A collection, of which a snapshot reads only as much as it has room for."""

    source: Iterable[Any]
    size: int


class Pairs(NamedTuple):
    """The same for a mapping. Copying it to a dict would call its keys' `__hash__`."""

    source: Iterable[tuple[Any, Any]]
    size: int


def qualified_name(cls: type) -> str:
    try:
        module = _module_of(cls)
    except AttributeError:
        module = None
    return f"{module}.{_qualname_of(cls)}" if type(module) is str else _qualname_of(cls)


def placeholder(value: object) -> str:
    return f"<{qualified_name(type(value))}>"


def attributes_of(value: object) -> dict[str, Any]:
    """The instance's own attributes, past any `__getattribute__` of its class."""
    attributes: dict[str, Any] = object.__getattribute__(value, "__dict__")
    return attributes
