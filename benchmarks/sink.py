"""A stand-in for LangSmith, an OTLP collector and a runtree server, that counts the runs it gets."""

import gzip
import json
import re
import subprocess
import sys
from compression import zstd
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import urlopen

INFO = {"version": "0.16.0", "instance_flags": {"zstd_compression_enabled": True}}
DECOMPRESS = {None: bytes, "gzip": gzip.decompress, "zstd": zstd.decompress}
run_ids, body_sizes = set(), []


class Sink(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.answer({"/count": len(run_ids), "/bytes": sum(body_sizes)}.get(self.path, INFO))

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        body_sizes.append(len(body))
        body = DECOMPRESS[self.headers["Content-Encoding"]](body)
        if self.path.endswith("/v1/traces"):
            run_ids.update(span_ids(body))
            self.answer(None)
        elif self.path == "/api/entries":
            run_ids.update(re.findall(rb'\n{"kind":"run","trace_id":"[^"]*","span_id":"(\w+)"', body))
            self.answer({"refused": []})
        else:
            run_ids.update(re.findall(rb'name="post\.([0-9a-f-]{36})"', body))
            self.answer({})

    def answer(self, value):
        body = b"" if value is None else json.dumps(value).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def span_ids(body):
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    groups = ExportTraceServiceRequest.FromString(body).resource_spans
    return [span.span_id for group in groups for scoped in group.scope_spans for span in scoped.spans]


def exporter(kind, address):
    """One of runtree's, with its default settings."""
    import runtree

    if kind == "StoreTracer":
        return runtree.StoreTracer(address)
    key = {"api_key": "local"} if kind == "LangSmithTracer" else {}
    return getattr(runtree, kind)(endpoint=address, **key)


@contextmanager
def running():
    with subprocess.Popen([sys.executable, "-m", __name__], stdout=subprocess.PIPE) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.terminate()


def count(address, what="count"):
    with urlopen(f"{address}/{what}") as reply:
        return json.load(reply)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Sink)
    print(server.server_port, flush=True)
    server.serve_forever()
