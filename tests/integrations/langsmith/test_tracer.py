import asyncio
import pickle
import uuid

import pytest

import runtree
from tests.export.langsmith_mock import MockLangSmith

KEY = "sk-proj-" + "a1B2c3D4" * 6


@runtree.trace(run_type="tool", tags=["web"], metadata={"engine": "local"})
def search(query):
    return ["晴"]


@runtree.trace
def answer(question):
    return {"found": search(question)}


def attach(server, **options):
    tracer = runtree.LangSmithTracer(**{"endpoint": server.url, "api_key": server.api_key} | options)
    runtree.configure(handlers=[tracer])
    return tracer


def test_a_run_arrives_with_all_its_fields(server):
    example_id, collector = uuid.uuid4(), runtree.RunCollector()
    tracer = attach(server, project_name="shop", example_id=example_id)
    with runtree.tracing(handlers=[collector], thread_id="t1", tags=["live"]):
        answer("天气")
    assert runtree.flush()
    [root] = collector.traced_runs
    [child] = root.child_runs
    sent = server.run("search")
    assert sent.pop("extra")["metadata"] == {"thread_id": "t1", "engine": "local"}
    assert sent == {
        "id": child.id,
        "trace_id": root.id,
        "parent_run_id": root.id,
        "dotted_order": child.dotted_order,
        "name": "search",
        "run_type": "tool",
        "session_name": "shop",
        "start_time": child.start_time.isoformat(timespec="microseconds"),
        "end_time": child.end_time.isoformat(timespec="microseconds"),
        "tags": ["live", "web"],
        "inputs": {"query": "天气"},
        "outputs": {"output": ["晴"]},
    }
    assert server.run("answer")["reference_example_id"] == str(example_id)
    assert tracer.counts == (2, 0, 0)


@pytest.mark.parametrize("later_inputs", [None, {"q": "changed"}])
def test_an_open_run_shows_as_pending_and_is_then_patched(server, tracer, later_inputs):
    with runtree.span("slow", inputs={"q": "first"}) as run:
        server.wait_for(lambda: server.runs)
        assert server.run("slow").keys().isdisjoint({"end_time", "outputs"})
        if later_inputs:
            run.set_inputs(later_inputs)
        run.set_outputs({"a": 1})
    assert runtree.flush()
    [(_, post)], [(kind, patch)] = [request.operations for request in server.writes]
    assert (post["inputs"], kind, patch.get("inputs")) == ({"q": "first"}, "patch", later_inputs)
    assert server.run("slow")["outputs"] == {"a": 1}


def test_usage_is_sent_once_for_each_call_and_langsmith_prices_it(server, tracer):
    with runtree.span("wrapper", run_type="llm") as wrapper:
        with runtree.span("model", run_type="chat_model") as model:
            details = {"cache_read": 80}
            model.set_usage(
                input_tokens=100, output_tokens=5, input_token_details=details, model="gpt-4o-mini"
            )
        wrapper.set_usage(input_tokens=100, output_tokens=5)
    with runtree.span("priced", run_type="llm") as priced:
        priced.set_usage(input_tokens=1, cost=0.5)
    assert runtree.flush()
    counts = {"input_tokens": 100, "output_tokens": 5, "total_tokens": 105, "input_token_details": details}
    assert server.run("model")["run_type"] == "llm"
    assert server.run("model")["extra"]["metadata"] == {
        "ls_model_name": "gpt-4o-mini",
        "usage_metadata": counts,
    }
    assert server.run("wrapper")["extra"]["metadata"] == {}
    assert server.run("priced")["extra"]["metadata"]["usage_metadata"]["total_cost"] == 0.5


def test_only_an_error_is_sent_as_a_failure(server, tracer):
    for name, error in {"failed": ValueError("no"), "stopped": asyncio.CancelledError()}.items():
        with pytest.raises(type(error)), runtree.span(name):
            raise error
    assert runtree.flush()
    failed, stopped = server.run("failed"), server.run("stopped")
    assert failed["error"].startswith("ValueError('no')\n\nTraceback")
    assert ("status" in failed, "error" in stopped, stopped["status"]) == (False, False, "cancelled")


def test_secrets_are_masked_in_every_field(server, tracer):
    block = runtree.span(f"run {KEY}", inputs={"api_key": "plain"}, tags=[KEY], metadata={"note": KEY})
    with runtree.tracing(project=f"p {KEY}"), pytest.raises(ValueError, match="sk-"), block as run:  # noqa: PT012
        runtree.event("step", KEY)
        run.set_outputs(KEY)
        raise ValueError(KEY)
    assert runtree.flush()
    [sent] = server.runs.values()
    assert sent["inputs"] == {"api_key": "[REDACTED]"}
    assert sent["events"][0]["kwargs"] == {"data": "[REDACTED]"}
    assert not any(KEY.encode() in request.body for request in server.requests)


@pytest.mark.parametrize(
    ("option", "block", "variables", "project"),
    [
        (None, None, {}, "default"),
        (None, None, {"LANGCHAIN_SESSION": "old"}, "old"),
        (None, None, {"LANGCHAIN_PROJECT": "lc", "LANGSMITH_PROJECT": ""}, "lc"),
        (None, None, {"LANGCHAIN_PROJECT": "lc", "LANGSMITH_PROJECT": ' "my app"\r'}, "my app"),
        (None, "shared", {"RUNTREE_PROJECT": "shared"}, "shared"),
        (None, "shared", {"RUNTREE_PROJECT": "shared", "LANGSMITH_PROJECT": "ls"}, "ls"),
        (None, "block", {"LANGSMITH_PROJECT": "ls"}, "block"),
        ("option", "block", {"LANGSMITH_PROJECT": "ls"}, "option"),
    ],
)
def test_the_most_specific_project_holds_the_whole_trace(
    server, monkeypatch, option, block, variables, project
):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    attach(server, project_name=option)
    with runtree.tracing(project=block), runtree.span("root"), runtree.tracing(project="inner"):
        search("q")
    assert runtree.flush()
    assert [run["session_name"] for run in server.runs.values()] == [project] * 2


def test_a_tracer_that_missed_the_parent_gets_a_root(server, collector):
    tracer = runtree.LangSmithTracer(endpoint=server.url, api_key=server.api_key)
    with runtree.span("unheard"), runtree.tracing(handlers=[tracer]), runtree.span("outer"):
        answer("q")
        order = runtree.headers()["langsmith-trace"]
    assert runtree.flush()
    assert server.tree() == [("outer", [("answer", ["search"])])]
    assert order == server.run("outer")["dotted_order"]


def test_remote_parents(server, tracer):
    with runtree.span("caller"):
        headers = runtree.headers()
    with runtree.tracing(parent=headers):
        answer("q")
    with runtree.tracing(parent={"traceparent": headers["traceparent"]}):
        search("q")
    assert runtree.flush()
    assert server.tree() == [("caller", [("answer", ["search"])]), "search"]


def test_of_two_tracers_for_one_workspace_the_inner_one_sends(server, other_server, tracer):
    inner = runtree.LangSmithTracer(
        endpoint=f"{server.url}/api/v1", api_key=server.api_key, project_name="in"
    )
    elsewhere = runtree.LangSmithTracer(endpoint=other_server.url, api_key=other_server.api_key)
    with runtree.tracing(handlers=[inner, elsewhere]):
        answer("q")
    assert runtree.flush()
    assert server.tree() == other_server.tree() == [("answer", ["search"])]
    assert server.run("answer")["session_name"] == "in"


@pytest.mark.parametrize(
    ("info", "variables", "path", "encoding"),
    [
        ({}, {}, "/runs/multipart", "zstd"),
        ({}, {"LANGSMITH_DISABLE_RUN_COMPRESSION": "True"}, "/runs/multipart", None),
        ({"instance_flags": {}}, {}, "/runs/multipart", None),
        ({"instance_flags": None, "batch_ingest_config": None}, {}, "/runs/multipart", None),
        ({"instance_flags": "nonsense"}, {}, "/runs/multipart", None),
        (None, {}, "/runs/multipart", None),
        ({"batch_ingest_config": {"use_multipart_endpoint": False}}, {}, "/runs/batch", None),
    ],
)
def test_it_follows_info(server, monkeypatch, info, variables, path, encoding):
    server.info = None if info is None else server.info | info
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    attach(server)
    for _ in range(2):
        answer("q")
        assert runtree.flush()
    assert server.tree() == [("answer", ["search"])] * 2
    assert {(sent.path, sent.headers.get("content-encoding")) for sent in server.writes} == {(path, encoding)}
    assert [request.path for request in server.requests].count("/info") == 1


def test_a_server_without_multipart_is_asked_for_it_once(server, tracer):
    server.multipart = False
    for _ in range(2):
        answer("q")
        assert runtree.flush()
    assert server.tree() == [("answer", ["search"])] * 2
    assert [request.status for request in server.writes].count(404) == 1


def test_batches_keep_to_the_servers_limits(server, tracer):
    server.info["batch_ingest_config"] |= {"size_limit": 7, "size_limit_bytes": 20_000}
    for size in [10] * 30 + [6000] * 10:
        search("x" * size)
    assert runtree.flush()
    assert len(server.runs) == 40
    assert max(len(request.operations) for request in server.writes) <= 7
    assert max(len(request.body) for request in server.writes) <= 20_100


def test_an_oversized_run_arrives_cut_and_marked(server, tracer, logged):
    server.most_bytes = 20_000
    with runtree.span("huge", inputs={"text": "word " * 50_000, "k": 3}) as run:
        run.set_usage(input_tokens=7)
        run.set_outputs({"short": "whole"})
    assert runtree.flush()
    sent = server.run("huge")
    assert (sent["inputs"]["k"], sent["outputs"]) == (3, {"short": "whole"})
    assert sent["inputs"]["text"].endswith("more bytes>")
    assert sent["extra"]["metadata"]["runtree_cut"] is True
    assert "cut down" in logged()[0]


def test_settings_as_people_type_them(monkeypatch):
    with MockLangSmith() as server:
        monkeypatch.setenv("LANGSMITH_ENDPOINT", f' "{server.url}/api/v1/"\r')
        monkeypatch.setenv("LANGCHAIN_API_KEY", f"'{server.api_key}' ")
        monkeypatch.setenv("LANGSMITH_WORKSPACE_ID", "w1")
        monkeypatch.setenv("LANGSMITH_REVISION_ID", "abc")
        with runtree.tracing(handlers=[runtree.LangSmithTracer()]):
            search("q")
        assert runtree.flush()
    assert [(sent.path, sent.headers["x-tenant-id"]) for sent in server.writes] == [
        ("/api/v1/runs/multipart", "w1")
    ]
    assert server.run("search")["extra"]["metadata"]["revision_id"] == "abc"


def test_it_pickles_with_its_destination(server):
    example_id = str(uuid.uuid4())
    copy = pickle.loads(pickle.dumps(attach(server, project_name="p", example_id=example_id)))
    runtree.configure(handlers=[copy])
    search("q")
    assert runtree.flush()
    assert (server.run("search")["session_name"], server.run("search")["reference_example_id"]) == (
        "p",
        example_id,
    )


@pytest.mark.parametrize(
    ("options", "variables", "message"),
    [
        ({"endpoint": "localhost:1984"}, {}, "endpoint='localhost:1984' is no address"),
        ({}, {"LANGSMITH_ENDPOINT": "ftp://x"}, "LANGSMITH_ENDPOINT='ftp://x' is no address"),
        ({}, {"LANGSMITH_ENDPOINT": ""}, "no API key; pass api_key=, or set LANGSMITH_API_KEY"),
        ({"api_key": "first\nsecond"}, {}, "^api_key is not one line of ASCII text; copy it again"),
        ({"project_name": ""}, {}, "project_name='' is not allowed"),
        ({"example_id": "7"}, {}, "example_id='7' is no UUID"),
        ({"client": "client"}, {}, "pass a langsmith.Client"),
        ({}, {"LANGSMITH_HIDE_INPUTS": "all"}, "LANGSMITH_HIDE_INPUTS='all' is not understood"),
        *[
            ({}, {"LANGCHAIN_TRACING_SAMPLING_RATE": rate}, f"RATE='{rate}' is not allowed; .* from 0 to 1")
            for rate in ("10%", "2", "-1", "nan")
        ],
    ],
)
def test_bad_options_raise_at_once(monkeypatch, options, variables, message):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises((TypeError, ValueError), match=message):
        runtree.LangSmithTracer(**options)


def test_a_client_gives_the_account_and_what_is_hidden(server, make_client):
    client = make_client(
        hide_outputs=True, hide_inputs=lambda inputs: {"keys": set(inputs)}, headers={"X-A": "b"}
    )
    with runtree.tracing(handlers=[runtree.LangSmithTracer(client=client)]):
        search("q")
    assert runtree.flush()
    assert (server.run("search")["inputs"], server.run("search")["outputs"]) == ({"keys": ["query"]}, {})
    assert server.writes[0].headers["x-a"] == "b"
    with pytest.raises(TypeError, match="pass client=, or endpoint= and api_key="):
        runtree.LangSmithTracer(client=client, api_key="other")
    with pytest.raises(ValueError, match="process_buffered_run_ops"):
        runtree.LangSmithTracer(client=make_client(process_buffered_run_ops=list, run_ops_buffer_size=1))
