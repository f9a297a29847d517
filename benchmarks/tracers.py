"""runtree and its peers behind one interface. Each records all arguments and results, with its defaults."""

import inspect
import io
import json
import os
import tempfile
from collections.abc import Callable
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from benchmarks import sink

OTEL = "OpenTelemetry's SDK"
INSTALLED_APART = ("Langfuse", "Logfire")
REQUIREMENTS = ["langfuse==5.4.0", "logfire==6.3.0"]


class Tracer(NamedTuple):
    trace: Callable  # takes a function, and `is_model`
    block: Callable  # takes a name and inputs, and gives a context manager
    flush: Callable
    count: Callable  # of the runs that have arrived


def runtree_with(handler, count):
    import runtree

    runtree.configure(handlers=[handler])
    return Tracer(
        lambda function, is_model=False: runtree.trace(
            function, run_type="chat_model" if is_model else "chain"
        ),
        lambda name, inputs: runtree.span(name, inputs=inputs),
        partial(runtree.flush, 60),
        count,
    )


def runtree_exporter(kind, address):
    return runtree_with(sink.exporter(kind, address), partial(sink.count, address))


def runtree_handler(kind, address):
    import runtree

    heard = []

    class Plain(runtree.CallbackHandler):
        background = kind == "background"

        def on_end(self, run):
            heard.append(len((run.name, run.inputs, run.outputs)))

    class Async(runtree.CallbackHandler):
        async def on_end(self, run):
            heard.append(len((run.name, run.inputs, run.outputs)))

    return runtree_with(Async() if kind == "async" else Plain(), heard.__len__)


def runtree_collector(address):
    import runtree

    collector = runtree.RunCollector()
    return runtree_with(collector, lambda: len(collector.find()))


def runtree_console(address):
    import runtree

    printed = io.StringIO()
    return runtree_with(runtree.ConsoleTracer(printed), lambda: printed.getvalue().count("/end] ["))


def traceable(address):
    import langsmith

    client = langsmith.Client(api_url=address, api_key="local")
    langsmith.configure(enabled=True)
    return Tracer(
        lambda function, is_model=False: langsmith.traceable(
            function, run_type="llm" if is_model else "chain", client=client
        ),
        lambda name, inputs: langsmith.trace(name, inputs=inputs, client=client),
        client.flush,
        partial(sink.count, address),
    )


def opentelemetry_with(processor, count):
    """The SDK records no values by itself, so these are the thinnest wrappers that do."""
    from opentelemetry.sdk.trace import TracerProvider

    provider = TracerProvider()
    provider.add_span_processor(processor)
    start = provider.get_tracer("bench").start_as_current_span
    encode = json.JSONEncoder(default=vars).encode

    def block(name, inputs):
        return start(name, attributes={"input.value": encode(inputs)})

    def trace(function, is_model=False):
        name = function.__name__

        def call(*args):
            with block(name, args) as span:
                result = function(*args)
                span.set_attribute("output.value", encode(result))
                return result

        async def call_async(*args):
            with block(name, args) as span:
                result = await function(*args)
                span.set_attribute("output.value", encode(result))
                return result

        def generate(*args):
            with block(name, args) as span:
                chunks = []
                for chunk in function(*args):
                    chunks.append(chunk)
                    yield chunk
                span.set_attribute("output.value", "".join(chunks))

        async def generate_async(*args):
            with block(name, args) as span:
                chunks = []
                async for chunk in function(*args):
                    chunks.append(chunk)
                    yield chunk
                span.set_attribute("output.value", "".join(chunks))

        if inspect.isasyncgenfunction(function):
            return generate_async
        if inspect.isgeneratorfunction(function):
            return generate
        return call_async if inspect.iscoroutinefunction(function) else call

    return Tracer(trace, block, provider.force_flush, count)


def opentelemetry_exporter(address):
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    processor = BatchSpanProcessor(OTLPSpanExporter(f"{address}/v1/traces"))
    return opentelemetry_with(processor, partial(sink.count, address))


def opentelemetry_processor(kind, address):
    from opentelemetry.sdk.trace import SpanProcessor, export

    heard = []

    class Inline(SpanProcessor):
        def on_end(self, span):
            heard.append(len((span.name, span.attributes["input.value"], span.attributes["output.value"])))

    class Batched(export.SpanExporter):
        def export(self, spans):
            for span in spans:
                inline.on_end(span)
            return export.SpanExportResult.SUCCESS

    inline = Inline()
    processor = inline if kind == "inline" else export.BatchSpanProcessor(Batched())
    return opentelemetry_with(processor, heard.__len__)


def opentelemetry_collector(address):
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    kept = InMemorySpanExporter()
    return opentelemetry_with(SimpleSpanProcessor(kept), lambda: len(kept.get_finished_spans()))


def opentelemetry_console(address):
    from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

    printed = io.StringIO()
    processor = SimpleSpanProcessor(ConsoleSpanExporter(out=printed))
    return opentelemetry_with(processor, lambda: printed.getvalue().count('\n    "end_time"'))


def langfuse(address):
    os.environ["LANGFUSE_MEDIA_UPLOAD_ENABLED"] = "false"  # images stay in the span, as with the others
    from langfuse import Langfuse, observe

    client = Langfuse(public_key="local", secret_key="local", base_url=address)
    return Tracer(
        lambda function, is_model=False: observe(function, as_type="generation" if is_model else "span"),
        lambda name, inputs: client.start_as_current_observation(name=name, input=inputs),
        client.flush,
        partial(sink.count, address),
    )


def logfire(address):
    os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = f"{address}/v1/traces"
    import logfire

    logfire.configure(send_to_logfire=False, console=False, metrics=False, fleet=False)
    return Tracer(
        lambda function, is_model=False: logfire.instrument(record_return=True, allow_generator=True)(
            function
        ),
        lambda name, inputs: logfire.span(name, **inputs),
        partial(logfire.force_flush, 300_000),
        partial(sink.count, address),
    )


EXPORTERS = ("OTLPTracer", "LangSmithTracer", "StoreTracer")
_MAKERS = {
    **{kind: partial(runtree_exporter, kind) for kind in EXPORTERS},
    "an inline handler": partial(runtree_handler, "inline"),
    "a background handler": partial(runtree_handler, "background"),
    "an async handler": partial(runtree_handler, "async"),
    "`RunCollector`": runtree_collector,
    "`ConsoleTracer`": runtree_console,
    "`@traceable`": traceable,
    OTEL: opentelemetry_exporter,
    "OpenTelemetry's span processor": partial(opentelemetry_processor, "inline"),
    "OpenTelemetry's batch processor": partial(opentelemetry_processor, "batch"),
    "OpenTelemetry's in-memory exporter": opentelemetry_collector,
    "OpenTelemetry's console exporter": opentelemetry_console,
    "Langfuse": langfuse,
    "Logfire": logfire,
}


@contextmanager
def attached(side):
    with sink.running() as address, tempfile.TemporaryDirectory() as spool:
        os.environ["RUNTREE_SPOOL"] = spool
        yield _MAKERS[side](address), address
