"""Turns the environment into handlers, and hands them and the integrations down to the core."""

import sys

from runtree.core import configuration, propagation, runnables
from runtree.core.context import Options
from runtree.core.handlers import CallbackHandler
from runtree.integrations import langchain, langsmith, opentelemetry
from runtree.model import variables
from runtree.model.faults import warn_once
from runtree.model.invocation import is_command
from runtree.tracers.console import ConsoleTracer
from runtree.tracers.listeners import RootListenersTracer
lazy from runtree.core import processes
lazy from runtree.export.otlp import OTLPTracer
lazy from runtree.export.store import StoreTracer

_exporters: list[CallbackHandler] = []  # those that the environment asks for


def install() -> None:
    try:
        _install()
    except ValueError as error:
        if not is_command():
            raise
        print(f"runtree: error: {error}", file=sys.stderr)
        sys.exit(2)


def _install() -> None:
    configuration.on_activation.append(lambda: processes.carry_context())
    configuration.on_activation.append(langchain.install)
    configuration.on_activation.append(opentelemetry.install)
    propagation.join_parent_process()
    runnables.adapters[langchain.RUNNABLE] = langchain.source
    _exporters.extend(langsmith.from_environment())
    if variables.flag("RUNTREE_OTLP") and not variables.flag("OTEL_SDK_DISABLED"):
        _exporters.append(OTLPTracer())
    if variables.text("RUNTREE_DB") and not is_command():
        _exporters.append(_store_tracer())
    attach(*([ConsoleTracer()] if variables.flag("RUNTREE_VERBOSE", "LANGCHAIN_VERBOSE") else []))


def _store_tracer() -> CallbackHandler:
    try:
        return StoreTracer()
    except ImportError as error:  # `runtree run` also traces subinterpreters and other environments
        message = f"runs in this interpreter ({sys.executable}) are not stored: {error}"
        return RootListenersTracer(on_start=lambda run: warn_once(message))


def attach(*handlers: CallbackHandler) -> None:
    """Set the handlers that `configure` leaves alone, beside the environment's exporters."""
    project = variables.text("RUNTREE_PROJECT") or None
    configuration.set_environment(Options((*handlers, *_exporters), project=project))
