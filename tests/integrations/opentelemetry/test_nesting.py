"""Runs and the spans of the real OpenTelemetry SDK, both sent to one collector."""

import asyncio
import contextvars
from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3
from langchain_core.runnables import RunnableLambda
from opentelemetry import baggage, propagate
from opentelemetry import context as otel_context
from opentelemetry import trace as otel
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.utils import is_http_instrumentation_enabled
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

import runtree
from tests.export.otlp_mock import MockCollector
from tests.support import run_program

TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


@pytest.fixture
def backend():
    with MockCollector() as backend:
        runtree.configure(handlers=[runtree.OTLPTracer(backend.url)])
        yield backend
        assert runtree.flush()


@pytest.fixture
def program_span(backend, caplog):
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(f"{backend.url}/v1/traces")))
    yield provider.get_tracer("library").start_as_current_span
    provider.shutdown()
    assert caplog.get_records("call") == []  # such as "Failed to detach context"


@pytest.fixture
def query(program_span):
    def query(name="query", **options):
        with program_span(name, **options) as span:
            return span

    return query


def tree(backend):
    assert runtree.flush()
    return backend.tree()


def from_caller(flags, **more):
    return propagate.extract({"traceparent": f"00-{TRACE}-{CALLER}-{flags}", **more})


@runtree.trace
def work(then=lambda: None):
    then()
    return runtree.current_run()


def test_a_root_joins_the_programs_span_and_adopts_those_inside_it(backend, program_span, query):
    with program_span("request") as request:
        with runtree.span("agent") as run:
            with program_span("http"):
                query("connect")
            work(query)
        query("after")
    assert tree(backend) == [("request", [("agent", [("http", ["connect"]), ("work", ["query"])]), "after"])]
    assert int(run.trace_id.replace("-", ""), 16) == request.context.trace_id
    assert run.parent_run_id is None


def test_a_run_begins_the_trace_where_the_program_has_no_span(backend, query):
    work(query)
    query("later")
    assert tree(backend) == [("work", ["query"]), "later"]


def test_a_run_inside_a_librarys_span_keeps_its_parent_run(backend, program_span, query):
    with runtree.span("agent"), program_span("library"):
        work(query)
        query("after")
    assert tree(backend) == [("agent", [("library", ["after"]), ("work", ["query"])])]


def test_a_root_takes_the_innermost_span_whatever_block_is_open(backend, program_span):
    with program_span("outer"), runtree.tracing(tags=["t"]):
        with program_span("inner"):
            work()
        work()
    work()
    assert tree(backend) == [("outer", [("inner", ["work"]), "work"]), "work"]


def test_a_generator_adopts_its_own_spans_and_not_its_consumers(backend, program_span, query):
    @runtree.trace
    def tokens():
        for name in "ab":
            yield query(name)

    with program_span("made"):
        stream = tokens()
    with program_span("read"):
        for _ in stream:
            query("between")
    assert tree(backend) == [("made", [("tokens", ["a", "b"])]), ("read", ["between", "between"])]


def test_a_span_that_a_generator_holds_over_a_yield_stays_the_parent(backend, program_span, query):
    @runtree.trace
    def tokens():
        with program_span("stream"):
            yield
            query()

    list(tokens())
    assert tree(backend) == [("tokens", [("stream", ["query"])])]


def test_a_block_that_ends_elsewhere_leaves_no_span_behind(backend, program_span):
    def untraced():
        with runtree.span("block"):
            yield

    def request():
        with program_span("request"):
            next(stream := untraced())
        contextvars.Context().run(stream.close)
        work()

    contextvars.Context().run(request)
    assert tree(backend) == [("request", ["block"]), "work"]


async def test_tasks_and_async_generators_keep_their_own_trees(backend, program_span, query):
    barrier = asyncio.Barrier(2)

    @runtree.trace
    async def tokens(name):
        await barrier.wait()
        yield query(name)
        await asyncio.to_thread(query, f"{name} in a thread")

    async def request(name):
        with program_span(f"request {name}"):
            async for _ in tokens(name):
                await barrier.wait()

    await asyncio.gather(request("a"), request("b"))
    assert tree(backend) == [
        (f"request {name}", [("tokens", [name, f"{name} in a thread"])]) for name in "ab"
    ]


def test_pools_carry_both_directions(backend, program_span, query):
    with ThreadPoolExecutor(1) as pool:
        with program_span("request"):
            pool.submit(work).result()
            with runtree.span("agent"):
                pool.submit(query).result()
        pool.submit(work).result()
    assert tree(backend) == [("request", ["work", ("agent", ["query"])]), "work"]


def test_a_stream_joins_too(backend, program_span, query):
    with program_span("request"):
        list(runtree.stream_events(work, query))
    assert tree(backend) == [("request", [("work", ["query"])])]


def test_a_langchain_run_nests_both_ways(backend, program_span, query):
    with program_span("request"):
        RunnableLambda(lambda name: query(name).name, name="node").invoke("query")
    assert tree(backend) == [("request", [("node", ["query"])])]


def test_the_program_still_writes_to_its_own_span_from_inside_a_run(backend, program_span):
    with program_span("request"), runtree.span("agent"):
        current = otel.get_current_span()
        assert (current.is_recording(), current.name) == (True, "request")
        current.set_attribute("tenant", "t1")
    with runtree.span("alone"):
        assert not otel.get_current_span().is_recording()
    assert backend.span("request").attributes == {"tenant": "t1"}


def test_contexts_that_are_never_detached_do_not_pile_up(backend):
    def leak():
        for number in range(1200):
            with runtree.span("job"):
                otel_context.attach(baggage.set_baggage("job", number))
        return otel.get_current_span().is_recording()

    assert contextvars.Context().run(leak) is False


def test_outgoing_headers_name_the_run_and_keep_state_and_baggage(backend):
    token = otel_context.attach(baggage.set_baggage("k", "v", from_caller("03", tracestate="vendor=1")))
    with runtree.span("agent") as run:
        propagate.inject(headers := {})
    otel_context.detach(token)
    assert headers == {
        "traceparent": f"00-{TRACE}-{run.span_id}-03",
        "tracestate": "vendor=1",
        "baggage": "k=v",
    }
    assert runtree.flush()
    assert (backend.span("agent").parent_span_id, backend.span("agent").raw.trace_state) == (
        CALLER,
        "vendor=1",
    )


def test_a_parent_that_the_program_names_is_kept(backend, program_span, query):
    with runtree.span("worker"):
        assert query(context=from_caller("01")).parent.span_id == int(CALLER, 16)
        token = otel_context.attach(otel_context.Context())
        assert query().parent is None
        otel_context.detach(token)
    with runtree.tracing(parent={"traceparent": f"00-{TRACE}-{CALLER}-01"}):
        with program_span("unrelated"):
            assert work().parent_span_id == CALLER
        with program_span("server", context=from_caller("01")) as server:
            assert int(work().parent_span_id, 16) == server.context.span_id


@pytest.mark.parametrize(("sampler", "sent"), [("", []), ("always_on", ["work"])])
def test_the_programs_decision_not_to_sample(backend, program_span, query, monkeypatch, sampler, sent):
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", sampler)
    runtree.configure(handlers=[runtree.OTLPTracer(backend.url)])
    with program_span("request", context=from_caller("00")):
        run = work(query)
    assert tree(backend) == sent
    assert run._state.trace.sampled  # so other exporters still take it


@pytest.mark.parametrize(
    ("sampler", "flags", "sent"), [("", "00", []), ("always_on", "01", [("caller", ["work"])])]
)
def test_that_decision_travels_and_binds_no_other_exporter(
    backend, program_span, monkeypatch, sampler, flags, sent
):
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", sampler)
    runtree.configure(handlers=[runtree.OTLPTracer(backend.url)])
    with program_span("request", context=from_caller("00")), runtree.span("caller", metadata={"a": 1}):
        headers = runtree.headers(metadata=["a"])
    with runtree.tracing(parent=headers, trust=True):
        run = work()
    assert (headers["traceparent"][-2:], tree(backend)) == (flags, sent)
    assert (run._state.trace.sampled, run.metadata) == (True, {"a": 1})


@pytest.mark.parametrize(
    "settings", [{"handlers": []}, {"handlers": [runtree.RunCollector()]}, {"sample_rate": 0}]
)
def test_a_run_that_is_not_sent_takes_no_span_from_the_program(backend, program_span, query, settings):
    runtree.configure(**settings)
    with program_span("request") as request:
        before = otel_context.get_current()
        with runtree.span("agent"):
            assert otel_context.get_current() is before
            assert otel.get_current_span() is request
            query()
    assert tree(backend) == [("request", ["query"])]


def test_any_handler_sees_the_programs_trace_id(program_span):
    runtree.configure(handlers=[runtree.RunCollector()])
    with program_span("request", context=from_caller("01")):
        assert work().trace_id.replace("-", "") == TRACE


def test_deliveries_are_hidden_from_http_instrumentation(backend, monkeypatch):
    original, seen = urllib3.PoolManager.urlopen, []

    def urlopen(*args, **options):
        seen.append(is_http_instrumentation_enabled())
        return original(*args, **options)

    monkeypatch.setattr(urllib3.PoolManager, "urlopen", urlopen)
    work()
    assert (tree(backend), set(seen), is_http_instrumentation_enabled()) == (["work"], {False}, True)


def test_nothing_is_touched_until_a_handler_is_attached_and_no_provider_ever(tmp_path, backend):
    source = f"""
        import sys
        import runtree

        assert not [name for name in sys.modules if name.startswith(("opentelemetry", "google", "urllib3"))]
        from opentelemetry import context, trace
        from opentelemetry.sdk.trace import TracerProvider

        store = context._RUNTIME_CONTEXT
        with runtree.span("idle"):
            assert context._RUNTIME_CONTEXT is store and type(store).__module__.startswith("opentelemetry")

        runtree.configure(handlers=[runtree.OTLPTracer({backend.url!r})])
        assert isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
        trace.set_tracer_provider(provider := TracerProvider())
        with runtree.span("agent") as run, trace.get_tracer("library").start_as_current_span("query") as span:
            assert span.parent.span_id == int(run.span_id, 16)
        assert trace.get_tracer_provider() is provider
    """
    assert run_program(tmp_path, source).stderr == ""
    assert backend.names() == ["agent"]


def test_opentelemetry_may_be_imported_inside_the_first_run(tmp_path, backend):
    source = """
        import runtree

        with runtree.span("agent") as run:
            from opentelemetry.sdk.trace import TracerProvider

            assert TracerProvider().get_tracer("x").start_span("query").parent.span_id == int(run.span_id, 16)
    """
    env = {"RUNTREE_OTLP": "true", "OTEL_EXPORTER_OTLP_ENDPOINT": backend.url}
    assert run_program(tmp_path, source, env=env).stderr == ""


def test_with_the_api_alone_a_library_adds_no_header_to_its_requests(tmp_path, backend):
    source = """
        import runtree
        from opentelemetry import propagate

        with runtree.span("agent"):
            propagate.inject(headers := {})  # as the anthropic package does for each call
        assert headers == {}
    """
    env = {"RUNTREE_OTLP": "true", "OTEL_EXPORTER_OTLP_ENDPOINT": backend.url}
    assert (run_program(tmp_path, source, env=env).stderr, backend.names()) == ("", ["agent"])
