"""The replies that OTLP's specification asks for."""

import gzip
import json
import uuid
import zlib
from compression import zstd

import pytest
from google.protobuf.json_format import Parse
from google.rpc import code_pb2
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from runtree.server import limits
from tests.wire.otlp_requests import as_json, request, span

PROTOBUF, JSON = "application/x-protobuf", "application/json"
both_encodings = pytest.mark.parametrize("kind", [PROTOBUF, JSON])


def body_of(kind, *spans):
    sent = request(*spans)
    return json.dumps(as_json(sent)).encode() if kind == JSON else sent.SerializeToString()


def post(server, kind, body, headers=(), path="/v1/traces"):
    """The status, and the reply as protobuf's own parsers read it."""
    response = server.http.post(path, content=body, headers={"Content-Type": kind, **dict(headers)})
    reply = ExportTraceServiceResponse() if response.status_code == 200 else Status()
    assert response.headers["Content-Type"] == (PROTOBUF if kind == PROTOBUF else JSON)
    read = reply.FromString(response.content) if kind == PROTOBUF else Parse(response.text, reply)
    return response.status_code, read


def names_in(server, trace):
    return sorted(run["name"] for run in server.get(f"/api/traces/{trace}")["runs"])


@both_encodings
@pytest.mark.parametrize(
    ("encoding", "compress"),
    [("identity", bytes), ("gzip", gzip.compress), ("deflate", zlib.compress), ("zstd", zstd.compress)],
)
def test_a_success_is_an_empty_message(otlp_server, kind, encoding, compress):
    trace = uuid.uuid4()
    body = compress(body_of(kind, span(trace_id=trace.bytes)))
    for _ in range(2):
        assert post(otlp_server, kind, body, {"Content-Encoding": encoding}) == (
            200,
            ExportTraceServiceResponse(),
        )
    assert names_in(otlp_server, trace) == ["step"]


@pytest.mark.parametrize(
    ("kind", "body"), [(PROTOBUF, b""), ("Application/JSON; charset=utf-8", b"\xef\xbb\xbf{}\r\n")]
)
def test_an_empty_request_succeeds(otlp_server, kind, body):
    assert post(otlp_server, kind, body) == (200, ExportTraceServiceResponse())


@both_encodings
def test_a_bad_span_makes_a_partial_success(otlp_server, kind):
    trace = uuid.uuid4()
    spans = span(trace_id=trace.bytes, name="a"), span(trace_id=b"x"), span(trace_id=trace.bytes, name="b")
    status, reply = post(otlp_server, kind, body_of(kind, *spans))
    assert (status, reply.partial_success.rejected_spans) == (200, 1)
    assert reply.partial_success.error_message.startswith("span 2: its trace id is '78'")
    assert reply.partial_success.error_message in otlp_server.log()
    assert names_in(otlp_server, trace) == ["a", "b"]


def test_a_span_that_the_store_refuses_is_counted_too(otlp_server):
    trace = uuid.uuid4()
    body = body_of(PROTOBUF, span(trace_id=trace.bytes, span_id=b"\x07" * 8))
    post(otlp_server, PROTOBUF, body)
    assert otlp_server.http.delete(f"/api/traces/{trace}").is_success
    refused = post(otlp_server, PROTOBUF, body)[1].partial_success
    assert (refused.rejected_spans, refused.error_message[:22]) == (1, "span 0707070707070707:")


@pytest.mark.parametrize(
    ("kind", "body", "headers", "status", "code", "cause"),
    [
        (PROTOBUF, b"\xff\xff", {}, 400, code_pb2.INVALID_ARGUMENT, "no ExportTraceServiceRequest"),
        (JSON, b"{", {}, 400, code_pb2.INVALID_ARGUMENT, "not JSON"),
        (JSON, b'{"resourceSpans": {}}', {}, 400, code_pb2.INVALID_ARGUMENT, "$.resourceSpans"),
        pytest.param(JSON, b"[" * 5000, {}, 400, code_pb2.INVALID_ARGUMENT, "nested", id="deep"),
        (PROTOBUF, b"plain", {"Content-Encoding": "gzip"}, 400, code_pb2.INVALID_ARGUMENT, "gzip"),
        ("text/plain", b"{}", {}, 415, code_pb2.INVALID_ARGUMENT, "use application/x-protobuf"),
        (PROTOBUF, b"", {"x-api-key": "wrong"}, 401, code_pb2.UNAUTHENTICATED, "token"),
    ],
)
def test_a_refusal_is_a_status(otlp_server, kind, body, headers, status, code, cause):
    answered, reply = post(otlp_server, kind, body, headers)
    assert (answered, reply.code) == (status, code)
    assert cause in reply.message


def test_too_much_is_refused(otlp_server):
    many = request(*[{}] * (limits.BATCH_ITEMS + 1)).SerializeToString()
    for body in (many, bytes(limits.BODY_BYTES + 1)):
        status, reply = post(otlp_server, PROTOBUF, zstd.compress(body), {"Content-Encoding": "zstd"})
        assert (status, reply.code) == (413, code_pb2.RESOURCE_EXHAUSTED)


@pytest.mark.parametrize("path", ["/otel/v1/traces", "/api/v1/otel/v1/traces"])
def test_langsmiths_paths_and_project_header(otlp_server, path):
    trace = uuid.uuid4()
    post(
        otlp_server,
        JSON,
        body_of(JSON, span(trace_id=trace.bytes)),
        {"Langsmith-Project": "客服".encode()},
        path,
    )
    assert str(trace) in [one["trace_id"] for one in otlp_server.get("/api/traces", project="客服")["traces"]]
