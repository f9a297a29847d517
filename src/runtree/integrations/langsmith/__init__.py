"""LangSmith: its tracer, its variables, and life beside its own SDK. This module loads no HTTP code."""

import os

from runtree.core.handlers import CallbackHandler
from runtree.model import variables
from runtree.model.faults import warn_once
from runtree.model.options import shown
lazy from runtree.integrations.langsmith.ambient import AmbientTracer

# In the order in which the SDK reads them.
_SWITCHES = ("LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2", "LANGSMITH_TRACING", "LANGCHAIN_TRACING")


def from_environment() -> list[CallbackHandler]:
    return [AmbientTracer()] if is_switched_on() else []


def is_switched_on() -> bool:
    """Only where the SDK is on too, so that importing runtree never starts to send a program's data."""
    name = next((name for name in _SWITCHES if os.environ.get(name, "").strip()), _SWITCHES[0])
    value = os.environ.get(name, "")
    if value != "true" and variables.text(name).lower() not in ("", *variables.NO):
        warn_once(
            f"{name}={shown(value)} sends nothing to LangSmith, whose SDK takes only true; set {name}=true"
        )
    return value == "true"
