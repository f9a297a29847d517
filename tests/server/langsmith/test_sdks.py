"""Real programs that are pointed at a real server by variables alone."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import runtree
from runtree.store.remote import RemoteStore
from tests.mock_apis import Answer, MockApis
from tests.server.langsmith.sending import outline, stored, traces_of
from tests.support import ROOT, run_python, write_program

PROGRAMS = Path(__file__).parent / "programs"
QUESTION = {"role": "user", "content": "Weather in Oslo?"}
SYSTEM = {"role": "system", "content": "Be brief."}
CALL = {"id": "c1", "name": "weather", "arguments": {"city": "Oslo"}}
CALLING = Answer([], tool_calls=[("c1", "weather", {"city": "Oslo"})], cached_tokens=4)


def variables(server, project, path=""):
    return {
        "LANGSMITH_TRACING": "true",
        "LANGSMITH_ENDPOINT": server.url + path,
        "LANGSMITH_API_KEY": server.token,
        "LANGSMITH_PROJECT": project,
    }


def run_with_models(program, answers, env):
    with MockApis(*answers) as models:
        env |= {"OPENAI_BASE_URL": f"{models.url}/v1", "ANTHROPIC_BASE_URL": models.url}
        result = run_python(PROGRAMS / program, env=env | {"OPENAI_API_KEY": "no", "ANTHROPIC_API_KEY": "no"})
    assert result.stderr == ""


def only(fields, *names):
    return {name: fields[name] for name in names if name in fields}


def said(message):
    return only(message, "role", "content", "tool_calls", "tool_call_id")


def test_an_unchanged_langgraph_app(server, client, project):
    run_with_models("graph.py", [CALLING, Answer()], variables(server, project))
    traces = traces_of(server, project)
    assert {name: trace["status"] for name, trace in traces.items()} == {
        "forecaster": "ok",
        "answer": "ok",
        "OpenAI": "ok",
        "review": "interrupted",
        "wait": "cancelled",
    }
    assert [trace["error_count"] for trace in traces.values()] == [0] * 5

    agent = traces["forecaster"]
    assert only(agent, "thread_id", "user_id", "input_tokens", "output_tokens") == {
        "thread_id": "chat-1",
        "user_id": "ada",
        "input_tokens": 20,
        "output_tokens": 10,
    }
    assert agent["cost"] == pytest.approx((16 * 2.5 + 4 * 1.25 + 10 * 10) / 1e6)
    root, _, first, _, tool, _, second = runs = stored(server, agent["trace_id"])
    assert outline(runs) == [
        "forecaster",
        "  model",
        "    ChatOpenAI",
        "  tools",
        "    weather",
        "  model",
        "    ChatOpenAI",
    ]
    history = [
        QUESTION,
        {"role": "assistant", "content": "", "tool_calls": [CALL]},
        {"role": "tool", "content": "Sunny in Oslo", "tool_call_id": "c1"},
        {"role": "assistant", "content": "Hello there"},
    ]
    assert list(map(said, root["outputs"]["messages"])) == history
    assert list(map(said, second["inputs"]["messages"])) == [SYSTEM, *history[:3]]
    assert [said(run["outputs"]) for run in (first, tool, second)] == history[1:]
    assert [tool["name"] for tool in first["inputs"]["tools"]] == ["weather"]
    assert (first["run_type"], first["model"]) == ("chat_model", "gpt-4o")
    assert second["start_us"] < second["first_token_us"] <= second["end_us"]

    retriever = stored(server, traces["answer"]["trace_id"])[2]
    assert retriever["outputs"] == {
        "documents": [{"page_content": "All about owls", "metadata": {"page": 3}}]
    }
    [text_model] = stored(server, traces["OpenAI"]["trace_id"])
    assert only(text_model, "run_type", "inputs", "outputs") == {
        "run_type": "llm",
        "inputs": {"prompt": "Say hello"},
        "outputs": {"output": "Hello there"},
    }
    assert text_model["usage"]["total_tokens"] == 15
    _, node = stored(server, traces["review"]["trace_id"])
    assert (node["status"], node["events"][0]["data"]["value"]) == ("interrupted", "May I?")

    read = client.read_run(agent["trace_id"], load_child_runs=True)
    assert [[run.name for run in node.child_runs] for node in read.child_runs] == [
        ["ChatOpenAI"],
        ["weather"],
        ["ChatOpenAI"],
    ]
    assert (read.total_tokens, read.tags, read.metadata["user_id"]) == (30, ["beta"], "ada")


def test_the_python_sdk_and_its_wrappers(server, project):
    answers = [CALLING, Answer(), Answer(), Answer(), CALLING, Answer()]
    run_with_models("traceable.py", answers, variables(server, project, "/api/v1"))
    trace = traces_of(server, project)["ask"]
    assert only(trace, "thread_id", "user_id", "total_tokens", "error_count", "unpriced_calls") == {
        "thread_id": "chat-2",
        "user_id": "bo",
        "total_tokens": 8 * 15,
        "error_count": 1,
        "unpriced_calls": 0,
    }
    root, tool, *models = stored(server, trace["trace_id"])
    assert (root["inputs"], root["outputs"]) == ({"city": "Oslo"}, {"output": "Sunny in Oslo"})
    assert tool["inputs"] == {"user": "bo", "api_key": "[REDACTED]"}
    assert only(tool["error"], "type", "message") == {
        "type": "PermissionError",
        "message": "bo may not use [REDACTED]",
    }
    assert "sk-proj" not in json.dumps(tool)

    assert {run["run_type"] for run in models} == {"chat_model"}
    assert [run["inputs"]["messages"] for run in models] == [
        *[[QUESTION]] * 4,
        *[[SYSTEM, QUESTION]] * 3,
        [QUESTION],
    ]
    calling = {"role": "assistant", "content": "", "tool_calls": [CALL]}
    hello = {"role": "assistant", "content": "Hello there"}
    assert [said(run["outputs"]) for run in models] == [calling, hello, hello, hello] * 2
    assert models[0]["inputs"]["tools"] == models[4]["inputs"]["tools"]
    assert models[4]["usage"]["input_token_details"] == {"cache_read": 4}
    assert [index for index, run in enumerate(models) if "first_token_us" in run] == [1, 3, 5, 6]


def test_the_js_sdk(server, project):
    result = subprocess.run(
        ["node", "--no-deprecation", ROOT / "tests/integrations/web/js/ingest.js"],
        env=os.environ | variables(server, project),
        capture_output=True,
        text=True,
        timeout=100,
    )
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == {
        "children": ["weather", "model"],
        "tokens": [15, 15],
        "failed": ["weather"],
        "feedback": [["helpful", 1]],
    }
    trace = traces_of(server, project)["agent"]
    assert (trace["thread_id"], trace["feedback"]) == ("chat-3", {"helpful": 1})
    _, tool, model = runs = stored(server, trace["trace_id"])
    assert tool["inputs"] == {"half": "\N{REPLACEMENT CHARACTER}", "apiKey": "[REDACTED]"}
    assert only(tool["error"], "type", "message") == {"type": "TypeError", "message": "no such city"}
    assert (model["inputs"], said(model["outputs"])) == (
        {"messages": [QUESTION]},
        {"role": "assistant", "content": "Hello there"},
    )
    assert model["usage"]["cost"] == pytest.approx(75e-6)
    assert model["time_to_first_token_ms"] >= 0
    assert all(run["duration_ms"] >= 0 for run in runs)


def test_what_runtrees_own_tracer_sends_comes_out_as_it_was_recorded(server, project):
    collector = runtree.RunCollector()
    tracer = runtree.LangSmithTracer(project_name=project, endpoint=server.url, api_key=server.token)
    reply = {"role": "assistant", "content": "Hi", "parts": [{"type": "reasoning", "content": "Hm"}]}

    @runtree.trace(run_type="chat_model", metadata={"ls_model_name": "gpt-4o"})
    def chat(messages):
        yield reply | {"tool_calls": [CALL], "usage": {"input_tokens": 10, "output_tokens": 5}}

    @runtree.trace(run_type="tool")
    def weather(city):
        raise LookupError(f"{city} isn't\nknown")

    @runtree.trace
    def count():
        yield from range(3)

    @runtree.trace(tags=["own"], metadata={"thread_id": "chat-4"})
    def agent():
        runtree.event("progress", [1, 2])
        list(chat([QUESTION]))
        assert runtree.flush()  # so that this run is a post and then a patch
        with pytest.raises(LookupError):
            weather("Atlantis")
        next(numbers := count())
        numbers.close()
        return "done"

    runtree.configure(handlers=[collector, tracer])
    agent()
    assert runtree.flush()
    [root] = collector.traced_runs
    fields = ("id", "name", "run_type", "status", "inputs", "outputs", "tags", "dotted_order")
    runs = stored(server, root.trace_id)
    assert [{name: run.get(name) or None for name in fields} for run in runs] == [
        {name: getattr(run, name) or None for name in fields} for run in (root, *root.child_runs)
    ]
    assert runs[1]["usage"] == root.child_runs[0].usage | {"cost": pytest.approx(75e-6)}
    assert runs[2]["error"] == only(root.child_runs[1].error, "type", "message", "traceback")
    assert runs[0]["events"] == [root.events[1]]


@pytest.mark.parametrize("way", ["localhost", "file"])
def test_a_program_that_also_stores_its_runs_there_gives_one_tree(server, project, tmp_path, way):
    source = """
        import langsmith, langsmith.wrappers, openai, runtree

        model = langsmith.wrappers.wrap_openai(openai.OpenAI())

        @runtree.trace
        def ask():
            model.chat.completions.create(model="gpt-4o-mini", messages=[{"role": "user", "content": "Hi"}])

        @langsmith.traceable
        def plan():
            ask()

        with runtree.span("answer"):
            plan()
        runtree.flush(60)
    """
    env = variables(server, project) | {"RUNTREE_DB": server.store_named(way), "RUNTREE_TOKEN": server.token}
    with MockApis(Answer()) as models:
        env |= {"RUNTREE_PROJECT": project, "OPENAI_BASE_URL": f"{models.url}/v1", "OPENAI_API_KEY": "no"}
        run_python("-m", "runtree", "run", "--quiet", write_program(tmp_path, source), env=env)
    with RemoteStore(server.url, server.token) as store:
        [trace] = store.traces(runtree.Filter(project=project)).items
        rows = store.tree(trace.trace_id).runs
    names = ["answer", "plan", "ask", "ChatOpenAI", "openai.chat.completions"]
    assert [(row.depth, row.name) for row in rows] == list(enumerate(names))
    assert trace.total_tokens == 15
