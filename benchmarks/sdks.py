"""What tracing adds to a model SDK's client, with every run exported to a local sink in another process.

The client's own work is many times larger than that. So each side takes turns with an untraced
client in its own process, replies come from memory, and the median difference counts.
"""

import gc
import importlib
import itertools
import logging
import statistics
import time
from contextlib import contextmanager, nullcontext
from functools import partial

from benchmarks import sink
from benchmarks.measure import Row
from benchmarks.tokens import text
from tests.mock_apis import Answer, frames

TURNS = 31
TOKENS = 500
_numbers = itertools.count()


def history(length):
    """Only its last message is new, as in a conversation."""
    roles = itertools.cycle(["assistant", "user"])
    turns = [{"role": next(roles), "content": f"{n}: {''.join(text(40))}"} for n in range(length - 1)]
    return lambda: [*turns, {"role": "user", "content": f"What comes after {next(_numbers)}?"}]


def history_with_tools(length):
    """In Anthropic's form: questions, tool calls, their results and answers."""
    words, turns = "".join(text(40)), []
    for n in range(length // 4):
        call = {"type": "tool_use", "id": f"toolu_{n:024}", "name": "search", "input": {"query": f"page {n}"}}
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": f"{n}. {words}"}
        turns += [
            {"role": "user", "content": f"{n}? {words}"},
            {"role": "assistant", "content": [{"type": "text", "text": "Let me look."}, call]},
            {"role": "user", "content": [result]},
            {"role": "assistant", "content": [{"type": "text", "text": f"{n}: {words}"}]},
        ]
    return lambda: [*turns, {"role": "user", "content": f"What comes after {next(_numbers)}?"}]


def new_client(sdk, request, tokens):
    import httpx2

    path = "/chat/completions" if sdk == "OpenAI" else "/messages"
    content_type, pieces = frames(path, Answer(text(tokens)), request)

    def respond(request):
        return httpx2.Response(200, headers={"Content-Type": content_type}, content=iter(pieces))

    http_client = httpx2.Client(transport=httpx2.MockTransport(respond))
    client_class = getattr(importlib.import_module(sdk.lower()), sdk)
    return client_class(base_url="http://127.0.0.1:9/v1", api_key="none", http_client=http_client)


# A tracer gives its client, and a block in which that is traced, which gives its flush.


def runtree_tracer(exporter, client, address):
    import runtree

    @contextmanager
    def switched_on():
        runtree.instrument()
        yield runtree.flush
        runtree.uninstrument()

    runtree.configure(handlers=[sink.exporter(exporter, address)])
    return client, switched_on


def langsmith_tracer(wrapper, client, address):
    import langsmith
    from langsmith import wrappers

    sender = langsmith.Client(api_url=address, api_key="none")
    langsmith.configure(client=sender, enabled=True)
    return getattr(wrappers, wrapper)(client), lambda: nullcontext(sender.flush)


def openinference_tracer(client, address):
    from openinference.instrumentation.openai import OpenAIInstrumentor
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    logging.disable(logging.WARNING)  # it logs each attribute that it drops from a long history
    provider, instrumentor = TracerProvider(), OpenAIInstrumentor()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{address}/v1/traces")))

    @contextmanager
    def switched_on():
        instrumentor.instrument(tracer_provider=provider, skip_dep_check=True)
        yield provider.force_flush
        instrumentor.uninstrument()

    return client, switched_on


OURS = {exporter: partial(runtree_tracer, exporter) for exporter in ("LangSmithTracer", "OTLPTracer")}
PEERS = {
    "OpenAI": {
        "`wrap_openai`": partial(langsmith_tracer, "wrap_openai"),
        "OpenInference": openinference_tracer,
    },
    "Anthropic": {"`wrap_anthropic`": partial(langsmith_tracer, "wrap_anthropic")},
}


def added_seconds(tracer, sdk, messages, is_streamed):
    """For each call, or for each token of a streamed one, with its share of the call."""
    if sdk == "OpenAI":
        request, next_messages = {"model": "gpt-4o-mini", "temperature": 0.2}, history(messages)
        request |= {"stream_options": {"include_usage": True}} if is_streamed else {}
    else:
        request, next_messages = (
            {"model": "claude-haiku-4-5", "max_tokens": 1000},
            history_with_tools(messages),
        )
    request |= {"stream": True} if is_streamed else {}
    tokens = TOKENS if is_streamed else 40
    calls = 2 if is_streamed else 40 if messages < 10 else 10

    def timed(client, flush):
        gc.collect()
        started = time.process_time()
        for _ in range(calls):
            resource = client.chat.completions if sdk == "OpenAI" else client.messages
            reply = resource.create(messages=next_messages(), **request)
            assert sum(1 for _ in reply) > tokens if is_streamed else reply.usage
        flush()
        return time.process_time() - started

    untraced, differences = new_client(sdk, request, tokens), []
    with sink.running() as address:
        traced, switched_on = (OURS | PEERS[sdk])[tracer](new_client(sdk, request, tokens), address)
        for turn in range(TURNS):
            with switched_on() as flush:
                traced_seconds = timed(traced, flush)
            differences.append(traced_seconds - timed(untraced, int))
            if turn == 0:
                gc.freeze()  # collecting the libraries' own objects would take most of each turn
        assert sink.count(address) == TURNS * calls
    return statistics.median(differences[1:]) / calls / (tokens if is_streamed else 1)


def row(sdk, exporter, messages, is_streamed):
    unit = "a streamed token" if is_streamed else "a call"
    kinds = " and their tool calls" if sdk == "Anthropic" else ""
    return Row(
        f"{unit} of the {sdk} client, with {messages} messages{kinds}, to `{exporter}`",
        partial(added_seconds, exporter, sdk, messages, is_streamed),
        {peer: partial(added_seconds, peer, sdk, messages, is_streamed) for peer in PEERS[sdk]},
        2,
    )


ROWS = [
    *(
        row("OpenAI", exporter, messages, is_streamed)
        for exporter in OURS
        for is_streamed in (False, True)
        for messages in (2, 200)
    ),
    row("Anthropic", "LangSmithTracer", 200, False),
    row("Anthropic", "LangSmithTracer", 20, True),
]
