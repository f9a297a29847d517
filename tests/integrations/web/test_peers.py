"""One trace across runtree and the real SDKs of LangSmith and OpenTelemetry, each as caller and callee."""

import json
import os
import re
import subprocess
import sys
import uuid
from pathlib import Path
from urllib.parse import quote
from urllib.request import urlopen

import pytest
from opentelemetry import baggage, propagate, trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import TracerProvider

import runtree
from runtree import span, tracing
from tests.export.langsmith_mock import MockLangSmith
from tests.export.otlp_mock import MockCollector
from tests.integrations.web.serving import wsgi_server
from tests.support import ROOT, run_python

HERE = Path(__file__).parent
PEERS = {"python": [sys.executable, HERE / "langsmith_peer.py"], "js": ["node", HERE / "js/peer.js"]}


@pytest.fixture(autouse=True)
def _own_spool(tmp_path, monkeypatch):
    monkeypatch.setenv("RUNTREE_SPOOL", str(tmp_path))


@pytest.fixture
def hosted():
    with MockLangSmith() as server:
        runtree.configure(handlers=[runtree.LangSmithTracer(endpoint=server.url, api_key=server.api_key)])
        yield server
    assert server.violations == []


def service(environ, start_response):
    with span("service"), span("lookup"), urlopen(environ["QUERY_STRING"]) as reply:
        start_response("200 OK", [])
        return [reply.read()]


@pytest.mark.parametrize("peer", PEERS)
def test_a_langsmith_sdk_calls_and_is_called(peer, hosted):
    runtree.propagate(["127.0.0.1"], metadata=["tenant"])
    with wsgi_server(runtree.WSGIMiddleware(service, trust=True)) as url:
        env = os.environ | hosted.env | {"LANGSMITH_PROJECT": "their project"}
        result = subprocess.run([*PEERS[peer], url], env=env, capture_output=True, text=True, timeout=100)
    assert result.stdout == "done\n", result.stderr
    assert runtree.flush()
    assert hosted.tree() == [("caller", [("service", [("lookup", ["callee"])])])]
    assert {run["session_name"] for run in hosted.runs.values()} == {"their project"}
    ours, theirs = (hosted.run(name)["extra"]["metadata"] for name in ("service", "callee"))
    assert (ours["tenant"], ours["plan"], hosted.run("service")["tags"]) == ("açme, inc", "gold", ["peer"])
    assert (theirs["tenant"], theirs.get("plan")) == ("açme, inc", None)


def test_headers_cannot_send_runs_elsewhere(hosted):
    with MockLangSmith() as other:
        replicas = [{"api_url": other.url, "api_key": other.api_key, "project_name": "copy"}]
        headers = {
            "langsmith-trace": f"20260102T030405000006Z{uuid.uuid7()}",
            "baggage": f"langsmith-replicas={quote(json.dumps(replicas))},langsmith-address=elsewhere",
        }
        with tracing(parent=headers, trust=True), span("served", inputs={"password": "hunter2"}):
            assert "baggage" not in runtree.headers()
        assert runtree.flush()
    assert other.requests == []
    assert hosted.run("served")["inputs"] == {"password": "[REDACTED]"}
    assert hosted.run("served")["session_name"] != "copy"


def test_under_a_bare_traceparent_langsmith_gets_a_whole_tree_from_two_services(hosted):
    with tracing(parent=f"00-{'1' * 32}-{'2' * 16}-01"), span("first"):
        headers = runtree.headers()
    with tracing(parent=headers), span("second"):
        pass
    assert runtree.flush()
    assert hosted.tree() == [("first", ["second"])]


def test_opentelemetrys_propagator_calls_and_is_called():
    tracer, sent = TracerProvider(shutdown_on_exit=False).get_tracer("peer"), {}
    vendor = {"traceparent": f"00-{'1' * 32}-{'2' * 16}-01", "tracestate": "vendor=1"}
    caller = tracer.start_span("caller", propagate.extract(vendor))
    propagate.inject(sent, trace.set_span_in_context(caller, Context()))
    with MockCollector() as collector:
        exporter = runtree.OTLPTracer(endpoint=collector.url)
        with tracing(handlers=[exporter], parent=sent), span("service", metadata={"tenant": "a, b"}):
            received = propagate.extract(runtree.headers(metadata=["tenant"]))
        assert runtree.flush()
    callee, ours = tracer.start_span("callee", received), collector.span("service")
    assert (ours.trace_id, int(ours.parent_span_id, 16)) == ("1" * 32, caller.context.span_id)
    assert (callee.context.trace_id, callee.parent.span_id) == (
        caller.context.trace_id,
        int(ours.span_id, 16),
    )
    assert (callee.context.trace_flags.sampled, callee.context.trace_state["vendor"]) == (True, "1")
    assert json.loads(baggage.get_baggage("langsmith-metadata", received)) == {"tenant": "a, b"}


def test_opentelemetry_follows_the_sampling_decision(collector):
    runtree.configure(sample_rate=0)
    with span("root"):
        received = propagate.extract(runtree.headers())
    callee = TracerProvider(shutdown_on_exit=False).get_tracer("peer").start_span("callee", received)
    assert (callee.get_span_context().is_valid, callee.is_recording()) == (True, False)


def test_sampled_traces_are_exported_whole_by_both_services(hosted):
    runtree.configure(sample_rate=0.5)
    for _ in range(40):
        with span("front"), span("call"):
            headers = runtree.headers()
        with tracing(parent=headers), span("back"):
            pass
    assert runtree.flush()
    kept = len(hosted.runs) // 3
    assert 0 < kept < 40
    assert (hosted.tree(), len(hosted.runs)) == ([("front", [("call", ["back"])])] * kept, kept * 3)


def test_the_example(hosted):
    result = run_python(ROOT / "examples/two_services/run.py", env=hosted.env)
    assert hosted.tree() == [("answer", [("fetch", [("search", ["rank"])]), "reply"])]
    trace_id = hosted.run("answer")["id"]
    guide = (ROOT / "docs/distributed.md").read_text()
    shown = re.search(r"two_services/run.py\n```\n\n```text\n(.*?)```", guide, re.DOTALL)[1]
    assert (result.stdout, result.stderr) == (re.sub(r"[0-9a-f-]{36}", trace_id, shown), "")
