"""Turns the environment into handlers, and hands them and the integrations down to the core."""

import os

from runtree.core import configuration, propagation, runnables
from runtree.core.context import Options
from runtree.core.handlers import CallbackHandler
from runtree.integrations import langchain
from runtree.model.options import shown
from runtree.tracers.console import ConsoleTracer
lazy from runtree.core import processes

_YES = ("true", "1", "yes", "on")
_NO = ("false", "0", "no", "off")


def install() -> None:
    configuration.on_activation.append(lambda: processes.carry_context())
    configuration.on_activation.append(langchain.install)
    propagation.join_parent_process()
    runnables.adapters[langchain.RUNNABLE] = langchain.source
    attach(*([ConsoleTracer()] if _flag("RUNTREE_VERBOSE", "LANGCHAIN_VERBOSE") else []))


def attach(*handlers: CallbackHandler) -> None:
    """Set the handlers that `configure` leaves alone."""
    configuration.set_environment(Options(handlers, project=_text("RUNTREE_PROJECT") or None))


def _text(name: str) -> str:
    """`docker --env-file` and a file with Windows line ends pass quotes and spaces on."""
    return os.environ.get(name, "").strip().strip("\"'").strip()


def _flag(*names: str) -> bool:
    """The first of these variables that is set decides."""
    for name in names:
        if value := _text(name).lower():
            if value not in _YES + _NO:
                raise ValueError(
                    f"{name}={shown(os.environ[name])} is not understood; set it to true or false"
                )
            return value in _YES
    return False
