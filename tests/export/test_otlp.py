import pickle
import ssl
import subprocess

import openai
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

import runtree
from runtree.export import otlp_settings
from runtree.export.http import Reply
from runtree.export.otlp import OTLPSender
from runtree.wire import otlp
from tests.export.otlp_mock import MockCollector
from tests.mock_apis import Answer, MockApis
from tests.support import run_program, run_python, write_program

APP = """
    import runtree

    with runtree.span("root"), runtree.span("child", inputs={"q": "private"}):
        pass
"""


@pytest.fixture
def backend():
    with MockCollector() as backend:
        yield backend


@pytest.fixture
def set_variables(monkeypatch):
    """Names without `OTEL_` get the exporter's prefix."""

    def set_variables(**values):
        for name, value in values.items():
            monkeypatch.setenv(name if name.startswith("OTEL_") else f"OTEL_EXPORTER_OTLP_{name}", str(value))

    return set_variables


def send(tracer, *names, inputs=None, **options):
    with runtree.tracing(handlers=[tracer], **options):
        for name in names:
            with runtree.span(name, inputs=inputs):
                pass
    return runtree.flush()


def test_a_tree_arrives_with_its_ids(backend, collector):
    tracer = runtree.OTLPTracer(endpoint=backend.url, headers={"Api-Key": " k\n"})
    with runtree.tracing(handlers=[tracer]), runtree.span("root"), runtree.span("child", run_type="tool"):
        pass
    assert runtree.flush()
    assert backend.tree() == [("root", ["child"])]
    read = {run.id: run.parent_run_id for sent in backend.requests for run in otlp.decode(sent.body).entries}
    assert read == {run.id: run.parent_run_id for _, run in collector.traced_runs[0].walk()}
    assert backend.requests[0].headers["api-key"] == "k"


def test_a_streamed_call_of_the_real_sdk_is_a_genai_span(backend, request):
    runtree.instrument()
    request.addfinalizer(runtree.uninstrument)
    with (
        MockApis(Answer(cached_tokens=8)) as server,
        openai.OpenAI(base_url=f"{server.url}/v1", api_key="none") as client,
        runtree.tracing(handlers=[runtree.OTLPTracer(backend.url)]),
    ):
        asked = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 9}
        list(client.chat.completions.create(**asked, stream=True, stream_options={"include_usage": True}))
    assert runtree.flush()
    expected = {
        "provider.name": "openai",
        "request.model": "gpt-4o-mini",
        "request.max_tokens": 9,
        "request.stream": True,
        "response.finish_reasons": ["stop"],
        "usage.input_tokens": 10,
        "usage.cache_read.input_tokens": 8,
        "usage.output_tokens": 5,
    }
    (span,) = backend.spans
    assert {key: span.attributes[f"gen_ai.{key}"] for key in expected} == expected
    assert '"parts":[{"type":"text","content":"Hello there"}]' in span.attributes["gen_ai.output.messages"]


def test_a_partial_success_is_counted_and_not_retried(backend, caplog):
    backend.rejects = lambda span: span.name == "bad"
    tracer = runtree.OTLPTracer(backend.url)
    assert not send(tracer, "a", "bad", "b")
    assert (backend.names(), tracer.counts.sent, tracer.counts.dropped) == (["a", "b"], 2, 1)
    assert sum(len(otlp.decode(request.body).entries) for request in backend.requests) == 3
    assert "dropped 1 run" in caplog.text
    assert "rejected them in a partial success (a bad span)" in caplog.text


def test_a_run_that_is_too_large_arrives_cut_down(backend):
    backend.most_bytes = 10_000
    assert send(runtree.OTLPTracer(backend.url), "large", inputs={"text": "word " * 100_000})
    assert backend.span("large").attributes["runtree.cut"] is True


class Answering:
    def __init__(self, reply):
        self.request = lambda *arguments: reply


WARNING = ExportTraceServiceResponse(partial_success={"error_message": "deprecated"}).SerializeToString()


def rejecting(count):
    return ExportTraceServiceResponse(partial_success={"rejected_spans": count}).SerializeToString()


@pytest.mark.parametrize(
    ("answer", "meaning"),
    [
        (Reply(200, b"{}"), Reply(200)),
        (Reply(202, b"accepted"), Reply(202)),
        (Reply(200, WARNING), Reply(200, b"deprecated")),
        (Reply(200, b'{"partialSuccess": {"rejectedSpans": "2"}, "x": 1}'), Reply(200, rejected=2)),
        (Reply(200, b'{"partial_success": {"error_message": "old"}}'), Reply(200, b"old")),
        (Reply(200, b'{"partialSuccess": [1]}'), Reply(200)),
        (Reply(200, b"{broken"), Reply(200)),
        (Reply(200, WARNING[:-1]), Reply(200)),
        (Reply(200, rejecting(300)), Reply(200, rejected=300)),
        (Reply(200, rejecting(-1)), Reply(200)),
        (Reply(200, b"\n<!doctype html>"), Reply(404)),
        (Reply(400, b"\x08\x03\x12\x03bad"), Reply(400, b"bad")),
        (Reply(503, b"try again later", 2), Reply(503, b"try again later", 2)),
    ],
)
def test_what_an_answer_means(answer, meaning):
    assert OTLPSender(otlp_settings.target(None, None)).send(Answering(answer), []) == meaning


def test_one_secret_among_many_small_runs_is_masked(backend):
    with runtree.tracing(handlers=[runtree.OTLPTracer(backend.url)]):
        for number in range(200):
            with runtree.span(str(number), inputs="password=hunter22" if number == 150 else f"a {number}"):
                pass
    assert runtree.flush()
    recorded = [backend.span(name).attributes["input.value"] for name in ("149", "150", "151")]
    assert recorded == ["a 149", "password=[REDACTED]", "a 151"]


def test_sending_loads_no_protobuf(backend, tmp_path):
    source = (
        APP
        + """
    import sys
    print(runtree.flush(), "google.protobuf" in sys.modules)
    """
    )
    env = {"RUNTREE_OTLP": "true", "OTEL_EXPORTER_OTLP_ENDPOINT": backend.url}
    assert run_program(tmp_path, source, env=env).stdout == "True False\n"


def test_a_tracer_pickles(backend):
    assert send(pickle.loads(pickle.dumps(runtree.OTLPTracer(backend.url, {"api-key": "k"}))), "a")
    assert (backend.names(), backend.requests[0].headers["api-key"]) == (["a"], "k")


@pytest.mark.parametrize(
    ("endpoint", "variables", "url"),
    [
        (None, {}, "http://localhost:4318/v1/traces"),
        (None, {"ENDPOINT": ' "http://h:1/" '}, "http://h:1/v1/traces"),
        (None, {"ENDPOINT": "http://h/traces?k=1"}, "http://h/traces/v1/traces?k=1"),
        (None, {"ENDPOINT": "http://h/v1/traces/"}, "http://h/v1/traces"),
        (None, {"ENDPOINT": "http://h", "TRACES_ENDPOINT": "http://t/in"}, "http://t/in"),
        (None, {"ENDPOINT": "http://h", "TRACES_ENDPOINT": ""}, "http://h/v1/traces"),
        (None, {"PROTOCOL": "grpc", "TRACES_PROTOCOL": "HTTP/protobuf"}, "http://localhost:4318/v1/traces"),
        ("http://h/api/otel/", {"ENDPOINT": "other:4317", "PROTOCOL": "grpc"}, "http://h/api/otel/v1/traces"),
        ("HTTP://h/v1/traces", {}, "http://h/v1/traces"),
        ("http://h/v2/trace/otlp", {}, "http://h/v2/trace/otlp"),
    ],
)
def test_where_spans_go(set_variables, endpoint, variables, url):
    set_variables(**variables)
    assert otlp_settings.target(endpoint, None).url == url


@pytest.mark.parametrize(
    ("typed", "headers"),
    [
        ("a=1, B = x%2Cy ,", {"a": "1", "b": "x,y"}),
        ("'Authorization=Basic dTpw=='", {"authorization": "Basic dTpw=="}),
        ('a="1",Authorization="Bearer%20k"', {"a": "1", "authorization": "Bearer k"}),
    ],
)
def test_headers_as_people_type_them(set_variables, typed, headers):
    set_variables(HEADERS="unused=1", TRACES_HEADERS=typed)
    assert otlp_settings.target(None, None).headers == headers


def test_the_environments_key_stays_with_the_environments_host(set_variables):
    set_variables(ENDPOINT="https://a.example", HEADERS="key=1,team=x")
    assert otlp_settings.target("https://a.example/v1/traces", {"Key": "2"}).headers == {
        "key": "2",
        "team": "x",
    }
    for other in ("https://b.example", "http://a.example"):
        assert otlp_settings.target(other, None).headers == {}


@pytest.mark.parametrize(("typed", "seconds"), [("", 10), ("0", 10), ("2.5", 2.5), ("30", 30), ("30000", 30)])
def test_a_timeout_may_be_seconds_or_milliseconds(set_variables, typed, seconds):
    set_variables(TIMEOUT=typed)
    assert otlp_settings.target(None, None).timeout_seconds == seconds


@pytest.mark.parametrize("compression", ["GZIP", "deflate"])
def test_compression(backend, set_variables, compression):
    set_variables(COMPRESSION=compression)
    assert send(runtree.OTLPTracer(backend.url), "a", inputs="word " * 1000)
    (request,) = backend.requests
    assert (backend.names(), request.headers["content-encoding"]) == (["a"], compression.lower())
    assert len(request.body) < 1000


def test_the_resource(backend, set_variables):
    set_variables(OTEL_RESOURCE_ATTRIBUTES="service.name=b, region=%E5%8C%97,api_key=hunter2")
    send(runtree.OTLPTracer(backend.url), "first")
    set_variables(OTEL_SERVICE_NAME="a")
    send(runtree.OTLPTracer(backend.url), "second", project="p")
    first, second = backend.span("first").resource, backend.span("second").resource
    assert (first["service.name"], first["region"], first["api_key"]) == ("b", "北", "[REDACTED]")
    assert (second["service.name"], second["openinference.project.name"]) == ("a", "p")


@pytest.mark.parametrize(
    ("variables", "fewest", "most"),
    [
        ({"OTEL_TRACES_SAMPLER": "always_off"}, 0, 0),
        ({"OTEL_SDK_DISABLED": "TRUE"}, 0, 0),
        ({"OTEL_TRACES_SAMPLER": "traceidratio"}, 400, 400),
        ({"OTEL_TRACES_SAMPLER": "parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG": 0.25}, 40, 160),
    ],
)
def test_samplers_take_whole_traces(backend, set_variables, variables, fewest, most):
    set_variables(**variables)
    with runtree.tracing(handlers=[runtree.OTLPTracer(backend.url)]):
        for _ in range(400):
            with runtree.span("root"), runtree.span("child"):
                pass
    assert runtree.flush()
    roots = [span for span in backend.spans if span.name == "root"]
    assert fewest <= len(roots) <= most
    assert backend.tree() == [("root", ["child"])] * len(roots)


@pytest.mark.parametrize(
    ("variables", "longest"),
    [
        ({"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "NO_CONTENT"}, 0),
        ({"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "false"}, 0),
        ({"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY"}, 5000),
        ({"OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": 1000}, 1000),
    ],
)
def test_how_much_content_is_sent(backend, set_variables, variables, longest):
    set_variables(**variables)
    send(runtree.OTLPTracer(backend.url), "a", inputs="word " * 1000)
    assert longest * 0.9 <= len(backend.span("a").attributes.get("input.value", "")) <= longest


@pytest.mark.parametrize(
    ("options", "variables", "message"),
    [
        ({"endpoint": "localhost:4318"}, {}, "endpoint='localhost:4318' is no address"),
        ({"headers": "key=hunter2"}, {}, "headers is a str; pass a dict"),
        ({"headers": {"key": "hunter2\r\nx: y"}}, {}, "the value of key in headers"),
        ({"headers": {"key": None}}, {}, "the value of key in headers"),
        ({"headers": {"Bearer hunter2": ""}}, {}, "the name of entry 1 of headers"),
        ({}, {"TRACES_ENDPOINT": "collector"}, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT='collector'"),
        ({}, {"HEADERS": "a=1,key: hunter2"}, "entry 2 of OTEL_EXPORTER_OTLP_HEADERS"),
        ({}, {"PROTOCOL": "grpc"}, "PROTOCOL=grpc is not supported.*4318"),
        ({}, {"COMPRESSION": "br"}, "COMPRESSION='br' is not supported; use one of none, gzip"),
        ({}, {"TIMEOUT": "-1"}, "TIMEOUT='-1' is not understood"),
        ({}, {"ENDPOINT": "https://127.0.0.1:9", "CERTIFICATE": "none.pem"}, "_CERTIFICATE cannot be used"),
        ({}, {"OTEL_TRACES_SAMPLER": "traceidratio", "OTEL_TRACES_SAMPLER_ARG": "10"}, "from 0 to 1"),
    ],
)
def test_a_bad_setting_raises_at_once_and_quotes_no_key(set_variables, options, variables, message):
    set_variables(**variables)
    with pytest.raises((TypeError, ValueError), match=message) as raised:
        runtree.OTLPTracer(**options)
    assert "hunter2" not in str(raised.value)


def test_mutual_tls(tmp_path, set_variables):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = [
        "req",
        "-x509",
        "-newkey",
        "ed25519",
        "-nodes",
        "-subj",
        "/CN=test",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
    ]
    subprocess.run(
        ["openssl", *request, "-out", certificate, "-keyout", key], check=True, capture_output=True
    )
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    tls.load_cert_chain(certificate, key)
    tls.verify_mode = ssl.CERT_REQUIRED
    with MockCollector(tls) as backend:
        set_variables(
            ENDPOINT=backend.url, CERTIFICATE=certificate, CLIENT_CERTIFICATE=certificate, CLIENT_KEY=key
        )
        assert send(runtree.OTLPTracer(), "a")
    assert backend.names() == ["a"]


@pytest.mark.parametrize(
    ("variables", "tree"),
    [
        ({"RUNTREE_OTLP": ' "True" '}, [("root", ["child"])]),
        ({"RUNTREE_OTLP": "1", "OTEL_SDK_DISABLED": "true"}, []),
        ({}, []),
    ],
)
def test_the_switch_in_the_environment(backend, tmp_path, variables, tree):
    result = run_program(tmp_path, APP, env={"OTEL_EXPORTER_OTLP_ENDPOINT": backend.url, **variables})
    assert (backend.tree(), result.stderr) == (tree, "")


def test_the_run_command_keeps_the_tracer(backend, tmp_path):
    env = {"RUNTREE_OTLP": "true", "OTEL_EXPORTER_OTLP_ENDPOINT": backend.url}
    run_python("-m", "runtree", "run", "--quiet", write_program(tmp_path, APP), env=env)
    assert backend.tree() == [("root", ["child"])]


def test_a_spooled_span_keeps_the_service_that_made_it(backend, tmp_path):
    env = {
        "RUNTREE_OTLP": "true",
        "OTEL_EXPORTER_OTLP_ENDPOINT": backend.url,
        "RUNTREE_SPOOL": str(tmp_path / "s"),
    }
    backend.fail(401)
    refused = run_program(tmp_path, APP, env=env | {"OTEL_SERVICE_NAME": "old"})
    assert "check OTEL_EXPORTER_OTLP_HEADERS" in refused.stderr
    backend.recover()
    run_program(tmp_path, APP + "    runtree.flush()", env=env | {"OTEL_SERVICE_NAME": "new"})
    assert sorted(span.resource["service.name"] for span in backend.spans) == ["new", "new", "old", "old"]
