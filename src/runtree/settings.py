"""Turns the environment into handlers, and hands them and the integrations down to the core."""

from runtree.core import configuration, propagation, runnables
from runtree.core.context import Options
from runtree.core.handlers import CallbackHandler
from runtree.integrations import langchain, opentelemetry
from runtree.model import variables
from runtree.tracers.console import ConsoleTracer
lazy from runtree.core import processes
lazy from runtree.export.otlp import OTLPTracer

_exporters: list[CallbackHandler] = []  # those that the environment asks for


def install() -> None:
    configuration.on_activation.append(lambda: processes.carry_context())
    configuration.on_activation.append(langchain.install)
    configuration.on_activation.append(opentelemetry.install)
    propagation.join_parent_process()
    runnables.adapters[langchain.RUNNABLE] = langchain.source
    if variables.flag("RUNTREE_OTLP") and not variables.flag("OTEL_SDK_DISABLED"):
        _exporters.append(OTLPTracer())
    attach(*([ConsoleTracer()] if variables.flag("RUNTREE_VERBOSE", "LANGCHAIN_VERBOSE") else []))


def attach(*handlers: CallbackHandler) -> None:
    """Set the handlers that `configure` leaves alone, beside the environment's exporters."""
    project = variables.text("RUNTREE_PROJECT") or None
    configuration.set_environment(Options((*handlers, *_exporters), project=project))
