"""Real SDKs and instrumentors send to a real server, and LangSmith's client reads it back."""

from pathlib import Path

import langsmith
import pytest

import runtree
from tests.mock_apis import Answer, MockApis
from tests.support import run_python, write_program

PROGRAMS = Path(__file__).parent / "programs"
CALL = {"id": "c1", "name": "weather", "arguments": {"city": "Paris"}}
ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Weather?"}]
ANSWERED = [
    *ASKED,
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "content": "sunny", "tool_call_id": "c1"},
]
FIRST_USAGE = {
    "input_tokens": 10,
    "output_tokens": 5,
    "total_tokens": 15,
    "input_token_details": {"cache_read": 4},
    "cost": pytest.approx((6 * 0.15 + 4 * 0.075 + 5 * 0.6) / 1e6),
}


def run(server, project, program, *arguments, extra=(), **env):
    first = Answer((), tool_calls=[tuple(CALL.values())], cached_tokens=4, extra=dict(extra))
    answers = first, Answer(reasoning=["Hm."])
    with MockApis(*answers) as api:
        env = {
            "OPENAI_BASE_URL": f"{api.url}/v1",
            "OPENAI_API_KEY": "none",
            "TRACELOOP_TELEMETRY": "false",
            "PYDANTIC_AI_NO_BANNER": "1",
        } | (
            env
            or {
                "OTEL_EXPORTER_OTLP_ENDPOINT": server.url,
                "OTEL_EXPORTER_OTLP_HEADERS": f"authorization=Bearer%20{server.token}",
                "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
                "OTEL_SERVICE_NAME": project,
            }
        )
        run_python(PROGRAMS / program, *arguments, env=env)
    return stored(server, project)


def stored(server, project):
    """The project's one trace, and its whole runs in the tree's order."""
    (trace,) = server.get("/api/traces", project=project)["traces"]
    path = f"/api/traces/{trace['trace_id']}"
    order = [row["span_id"] for row in server.get(path)["runs"]]
    bodies = {body["span_id"]: body for body in server.get(f"{path}/bodies", span_id=order)["runs"]}
    return trace, [bodies[span_id] for span_id in order]


def outline(runs):
    """Each run's type, and the place of its parent."""
    places = {run["span_id"]: place for place, run in enumerate(runs)}
    return [(run["run_type"], places.get(run.get("parent_span_id"))) for run in runs]


def said(message):
    return {key: message[key] for key in ("role", "content", "tool_calls", "tool_call_id") if key in message}


def assert_langsmith_reads(server, project, runs, total_tokens):
    client = langsmith.Client(api_url=server.url, api_key=server.token, auto_batch_tracing=False)
    read = sorted(client.list_runs(project_name=project), key=lambda run: run.dotted_order)
    places = {run.id: place for place, run in enumerate(read)}
    assert [(run.name, places.get(run.parent_run_id)) for run in read] == [
        (run["name"], parent) for run, (_, parent) in zip(runs, outline(runs), strict=True)
    ]
    assert client.read_run(read[0].id).total_tokens == total_tokens
    first_call = next(run for run in read if run.run_type == "llm")
    assert client.read_run(first_call.id).inputs["messages"] == ASKED


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("package", ["openinference", "opentelemetry"])
def test_an_openai_instrumentor(otlp_server, package):
    trace, runs = run(otlp_server, package, "openai_calls.py", f"{package}.instrumentation.openai")
    assert outline(runs) == [("chain", None), *[("chat_model", 0)] * 3, ("llm", 0), ("embedding", 0)]
    _, first, streamed, response, completion, embedding = runs
    tool = {"name": "weather", "description": "Now.", "parameters": {"type": "object"}}
    assert first["inputs"] == {"messages": ASKED, "tools": [tool]}
    assert first["outputs"] == ANSWERED[2] | {"id": "reply-1", "finish_reason": "tool_calls"}
    assert (first["model"], first["usage"]) == ("gpt-4o-mini", FIRST_USAGE)
    assert first["metadata"]["parameters"] == {"temperature": 0.2}
    assert streamed["inputs"] == {"messages": ANSWERED}
    assert streamed["outputs"]["parts"] == [{"type": "reasoning", "content": "Hm."}]
    assert streamed["start_us"] < streamed["first_token_us"] <= streamed["end_us"]
    assert response["inputs"] == {"messages": ASKED}
    assert streamed["outputs"]["content"] == response["outputs"]["content"] == "Hello there"
    assert (completion["inputs"], completion["outputs"]) == (
        {"prompt": "Weather?"},
        {"output": "Hello there"},
    )
    assert embedding["inputs"] == {"input": ["a", "b"]}
    assert (trace["thread_id"], trace["user_id"], trace["total_tokens"]) == ("t1", "u1", 70)
    assert_langsmith_reads(otlp_server, package, runs, 70)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_pydantic_ai(otlp_server):
    trace, runs = run(otlp_server, "pydantic", "pydantic_agent.py")
    calls = [("chat_model", 0), ("chat_model", 1)], [("chat_model", 0), ("chat_model", 4)]
    assert outline(runs) == [("chain", None), *calls[0], ("tool", 0), *calls[1]]
    agent, first, _, tool, second, _ = runs
    assert (agent["inputs"], agent["outputs"]) == ({"messages": ASKED}, {"output": "Hello there"})
    assert (first["inputs"]["messages"], said(first["outputs"]), first["usage"]) == (
        ASKED,
        ANSWERED[2],
        FIRST_USAGE,
    )
    assert (tool["name"], tool["inputs"], tool["outputs"]) == (
        "weather",
        {"city": "Paris"},
        {"output": "sunny"},
    )
    assert list(map(said, second["inputs"]["messages"])) == ANSWERED
    assert second["outputs"]["parts"] == [{"type": "reasoning", "content": "Hm."}]
    assert trace["total_tokens"] == 30
    (group,) = otlp_server.get("/api/stats", by="model", project="pydantic")["groups"]
    assert (group["input_tokens"], group["output_tokens"]) == (20, 10)
    assert_langsmith_reads(otlp_server, "pydantic", runs, 30)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_langsmiths_otel_mode(otlp_server):
    trace, runs = run(
        otlp_server,
        "smith",
        "langsmith_otel.py",
        LANGSMITH_TRACING="true",
        LANGSMITH_TRACING_MODE="otel",
        LANGSMITH_ENDPOINT=otlp_server.url,
        LANGSMITH_API_KEY=otlp_server.token,
        LANGSMITH_PROJECT="smith",
    )
    assert outline(runs) == [
        ("chain", None),
        ("retriever", 0),
        ("chat_model", 0),
        ("tool", 0),
        ("chat_model", 0),
    ]
    root, found, wrapped, tool, chained = runs
    assert (root["inputs"], root["outputs"], root["tags"]) == (
        {"question": "Weather?"},
        {"output": "Hello there"},
        ["a", "b"],
    )
    assert found["outputs"] == {"documents": [{"page_content": "Paris", "metadata": {}}]}
    assert wrapped["inputs"]["messages"] == chained["inputs"]["messages"] == ASKED
    assert (said(wrapped["outputs"]), wrapped["usage"]) == (ANSWERED[2], FIRST_USAGE)
    assert (tool["status"], tool["error"]["type"], tool["error"]["message"]) == (
        "error",
        "ValueError",
        "no such city",
    )
    assert chained["outputs"]["content"] == "Hello there"
    assert (trace["thread_id"], trace["total_tokens"]) == ("t1", 30)
    assert_langsmith_reads(otlp_server, "smith", runs, 30)


def test_runtrees_own_tracer(otlp_server):
    collector = runtree.RunCollector()
    tracer = runtree.OTLPTracer(otlp_server.url, headers={"x-api-key": otlp_server.token})
    with (
        runtree.tracing(handlers=[tracer, collector], project="own", tags=["v2"], thread_id="t1"),
        runtree.span("ask", inputs={"n": 1}) as root,
    ):
        with runtree.span("model", run_type="chat_model", inputs={"messages": ANSWERED}) as model:
            runtree.emit("Sunny.")
            model.set_usage(input_tokens=10, output_tokens=5, model="gpt-4o-mini")
        with pytest.raises(KeyError), runtree.span("weather", run_type="tool", inputs={"city": "Paris"}):
            raise KeyError("Paris")
        root.set_outputs("done")
    assert runtree.flush()
    keys = ("id", "trace_id", "parent_run_id", "name", "run_type", "status", "inputs", "outputs", "error")
    keys += ("tags", "metadata", "usage", "model", "project")
    _, runs = stored(otlp_server, "own")
    assert [{key: run.get(key) for key in keys} for run in runs] == [
        {key: run.to_dict()[key] for key in keys} for _, run in collector.traced_runs[0].walk()
    ]


@pytest.mark.parametrize(("way", "also_otlp"), [("url", "true"), ("localhost", "false"), ("file", "false")])
def test_a_program_that_also_stores_its_runs_there_gives_one_tree(otlp_server, tmp_path, way, also_otlp):
    source = """
        import openai, runtree
        from openinference.instrumentation.openai import OpenAIInstrumentor
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import SimpleSpanProcessor

        provider = TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
        OpenAIInstrumentor().instrument(tracer_provider=provider)
        with runtree.span("answer"), provider.get_tracer("app").start_as_current_span("plan"):
            with runtree.span("ask"):
                openai.OpenAI().chat.completions.create(model="gpt-4o-mini", messages=[])
        runtree.flush(60)
    """
    url, token, project = otlp_server.url, otlp_server.token, f"both-{way}"
    env = {"RUNTREE_DB": otlp_server.store_named(way), "RUNTREE_TOKEN": token}
    env |= {"RUNTREE_PROJECT": project, "RUNTREE_OTLP": also_otlp}
    env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_EXPORTER_OTLP_HEADERS": f"x-api-key={token}"}
    with MockApis(Answer()) as models:
        env |= {"OPENAI_BASE_URL": f"{models.url}/v1", "OPENAI_API_KEY": "no"}
        run_python("-m", "runtree", "run", "--quiet", write_program(tmp_path, source), env=env)
    [trace] = otlp_server.get("/api/traces", project=project)["traces"]
    rows = otlp_server.get(f"/api/traces/{trace['trace_id']}")["runs"]
    names = ["answer", "plan", "ask", "ChatCompletion", "openai.chat.completions"]
    assert [(row.get("depth", 0), row["name"]) for row in rows] == list(enumerate(names))
    assert trace["total_tokens"] == 15


def test_anthropics_own_spans(otlp_server):
    cached = {"cache_creation_input_tokens": 1000, "cache_creation": {"ephemeral_1h_input_tokens": 1000}}
    usage = {"input_tokens": 10, "output_tokens": 5} | cached
    _, (call,) = run(otlp_server, "anthropic", "anthropic_calls.py", extra={"usage": usage})
    assert (call["run_type"], call["inputs"], said(call["outputs"])) == (
        "chat_model",
        {"messages": ASKED},
        ANSWERED[2],
    )
    assert call["usage"]["cost"] == pytest.approx((10 * 1 + 1000 * 2 + 5 * 5) / 1e6)
