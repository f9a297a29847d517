"""Records every model, tool and chain call as a tree of runs, and hands that tree on while it grows."""

from runtree.model.invocation import TracingModules as _TracingModules

__lazy_modules__ = _TracingModules()

from runtree import settings as _settings
from runtree.core.blocks import span, tracing
from runtree.core.configuration import configure
from runtree.core.decorator import trace
from runtree.core.feedback import feedback
from runtree.core.flushing import aflush, flush
from runtree.core.handlers import CallbackHandler
from runtree.core.inside import current_run, emit, event
from runtree.core.pools import bind
from runtree.core.propagation import child_env, headers
from runtree.integrations.sdks import instrument, uninstrument
from runtree.model.converters import register_serializer
from runtree.model.fields import Message
from runtree.model.own_prices import set_prices
from runtree.model.run import Record, Run
from runtree.tracers.base import BaseTracer
from runtree.tracers.collector import RunCollector
from runtree.tracers.console import ConsoleTracer
from runtree.tracers.listeners import RootListenersTracer
lazy from runtree.export.otlp import OTLPTracer
lazy from runtree.export.store import StoreTracer
lazy from runtree.integrations.langsmith.tracer import LangSmithTracer
lazy from runtree.integrations.web.clients import propagate
lazy from runtree.integrations.web.middleware import ASGIMiddleware, WSGIMiddleware
lazy from runtree.store.filters import Filter
lazy from runtree.store.opening import open_store

# These need asyncio, which takes longer to import than all the rest.
lazy from runtree.stream.api import Stream, stream_events, stream_log
lazy from runtree.stream.errors import StreamClosed, StreamOverflowError
lazy from runtree.stream.events import StreamEvent
lazy from runtree.stream.handlers import EventStreamHandler, LogStreamHandler

__all__ = [
    "ASGIMiddleware",
    "BaseTracer",
    "CallbackHandler",
    "ConsoleTracer",
    "EventStreamHandler",
    "Filter",
    "LangSmithTracer",
    "LogStreamHandler",
    "Message",
    "OTLPTracer",
    "Record",
    "RootListenersTracer",
    "Run",
    "RunCollector",
    "StoreTracer",
    "Stream",
    "StreamClosed",
    "StreamEvent",
    "StreamOverflowError",
    "WSGIMiddleware",
    "aflush",
    "bind",
    "child_env",
    "configure",
    "current_run",
    "emit",
    "event",
    "feedback",
    "flush",
    "headers",
    "instrument",
    "open_store",
    "propagate",
    "register_serializer",
    "set_prices",
    "span",
    "stream_events",
    "stream_log",
    "trace",
    "tracing",
    "uninstrument",
]

if _TracingModules.are_needed:
    _settings.install()
