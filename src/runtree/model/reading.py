"""Looks at the program's objects without running their code."""

from typing import Any


def qualified_name(cls: type) -> str:
    return f"{type.__getattribute__(cls, '__module__')}.{type.__getattribute__(cls, '__qualname__')}"


def placeholder(value: object) -> str:
    return f"<{qualified_name(type(value))}>"


def attributes_of(value: object) -> dict[str, Any]:
    """The instance's own attributes, past any `__getattribute__` of its class."""
    attributes: dict[str, Any] = object.__getattribute__(value, "__dict__")
    return attributes
