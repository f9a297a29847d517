"""A real third-party backend, Arize Phoenix, shows the tree and the tokens."""

import json
import socket
import time

import psutil
import pytest
import urllib3

import runtree
from benchmarks.phoenix import start

pytestmark = pytest.mark.slow

TRACE = """
query ($id: String!) { getTraceByOtelId(traceId: $id) {
  project { name }
  spans(first: 10) { edges { node {
    name spanId parentId spanKind statusCode statusMessage
    tokenCountPrompt tokenCountCompletion cumulativeTokenCountTotal
    input { value } output { value } attributes
  } } }
} }
"""


def eventually(read, seconds):
    deadline = time.monotonic() + seconds
    while not (result := read()):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return result


@pytest.fixture(scope="module")
def phoenix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phoenix")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"

    def is_up():
        assert server.poll() is None
        try:
            return urllib3.request("GET", f"{url}/healthz", retries=False).status == 200
        except urllib3.exceptions.HTTPError:
            return False

    with start(folder, port) as server:
        try:
            eventually(is_up, 300)
            sockets = psutil.Process(server.pid).net_connections()
            assert [found.laddr for found in sockets if found.status == "LISTEN"] == [("127.0.0.1", port)]
            yield url
        finally:
            server.kill()


@runtree.trace(run_type="chat_model")
def model(messages, *, tokens):
    runtree.current_run().set_usage(
        input_tokens=tokens, output_tokens=5, input_token_details={"cache_read": 80}, model="gpt-4o-mini"
    )
    return {"content": "晴", "tool_calls": [{"id": "c1", "name": "weather", "arguments": {"city": "北京"}}]}


@runtree.trace(run_type="tool")
def weather(city):
    raise LookupError(f"no station in {city}")


@runtree.trace
def agent(question, api_key):
    model([{"role": "user", "content": question}], tokens=100)
    with runtree.span("step") as step:
        with pytest.raises(LookupError):
            weather("北京")
        model([{"role": "tool", "content": "no station", "tool_call_id": "c1"}], tokens=200)
        step.set_usage(input_tokens=200, output_tokens=5)  # repeats its model's, which must count once
    return runtree.current_run().trace_id


def test_phoenix_shows_the_tree_and_the_tokens(phoenix, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
    with runtree.tracing(handlers=[runtree.OTLPTracer(endpoint=phoenix)], project="weather", thread_id="t1"):
        trace_id = agent("天气?", api_key="hunter2")
    assert runtree.flush(60)

    def whole_trace():
        asked = {"query": TRACE, "variables": {"id": trace_id.replace("-", "")}}
        trace = urllib3.request("POST", f"{phoenix}/graphql", json=asked).json()["data"]["getTraceByOtelId"]
        return trace if trace and len(trace["spans"]["edges"]) == 5 else None

    trace = eventually(whole_trace, 60)
    spans = [edge["node"] for edge in trace["spans"]["edges"]]
    names = {span["spanId"]: span["name"] for span in spans}
    placed = {(names.get(span["parentId"]), span["name"]): span for span in spans}
    assert trace["project"]["name"] == "weather"
    assert {
        place: (span["spanKind"], span["tokenCountPrompt"] or 0, span["cumulativeTokenCountTotal"])
        for place, span in placed.items()
    } == {
        (None, "agent"): ("chain", 0, 310),
        ("agent", "model"): ("llm", 100, 105),
        ("agent", "step"): ("chain", 0, 205),
        ("step", "weather"): ("tool", 0, 0),
        ("step", "model"): ("llm", 200, 205),
    }
    root, tool = placed[None, "agent"], placed["step", "weather"]
    assert root["input"]["value"] == '{"question":"天气?","api_key":"[REDACTED]"}'
    assert (tool["statusCode"], tool["statusMessage"]) == ("ERROR", "LookupError: no station in 北京")

    shown = json.loads(placed["agent", "model"]["attributes"])
    assert (shown["session"]["id"], shown["llm"]["model_name"]) == ("t1", "gpt-4o-mini")
    assert shown["llm"]["token_count"]["prompt_details"] == {"cache_read": 80}
    assert shown["llm"]["input_messages"] == [{"message": {"role": "user", "content": "天气?"}}]
    reply = shown["llm"]["output_messages"][0]["message"]
    assert (reply["content"], reply["tool_calls"][0]["tool_call"]["function"]["name"]) == ("晴", "weather")
