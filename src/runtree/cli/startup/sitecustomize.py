"""Switches tracing on in an interpreter that `runtree run` started, and then steps aside.

A child process may be any version of Python, so this file keeps to old syntax.
"""

import os
import sys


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
