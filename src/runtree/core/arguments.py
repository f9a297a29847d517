"""Names a call's arguments, several times faster than `Signature.bind`, and never refuses any."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from inspect import Parameter
from typing import Any

from runtree.model.options import shown

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)


def parameters_of(function: Callable[..., object]) -> list[Parameter]:
    try:
        # As strings, annotations are not evaluated, so they may name what does not exist yet.
        return list(inspect.signature(function, annotation_format=Format.STRING).parameters.values())
    except TypeError, ValueError:  # some builtins have no signature
        return [Parameter("args", Parameter.VAR_POSITIONAL), Parameter("kwargs", Parameter.VAR_KEYWORD)]


class Binder:
    def __init__(self, function: Callable[..., object], hide: tuple[str, ...]) -> None:
        parameters = parameters_of(function)
        names = [parameter.name for parameter in parameters]
        kinds = [parameter.kind for parameter in parameters]
        if Parameter.VAR_KEYWORD not in kinds and (unknown := [name for name in hide if name not in names]):
            raise ValueError(f"hide={shown(unknown)} names no argument of the function; it has {names}")
        self._positional = [parameter.name for parameter in parameters if parameter.kind in _POSITIONAL]
        self._rest = (
            names[kinds.index(Parameter.VAR_POSITIONAL)] if Parameter.VAR_POSITIONAL in kinds else "args"
        )
        self._defaults = [(each.name, each.default) for each in parameters if each.default is not each.empty]
        self._hidden = (*hide, *(name for name in self._positional[:1] if name in ("self", "cls")))
        # Extra keywords are recorded under their own names, so hiding `**kwargs` means all unknown ones.
        hides_extras = kinds[-1:] == [Parameter.VAR_KEYWORD] and names[-1] in hide
        self._known = frozenset(names) if hides_extras else None

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        named = dict(zip(self._positional, args))  # noqa: B905
        if len(args) > len(named):
            named[self._rest] = args[len(named) :]
        if kwargs:
            known = self._known
            named |= kwargs if known is None else {key: kwargs[key] for key in kwargs if key in known}
        for name, default in self._defaults:
            if name not in named:
                named[name] = default
        for name in self._hidden:
            named.pop(name, None)
        return named
