"""A local OTLP/HTTP collector that decodes with opentelemetry-proto, and fails as a test tells it to.

with MockCollector() as collector:
    collector.fail(503, times=2, retry_after=1)
    runtree.configure(handlers=[runtree.OTLPTracer(endpoint=collector.url)])
    ...
    assert collector.wait_for(3) and collector.tree() == [("root", ["a", "b"])]
"""

import gzip
import math
import threading
import time
import zlib
from compression import zstd
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from google.protobuf.message import DecodeError
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

DECOMPRESSORS = {None: bytes, "gzip": gzip.decompress, "deflate": zlib.decompress, "zstd": zstd.decompress}


def plain(value):
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [plain(item) for item in value.array_value.values]
    if kind == "kvlist_value":
        return attributes(value.kvlist_value.values)
    return kind and getattr(value, kind)


def attributes(pairs):
    read = {pair.key: plain(pair.value) for pair in pairs}
    assert len(read) == len(pairs), "OTLP forbids a repeated key"
    return read


def spans_in(body):
    """Each span of a request, with ids in hex and attributes as dicts. `raw` is the protobuf message."""
    return [
        SimpleNamespace(
            name=span.name,
            trace_id=span.trace_id.hex(),
            span_id=span.span_id.hex(),
            parent_span_id=span.parent_span_id.hex() or None,
            attributes=attributes(span.attributes),
            events=[(event.name, attributes(event.attributes)) for event in span.events],
            resource=attributes(group.resource.attributes),
            scope=scoped.scope.name,
            raw=span,
        )
        for group in ExportTraceServiceRequest.FromString(body).resource_spans
        for scoped in group.scope_spans
        for span in scoped.spans
    ]


class MockCollector:
    """`spans` holds what was accepted, and `requests` every attempt, with the status that it got."""

    def __init__(self, tls=None):
        self.spans = []
        self.requests = []
        self.most_bytes = math.inf  # a larger body, once decompressed, gets 413
        self.refuses = lambda span: None  # a status for the whole request that holds this span
        self.rejects = lambda span: False  # leaves this span out, as a partial success
        self._failure, self._failures_left = None, 0
        self._answering = threading.Event()
        self._answering.set()
        self._changed = threading.Condition()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.collector = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._answering.set()
        self._server.shutdown()
        self._server.server_close()

    def fail(self, status, *, times=math.inf, retry_after=None):
        self._failure, self._failures_left = (status, retry_after), times

    def hang(self):
        """Read requests, and neither answer nor keep them."""
        self._answering.clear()

    def recover(self):
        self._failures_left = 0
        self._answering.set()

    def wait_until(self, is_done, timeout=20):
        with self._changed:
            return self._changed.wait_for(is_done, timeout)

    def wait_for(self, count, timeout=20):
        return self.wait_until(lambda: len(self.spans) >= count, timeout)

    def names(self):
        return sorted(span.name for span in self.spans)

    def span(self, name):
        (found,) = [span for span in self.spans if span.name == name]
        return found

    def tree(self):
        """As `tests.support.shapes`. A span whose parent has not arrived counts as a root."""
        spans = sorted(self.spans, key=lambda span: span.raw.start_time_unix_nano)
        known = {(span.trace_id, span.span_id) for span in spans}

        def shape(parent):
            key = parent.trace_id, parent.span_id
            children = [shape(span) for span in spans if (span.trace_id, span.parent_span_id) == key]
            return (parent.name, children) if children else parent.name

        return [shape(span) for span in spans if (span.trace_id, span.parent_span_id) not in known]

    def _answer(self, request):
        """The status, Retry-After and message to send, or None after a hang."""
        with self._changed:
            self.requests.append(request)
            answer = self._judge(request) if self._answering.is_set() else None
            request.status = answer and answer[0]
            self._changed.notify_all()
        if answer is None:
            self._answering.wait()
        return answer

    def _judge(self, request):
        if self._failures_left > 0:
            self._failures_left -= 1
            return *self._failure, Status(message="told to fail")
        if not request.path.partition("?")[0].endswith("/v1/traces"):
            return 404, None, Status(message="no such route")
        if request.headers["Content-Type"] != "application/x-protobuf":
            return 415, None, Status(message="not protobuf")
        body = DECOMPRESSORS[request.headers["Content-Encoding"]](request.body)
        if len(body) > self.most_bytes:
            return 413, None, Status(message="too large")
        try:
            spans = spans_in(body)
        except DecodeError:
            return 400, None, Status(message="unreadable")
        if status := next(filter(None, map(self.refuses, spans)), None):
            return status, None, Status(message="a bad span")
        kept = [span for span in spans if not self.rejects(span)]
        self.spans += kept
        rejected = len(spans) - len(kept)
        partial = {"rejected_spans": rejected, "error_message": "a bad span"} if rejected else None
        return 200, None, ExportTraceServiceResponse(partial_success=partial)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        size = int(self.headers["Content-Length"])
        request = SimpleNamespace(
            path=self.path, headers=self.headers, body=self.rfile.read(size), time=time.monotonic()
        )
        answer = self.server.collector._answer(request) if len(request.body) == size else None
        if answer is None:
            self.close_connection = True
            return
        status, retry_after, message = answer
        body = message.SerializeToString()
        self.send_response(status)
        if retry_after is not None:
            self.send_header("Retry-After", str(retry_after))
        self.send_header("Content-Type", "application/x-protobuf")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def handle(self):
        try:
            super().handle()
        except OSError:
            pass  # a test may kill the sender at any moment

    def log_message(self, *arguments):
        pass
