"""Turns the environment into handlers, and hands them and the integrations down to the core."""

import os
import sys

from runtree.core import configuration, propagation, runnables
from runtree.core.context import Options
from runtree.core.handlers import CallbackHandler
from runtree.integrations import langchain, langsmith, opentelemetry
from runtree.model import variables
from runtree.tracers.console import ConsoleTracer
lazy from runtree.core import processes
lazy from runtree.export.otlp import OTLPTracer

_exporters: list[CallbackHandler] = []  # those that the environment asks for


def install() -> None:
    try:
        _install()
    except ValueError as error:
        if not _is_command():
            raise
        print(f"runtree: error: {error}", file=sys.stderr)
        sys.exit(2)


def _is_command() -> bool:
    """The `runtree` command imports the package before any of its own code can catch an error."""
    if sys.argv[:1] == ["-m"]:
        return sys.orig_argv[-len(sys.argv)] in ("runtree", "-mruntree")
    return bool(sys.argv) and os.path.basename(sys.argv[0]) in ("runtree", "runtree.exe")


def _install() -> None:
    configuration.on_activation.append(lambda: processes.carry_context())
    configuration.on_activation.append(langchain.install)
    configuration.on_activation.append(opentelemetry.install)
    propagation.join_parent_process()
    runnables.adapters[langchain.RUNNABLE] = langchain.source
    _exporters.extend(langsmith.from_environment())
    if variables.flag("RUNTREE_OTLP") and not variables.flag("OTEL_SDK_DISABLED"):
        _exporters.append(OTLPTracer())
    attach(*([ConsoleTracer()] if variables.flag("RUNTREE_VERBOSE", "LANGCHAIN_VERBOSE") else []))


def attach(*handlers: CallbackHandler) -> None:
    """Set the handlers that `configure` leaves alone, beside the environment's exporters."""
    project = variables.text("RUNTREE_PROJECT") or None
    configuration.set_environment(Options((*handlers, *_exporters), project=project))
