"""The two servers that are compared, each with the quickest request that it has for each question."""

import json
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta

import psutil
import urllib3

from benchmarks import phoenix


class Backend:
    def __init__(self, folder):
        self.folder = folder
        self.http = urllib3.PoolManager(retries=False, timeout=600, maxsize=8)

    @contextmanager
    def running(self):
        """Sets `start_seconds` and `idle_bytes`."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url, began = f"http://127.0.0.1:{port}", time.perf_counter()
        with self.start(port) as process:
            try:
                until(lambda: process.poll() is not None or self.is_up())
                assert process.poll() is None, "the server did not start"
                self.pid = process.pid
                self.start_seconds = time.perf_counter() - began
                time.sleep(2)
                self.idle_bytes = psutil.Process(process.pid).memory_info().rss
                yield self
            finally:
                process.terminate()

    def is_up(self):
        with suppress(urllib3.exceptions.HTTPError):
            return self.http.request("GET", f"{self.url}/healthz").status == 200

    def get(self, path, **fields):
        reply = self.http.request("GET", self.url + path, fields=fields)
        assert reply.status == 200, reply.data
        return json.loads(reply.data)

    def send(self, path, headers, body):
        while (reply := self.http.request("POST", self.url + path, body, headers=headers)).status in (
            429,
            503,
        ):
            time.sleep(0.2)
        assert reply.status < 300, reply.data

    def disk_bytes(self):
        """Of a stopped server, with its write-ahead log folded in."""
        for path in self.folder.glob("*.db"):
            with closing(sqlite3.connect(path)) as connection:
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return sum(path.stat().st_size for path in self.folder.glob("*.db*"))


class Runtree(Backend):
    def __init__(self, folder, db=None):
        super().__init__(folder)
        self.db = db or f"{folder}/traces.db"

    def start(self, port):
        command = [sys.executable, "-m", "runtree", "serve", f"--db={self.db}", f"--port={port}"]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL)

    def has(self, trace):
        return [
            each["run_count"] for each in self.get("/api/traces", trace_id=trace[0].trace_id)["traces"]
        ] == [len(trace)]

    def lists(self, project):
        return [lambda: self.get("/api/traces", project=project, limit=50)["traces"]]

    def searches(self, project, word):
        return [lambda: self.get("/api/traces", project=project, q=word)["traces"]]

    def opens(self, project, trace_id):
        return [lambda: self.get(f"/api/traces/{trace_id}")["runs"]]

    def statistics(self, project):
        return [lambda: self.get("/api/stats", project=project)["groups"]]

    def sessions(self, project):
        return [lambda: self.get("/api/threads", project=project, limit=50)["threads"]]

    def bodies(self, run):
        return [lambda: self.get(f"/api/traces/{run.trace_id}/bodies", span_id=run.span_id)["runs"]]

    def page_of(self, project, trace_id=None):
        return f"{self.url}/traces/{trace_id}" if trace_id else f"{self.url}/?project={project}"


class Phoenix(Backend):
    FIELDS = "name spanId parentId spanKind statusCode startTime latencyMs tokenCountTotal"

    def start(self, port):
        return phoenix.start(self.folder, port, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def ask(self, query):
        reply = self.http.request("POST", f"{self.url}/graphql", json={"query": query}).json()
        assert "errors" not in reply, reply
        return next(iter(reply["data"].values()))

    def project_id(self, project):
        return self.get(f"/v1/projects/{project}")["data"]["id"]

    def has(self, trace):
        found = self.ask(f'{{ getTraceByOtelId(traceId: "{_hex(trace[0].trace_id)}") {{ numSpans }} }}')
        return bool(found) and found["numSpans"] == len(trace)

    def lists(self, project):
        roots = self._spans(project, 'filterCondition: "parent_id is None"')
        return [lambda: self.get(f"/v1/projects/{project}/traces", limit=50)["data"], roots]

    def searches(self, project, word):
        return [
            self._spans(project, f"filterCondition: \"'{word}' in input.value or '{word}' in output.value\"")
        ]

    def opens(self, project, trace_id):
        def by_rest():
            spans, cursor = [], {}
            while cursor is not None:
                page = self.get(
                    f"/v1/projects/{project}/spans", trace_id=_hex(trace_id), limit=1000, **cursor
                )
                spans += page["data"]
                cursor = page["next_cursor"] and {"cursor": page["next_cursor"]}
            return spans

        def by_graphql():
            edges, more = [], {"hasNextPage": True, "endCursor": None}
            while more["hasNextPage"]:
                page = f"edges {{ node {{ {self.FIELDS} }} }} pageInfo {{ hasNextPage endCursor }}"
                spans = f"spans(first: 1000, after: {json.dumps(more['endCursor'])}) {{ {page} }}"
                found = self.ask(f'{{ getTraceByOtelId(traceId: "{_hex(trace_id)}") {{ {spans} }} }}')[
                    "spans"
                ]
                edges, more = edges + found["edges"], found["pageInfo"]
            return edges

        return [by_rest, by_graphql]

    def statistics(self, project):
        """It caches them until the next span. A new time range, as "the last week" always is, is a miss."""
        project_id = self.project_id(project)

        def ask():
            within = f'timeRange: {{start: "{(datetime.now(UTC) - timedelta(30)).isoformat()}"}}'
            fields = (
                f"traceCount({within}) costSummary({within}) {{ total {{ cost tokens }} }} "
                f"p50: latencyMsQuantile(probability: 0.5, {within}) "
                f"p95: latencyMsQuantile(probability: 0.95, {within})"
            )
            return [self.ask(_of_project(project_id, fields))]

        return [ask]

    def sessions(self, project):
        fields = "sessionId startTime endTime numTraces numTracesWithError"
        fields += " firstInput { value } tokenUsage { total }"
        query = _of_project(
            self.project_id(project), f"sessions(first: 50) {{ edges {{ node {{ {fields} }} }} }}"
        )
        return [lambda: self.ask(query)["sessions"]["edges"]]

    def bodies(self, run):
        query = f'{{ getSpanByOtelId(spanId: "{run.span_id}") {{ {self.FIELDS} attributes }} }}'
        return [lambda: [self.ask(query)["attributes"]]]

    def page_of(self, project, trace_id=None):
        return f"{self.url}/projects/{self.project_id(project)}/traces/{_hex(trace_id or '')}".rstrip("/")

    def _spans(self, project, condition):
        order = "sort: {col: startTime, dir: desc}"
        spans = f"spans(first: 50, {order}, {condition}) {{ edges {{ node {{ {self.FIELDS} }} }} }}"
        query = _of_project(self.project_id(project), spans)
        return lambda: self.ask(query)["spans"]["edges"]


def until(condition, pause=0.01):
    deadline = time.monotonic() + 1800
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)


def _of_project(project_id, fields):
    return f'{{ node(id: "{project_id}") {{ ... on Project {{ {fields} }} }} }}'


def _hex(trace_id):
    return trace_id.replace("-", "")
