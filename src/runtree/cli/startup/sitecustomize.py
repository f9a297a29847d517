"""Switches tracing on in an interpreter that `runtree run` started, and then steps aside.

A child process may be any version of Python, so this file keeps to old syntax.
"""

from __future__ import annotations

import os
import sys

_PROGRAM_FOLDER = "_RUNTREE_RUN_FOLDER"
# What tracing loads on first use, with what those load on theirs.
_NEEDED_LATER = (
    "json",
    "logging",
    "mmap",
    "signal",
    "tokenize",
    "traceback",
    "uuid",
    "_colorize",
    "msgspec.json",
)


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")  # the one that this file hid, if there is one
    except ImportError as error:
        sys.modules["sitecustomize"] = ours
        if error.name != "sitecustomize":
            raise
    finally:
        _begin(here)


def _begin(here: str) -> None:
    if sys.version_info < (3, 15):  # noqa: UP036
        return
    folders = _program_folders()
    shadows = _standard_names_in(folders) - sys.modules.keys()
    if shadows:
        _trace_beside(shadows, folders, here)
    else:
        _trace(here)


def _program_folders() -> list[str]:
    """Those that will come before the standard library. Python has yet to add the first to `sys.path`."""
    folders = list(filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    if not sys.flags.safe_path:
        script = sys.argv[0]
        first = os.path.realpath("." if script in ("", "-", "-c", "-m") else script)
        first = first if os.path.isdir(first) else os.path.dirname(first)
        # A multiprocessing child starts with `-c`, and then takes over its parent's path.
        folders += [first, os.environ.setdefault(_PROGRAM_FOLDER, first)]
    standard = os.path.dirname(os.path.realpath(os.__file__))
    return [os.path.abspath(folder) for folder in folders if os.path.realpath(folder) != standard]


def _standard_names_in(folders: list[str]) -> set[str]:
    names = set()
    for folder in folders:
        try:
            entries = os.listdir(folder)
        except OSError:
            continue
        for entry in entries:
            name = entry.removesuffix(".py")
            if name in sys.stdlib_module_names and (
                name != entry or os.path.exists(os.path.join(folder, entry, "__init__.py"))
            ):
                names.add(name)
    return names


def _trace_beside(shadows: set[str], folders: list[str], here: str) -> None:
    """runtree gets the standard modules, and the program then gets its own of the same names."""
    path, lazy_filter = sys.path[:], sys.get_lazy_imports_filter()
    sys.path.sort(key=lambda entry: os.path.abspath(entry) in folders)
    sys.set_lazy_imports_filter(lambda importer, name, fromlist: name.partition(".")[0] not in shadows)
    try:
        _trace(here)
        for name in _NEEDED_LATER:
            try:
                __import__(name)
            except ImportError:  # another environment
                pass
    finally:
        sys.path[:] = path
        sys.set_lazy_imports_filter(lazy_filter)
        for name in list(sys.modules):
            if name.partition(".")[0] in shadows:
                del sys.modules[name]


def _trace(here: str) -> None:
    import importlib.util

    if importlib.util.find_spec("runtree") is None:  # a child in another environment
        package = os.path.dirname(os.path.dirname(here))
        spec = importlib.util.spec_from_file_location("runtree", os.path.join(package, "__init__.py"))
        assert spec is not None and spec.loader is not None  # noqa: PT018
        sys.modules["runtree"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["runtree"])
    from runtree.cli import session

    session.begin()


_start()
