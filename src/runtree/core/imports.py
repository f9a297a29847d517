"""Runs a function when the program imports a module, so that runtree never imports it first.

wrapt does this too, but importing it takes longer than importing all of runtree.
"""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from runtree.model.faults import contain

type Hook = Callable[[Any], None]

_hooks: dict[str, list[Hook]] = {}


def when_imported(name: str, hook: Hook) -> None:
    """Call `hook(module)` now if it is imported, or else right after it is. A failure is contained."""
    if sys.modules.get(name) is not None:  # None is how a program blocks an import
        __import__(name)  # waits, should another thread be half way through it
        _run(hook, sys.modules[name])
        return
    _hooks.setdefault(name, []).append(hook)
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


def _run(hook: Hook, module: ModuleType) -> None:
    try:
        hook(module)
    except Exception as error:
        contain(
            error, f"{module.__name__} is not as expected, so some of its runs may be missing or misplaced"
        )


class _Finder:
    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _hooks:
            return None
        finders: list[Any] = sys.meta_path
        for finder in finders[finders.index(cls) + 1 :]:
            spec: ModuleSpec | None = (
                finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            )
            if spec is not None:
                spec.loader = spec.loader and _Loader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for hook in _hooks.pop(module.__name__, ()):
            _run(hook, module)
