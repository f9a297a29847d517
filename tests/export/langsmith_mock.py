"""A local server that takes runs as hosted LangSmith does, and refuses what that refuses.

with MockLangSmith() as server:
    runtree.LangSmithTracer(endpoint=server.url, api_key=server.api_key)   # or env=server.env
    server.answer(503, retry_after=1, times=2)   # also hang(), recover(), most_bytes, refuses
    server.wait_for(lambda: server.tree() == [("root", ["child"])])
"""

import gzip
import json
import re
import threading
from compression import zstd
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from time import monotonic
from urllib.parse import parse_qs
from uuid import NAMESPACE_URL, UUID, uuid5

from werkzeug.http import parse_options_header
from werkzeug.sansio import multipart

RUN_TYPES = {"llm", "chain", "tool", "retriever", "embedding", "prompt", "parser"}
OWN_PARTS = {"inputs", "outputs", "events", "extra", "error", "serialized"}
SEGMENT = re.compile(r"(\d{8}T\d{12})Z([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")
DECOMPRESS = {None: bytes, "zstd": zstd.decompress, "gzip": gzip.decompress}
MOST_FIELD_BYTES = 25 << 20


class Refusal(Exception):
    def __init__(self, status, reason):
        self.status, self.reason = status, reason


@dataclass
class Request:
    method: str
    path: str
    headers: dict  # with lower-case names
    wire_bytes: int
    time: float = field(default_factory=monotonic)
    body: bytes = b""  # decompressed
    operations: list = field(default_factory=list)  # ("post", "patch" or "feedback", its fields)
    status: int | None = None


class MockLangSmith:
    """`runs` holds each run by id, with its patch merged in. `violations` lists each broken rule.

    Set `most_bytes` for a 413 above that size of decompressed body, and `refuses` to a function
    of a run for a 422. `info` is what /info answers; None makes that a 404.
    """

    def __init__(self, *, api_key="test-key", multipart=True, zstd=True, port=0):
        self.api_key = api_key
        self.multipart = multipart
        self.most_bytes = None
        self.refuses = lambda run: False
        self.info = {
            "version": "0.16.0",
            "instance_flags": {"zstd_compression_enabled": zstd, "gzip_body_enabled": True},
            "batch_ingest_config": {
                "use_multipart_endpoint": multipart,
                "size_limit": 100,
                "size_limit_bytes": 20 << 20,
                "scale_up_qsize_trigger": 1000,
                "scale_up_nthreads_limit": 16,
                "scale_down_nempty_trigger": 4,
            },
        }
        self.requests, self.runs, self.feedback = [], {}, []
        self.violations = []
        self.repeats = []  # (operation, id) that came again, and got a 409
        self._seen = {}
        self._fault, self._faults_left = None, 0
        self._changed = threading.Condition()
        self._answering = threading.Event()
        self._answering.set()
        self._server = ThreadingHTTPServer(("127.0.0.1", port), _Handler)
        self._server.mock = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {"LANGSMITH_TRACING": "true", "LANGSMITH_ENDPOINT": self.url, "LANGSMITH_API_KEY": api_key}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.recover()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, status, *, retry_after=None, times=float("inf")):
        """Give this status to the next writes, and store nothing of them."""
        with self._changed:
            self._fault, self._faults_left = (status, retry_after), times

    def hang(self):
        """Accept requests and never answer or store them, until `recover`."""
        self._answering.clear()

    def recover(self):
        self._faults_left = 0
        self._answering.set()

    def wait_for(self, condition, timeout=20):
        with self._changed:
            assert self._changed.wait_for(condition, timeout), f"timed out with {self.tree()}"

    @property
    def writes(self):
        return [request for request in self.requests if request.method != "GET"]

    def names(self):
        return sorted(run["name"] for run in list(self.runs.values()))

    def run(self, name):
        [found] = [run for run in list(self.runs.values()) if run.get("name") == name]
        return found

    def tree(self, parent_id=None):
        """The roots as names: "leaf", or ("parent", [children]). A run whose parent is missing is absent."""
        runs = sorted(self.runs.values(), key=lambda run: run["dotted_order"])
        return [
            (run.get("name"), children) if (children := self.tree(run["id"])) else run.get("name")
            for run in runs
            if run.get("parent_run_id") == parent_id
        ]

    def _serve(self, request, body):
        """The status, JSON and Retry-After of the reply, or None for no reply."""
        with self._changed:
            is_hanging = not self._answering.is_set()
            self.requests.append(request)
            self._changed.notify_all()
        if is_hanging:
            self._answering.wait()
            return None
        with self._changed:
            self._changed.notify_all()
            if request.method != "GET" and self._faults_left:
                self._faults_left -= 1
                request.status, retry_after = self._fault
                return request.status, {"detail": "injected"}, retry_after
            try:
                request.status, reply = self._route(request, body)
            except Refusal as refusal:
                request.status, reply = refusal.status, {"detail": refusal.reason}
            except (ValueError, KeyError, TypeError, zstd.ZstdError) as error:
                self.violations.append(repr(error))
                request.status, reply = 400, {"detail": repr(error)}
            return request.status, reply, None

    def _route(self, request, body):
        route = request.method, request.path.partition("?")[0].removeprefix("/api/v1")
        if route == ("GET", "/info") and self.info is not None:
            return 200, self.info
        if request.headers.get("x-api-key") != self.api_key:
            raise Refusal(401, "Invalid token")
        request.body = body = DECOMPRESS[request.headers.get("content-encoding")](body)
        if self.most_bytes is not None and len(body) > self.most_bytes:
            raise Refusal(413, "Request too large")
        match route:
            case "POST", "/runs/multipart" if self.multipart:
                request.operations = read_multipart(request.headers["content-type"], body)
            case "POST", "/runs/batch":
                _require("content-encoding" not in request.headers, "a JSON batch is compressed")
                batch = json.loads(body)
                request.operations = [
                    (kind, run) for kind in ("post", "patch") for run in batch.get(kind, ())
                ]
            case "POST", "/runs":
                request.operations = [("post", json.loads(body))]
            case "PATCH", path if path.startswith("/runs/"):
                request.operations = [("patch", json.loads(body) | {"id": path.removeprefix("/runs/")})]
            case "POST", "/feedback":
                request.operations = [("feedback", json.loads(body))]
            case "GET", "/sessions":
                [name] = parse_qs(request.path.partition("?")[2])["name"]
                exists = any(run.get("session_name") == name for run in self.runs.values())
                return 200, [{"id": project_id(name), "name": name}] * exists
            case _:
                raise Refusal(404, "Not found")
        return self._store(request.operations), {}

    def _store(self, operations):
        for kind, fields in operations:
            if kind == "feedback":
                check_feedback(fields)
                if fields["run_id"] not in self.runs:
                    raise Refusal(404, "Run not found")
                continue
            check_run(kind, fields)
            known = self.runs.get(fields["id"], fields)
            _require(known["dotted_order"] == fields["dotted_order"], "a run's dotted_order changed")
            if self.refuses(fields):
                raise Refusal(422, "Unprocessable run")
        status = 202
        for kind, fields in operations:
            key = kind, fields["id"]
            if key in self._seen:
                self.repeats.append(key)
                status = 409
                continue
            self._seen[key] = {name: value for name, value in fields.items() if value is not None}
            if kind == "feedback":
                self.feedback.append(fields)
            else:
                self.runs[key[1]] = self._seen.get(("post", key[1]), {}) | self._seen.get(
                    ("patch", key[1]), {}
                )
        return status


def project_id(name):
    return str(uuid5(NAMESPACE_URL, name))


def check_run(kind, run):
    """Raise where the hosted service would answer 400."""
    segments = [SEGMENT.fullmatch(segment) for segment in run["dotted_order"].split(".")]
    _require(all(segments), f"malformed dotted_order {run['dotted_order']}")
    times, ids = zip(*(segment.groups() for segment in segments), strict=True)
    _require(ids[0] == run["trace_id"], "dotted_order does not start with trace_id")
    _require(ids[-1] == run["id"], "dotted_order does not end with id")
    _require(run.get("parent_run_id") == (None, *ids)[-2], "dotted_order disagrees with parent_run_id")
    _require(list(times) == sorted(times), "a child starts before its parent")
    _require(len(set(ids)) == len(ids), "a run is its own ancestor")
    if kind == "post":
        _require(run["name"] and run["run_type"] in RUN_TYPES, f"bad name or run_type {run['run_type']}")
        datetime.fromisoformat(run["start_time"])
    for name, expected in {
        "inputs": dict,
        "outputs": dict,
        "extra": dict,
        "events": list,
        "error": str,
    }.items():
        _require(isinstance(run.get(name), expected | None), f"{name} is no {expected.__name__}")
    if run.get("reference_example_id") is not None:
        UUID(run["reference_example_id"])


def check_feedback(feedback):
    UUID(feedback["id"]), UUID(feedback["run_id"])
    _require(isinstance(feedback["key"], str) and feedback["key"], "feedback has no key")
    score = feedback.get("score")
    _require(score is None or round(score, 4) == score, "a score has more than four decimals")


def read_multipart(content_type, body):
    operations = {}
    for name, headers, data in _parts(parse_options_header(content_type)[1]["boundary"], body):
        length = headers.get("content-length") or parse_options_header(headers["content-type"])[1]["length"]
        _require(int(length) == len(data), f"the part {name} has the wrong length")
        if len(data) > MOST_FIELD_BYTES:
            raise Refusal(422, f"{name} is too large")
        kind, run_id, *field_name = name.split(".")
        if kind == "attachment":
            continue
        _require(kind in ("post", "patch", "feedback"), f"unknown part {name}")
        if field_name:
            _require(field_name[0] in OWN_PARTS, f"unknown part {name}")
            operations[kind, run_id][field_name[0]] = json.loads(data)
        else:
            _require((kind, run_id) not in operations, f"the part {name} came twice")
            operations[kind, run_id] = fields = json.loads(data)
            _require(fields["id"] == run_id, f"the part {name} holds another id")
    return [(kind, fields) for (kind, _), fields in operations.items()]


def _parts(boundary, body):
    decoder = multipart.MultipartDecoder(boundary.encode())
    decoder.receive_data(body)
    decoder.receive_data(None)
    while not isinstance(event := decoder.next_event(), multipart.Epilogue):
        if isinstance(event, multipart.Field | multipart.File):
            part, data = event, b""
        elif isinstance(event, multipart.Data):
            data += event.data
            if not event.more_data:
                yield part.name, part.headers, data


def _require(holds, otherwise):
    if not holds:
        raise ValueError(otherwise)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        body = self._read_body()
        headers = {name.lower(): value for name, value in self.headers.items()}
        if len(body) < int(headers.get("content-length", 0)):  # the client died half way
            self.close_connection = True
            return
        reply = self.server.mock._serve(Request(self.command, self.path, headers, len(body)), body)
        if reply is None:
            self.close_connection = True
            return
        status, data, retry_after = reply
        encoded = json.dumps(data).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(encoded)))
        if retry_after is not None:
            self.send_header("Retry-After", str(retry_after))
        self.end_headers()
        self.wfile.write(encoded)

    do_POST = do_PATCH = do_GET

    def _read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        return body

    def log_message(self, *arguments):
        pass
