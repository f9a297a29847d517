"""Names a call's arguments, several times faster than `Signature.bind`, and never refuses any."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from inspect import Parameter
from typing import Any
lazy from difflib import SequenceMatcher

from runtree.core.forwarding import enclosed_functions, keeps_positions
from runtree.model.options import shown
from runtree.model.secret_names import is_secret_name

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)


def parameters_of(function: Callable[..., object]) -> list[Parameter]:
    try:
        # As strings, annotations are not evaluated, so they may name what does not exist yet.
        return list(inspect.signature(function, annotation_format=Format.STRING).parameters.values())
    except TypeError, ValueError:  # some builtins have no signature
        return [Parameter("args", Parameter.VAR_POSITIONAL), Parameter("kwargs", Parameter.VAR_KEYWORD)]


def check_hidden(function: Callable[..., object], hide: tuple[str, ...]) -> None:
    """With `**kwargs` any name may be meant, so there only a slip of one letter is refused."""
    if not hide:
        return
    parameters = parameters_of(function)
    names = [parameter.name for parameter in parameters]
    unknown = [name for name in hide if name not in names]
    if parameters and parameters[-1].kind is Parameter.VAR_KEYWORD:
        shown_names = [name for name in names[:-1] if name not in hide]
        unknown = [name for name in unknown if any(_is_slip(name, other) for other in shown_names)]
    if unknown:
        raise ValueError(f"hide={shown(unknown)} names no argument of the function; it has {names}")


class Binder:
    """Where a decorator blurs the names, values that may be hidden or secret ones are left out."""

    def __init__(self, function: Callable[..., object], hide: tuple[str, ...]) -> None:
        parameters = parameters_of(function)
        names = [parameter.name for parameter in parameters]
        kinds = [parameter.kind for parameter in parameters]
        has_rest = Parameter.VAR_POSITIONAL in kinds
        self._positional = [parameter.name for parameter in parameters if parameter.kind in _POSITIONAL]
        self._rest = names[kinds.index(Parameter.VAR_POSITIONAL)] if has_rest else "args"
        self._defaults = [(each.name, each.default) for each in parameters if each.default is not each.empty]
        self._receiver = [name for name in self._positional[:1] if name in ("self", "cls")]
        self._hidden = (*hide, *self._receiver)
        # Extra keywords are recorded under their own names, so hiding `**kwargs` means all unknown ones.
        hides_extras = kinds[-1:] == [Parameter.VAR_KEYWORD] and names[-1] in hide
        self._known = frozenset(names) if hides_extras else None
        self._has_rest = has_rest
        self._may_shift = not keeps_positions(function)
        self._is_guarded = any(
            name in hide or is_secret_name(name) for name in (*self._positional, self._rest)
        )
        # `*args` may be a wrapper's, and hold what the function behind it has a name for.
        self._guards_rest = has_rest and (
            any(name not in names for name in hide) or any(map(_takes_secret, enclosed_functions(function)))
        )

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        defaults = self._defaults
        if self._may_shift and args and (self._is_guarded or not self._fits(len(args), kwargs)):
            unnamed = args[len(self._receiver) :]
            is_guarded = self._is_guarded or self._guards_rest
            named = {self._rest: _left_out(unnamed) if is_guarded else unnamed} if unnamed else {}
            defaults = [(name, default) for name, default in defaults if name not in self._positional]
        else:
            named = dict(zip(self._positional, args))  # noqa: B905
            if len(args) > len(named):
                rest = args[len(named) :]
                named[self._rest] = _left_out(rest) if self._guards_rest else rest
        if kwargs:
            known = self._known
            named |= kwargs if known is None else {key: kwargs[key] for key in kwargs if key in known}
        for name, default in defaults:
            if name not in named:
                named[name] = default
        for name in self._hidden:
            named.pop(name, None)
        return named

    def shows_lone_argument(self) -> bool:
        """Whether a call with one argument would record it, under a name that is no secret's."""
        value = object()
        return any(
            (item is value or (name == self._rest and type(item) is tuple)) and not is_secret_name(name)
            for name, item in self.bind((value,), {}).items()
        )

    def _fits(self, count: int, kwargs: dict[str, Any]) -> bool:
        """Whether the signature accepts the call. If not, a decorator must be changing it."""
        unfilled = set(self._positional[count:]) - kwargs.keys() - dict(self._defaults).keys()
        return not unfilled and (self._has_rest or count <= len(self._positional))


def _left_out(values: tuple[Any, ...]) -> Any:
    return f"<left out: {len(values)} unnamed>"


def _takes_secret(function: Callable[..., object]) -> bool:
    return any(each.kind in _POSITIONAL and is_secret_name(each.name) for each in parameters_of(function))


def _is_slip(name: str, other: str) -> bool:
    shared = sum(block.size for block in SequenceMatcher(None, name, other).get_matching_blocks())
    return shared >= max(len(name), len(other), 3) - 1
