"""LangSmith's own client reads back what was sent."""

import uuid
from datetime import timedelta
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langsmith.utils import LangSmithNotFoundError

import runtree
from runtree.model import ids
from tests.server.langsmith.sending import START_US, run

PROJECT = "reading"
LATER = ids.to_iso(START_US + 10_000_000)


@pytest.fixture(scope="session")
def runs(server):
    def described(**metadata):
        return {"extra": {"metadata": metadata}}

    usage = {"input_tokens": 1000, "output_tokens": 200, "input_token_details": {"cache_read": 0}}
    ask = run("ask", session_name=PROJECT, seconds=6, tags=["beta"], **described(thread_id="t1", tier="gold"))
    plan = run("plan", ask, at=1, seconds=4, **described(tier="free", gold="yes", tries=3))
    model = run(
        "model", plan, at=2, run_type="llm", **described(ls_model_name="gpt-4o", usage_metadata=usage)
    )
    model["events"] = [{"name": "new_token", "time": ids.to_iso(START_US + 2_500_000)}]
    again = run("again", session_name=PROJECT, at=20, tags=["beta", "retry"], **described(thread_id="t1"))
    tool = run("tool", again, at=21, run_type="tool", error="KeyError('owl')", inputs={"about": "barn owls"})
    waiting = run("waiting", session_name=PROJECT, at=30, seconds=None)
    runs = [ask, plan, model, again, tool, waiting, run("elsewhere", session_name="reading-too", at=40)]
    assert server.http.post("/runs/batch", json={"post": runs}).json() == {"refused": []}
    for subject, key, score in [(ask, "right", 1), (ask, "kind", 0), (again, "right", 0)]:
        assert server.http.post(
            "/feedback", json={"run_id": subject["id"], "key": key, "score": score}
        ).is_success
    return {each["name"]: each for each in runs}


def names(runs):
    return " ".join(run.name for run in runs)


def test_a_run_with_its_children(client, runs):
    ask = client.read_run(runs["ask"]["id"], load_child_runs=True)
    assert (ask.status, ask.latency, ask.total_tokens, ask.total_cost) == (
        "success",
        6,
        1200,
        Decimal("0.0045"),
    )
    assert ask.session_id == client.read_project(project_name=PROJECT).id
    assert {key: stats["avg"] for key, stats in ask.feedback_stats.items()} == {"right": 1, "kind": 0}
    [model] = ask.child_runs[0].child_runs
    assert (model.run_type, model.dotted_order) == ("llm", runs["model"]["dotted_order"])
    assert list(map(str, model.parent_run_ids)) == [runs["ask"]["id"], runs["plan"]["id"]]
    assert model.first_token_time - model.start_time == timedelta(seconds=0.5)
    assert model.metadata["usage_metadata"]["input_tokens"] == 1000
    assert client.read_run(runs["tool"]["id"]).error == "KeyError: owl"
    with pytest.raises(LangSmithNotFoundError):
        client.read_run(uuid.uuid4())


def test_runs_that_came_by_another_route(server, client, project):
    tracer = runtree.OTLPTracer(endpoint=f"{server.url}/v1/traces", headers={"x-api-key": server.token})
    runtree.configure(handlers=[tracer])
    with runtree.span("outer") as outer, runtree.span("inner"):
        pass
    assert runtree.flush()
    assert names(client.read_run(outer.id, load_child_runs=True).child_runs) == "inner"


def test_arguments_of_list_runs(client, runs):
    def listed(**arguments):
        return names(client.list_runs(**{"project_name": PROJECT} | arguments))

    assert listed() == "waiting tool again model plan ask"
    assert listed(project_name=[PROJECT, "reading-too"], is_root=True) == "elsewhere waiting again ask"
    assert listed(execution_order=1, limit=2) == "waiting again"
    assert listed(run_type="llm") == listed(parent_run_id=runs["plan"]["id"]) == "model"
    assert listed(error=True) == listed(query="owls") == "tool"
    assert listed(error=False, start_time=ids.to_datetime(START_US + 2_000_000)) == "waiting again model"
    assert listed(trace_id=runs["again"]["id"], select=["name"]) == "tool again"
    assert listed(run_ids=[runs["ask"]["id"], runs["tool"]["id"], uuid.uuid4()]) == "tool ask"
    assert listed(trace_filter='and(eq(feedback_key, "right"), eq(feedback_score, 1))') == "model plan ask"
    assert listed(is_root=True, tree_filter='eq(run_type, "tool")') == "again"
    assert names(client.read_thread(thread_id="t1", project_name=PROJECT)) == "ask again"
    assert [(each["thread_id"], each["count"]) for each in client.list_threads(project_name=PROJECT)] == [
        ("t1", 2)
    ]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ('eq(name, "plan")', "plan"),
        ("eq( name , 'plan' )", "plan"),
        ('in(name, ["plan", "tool"])', "tool plan"),
        ('like(name, "%A%n")', "again plan"),
        ('and(eq(run_type, "chain"), gt(latency, 4), gt(total_tokens, 1000))', "ask"),
        ('gte(latency, "4s")', "plan ask"),
        ("gt(total_cost, 0.004)", "model plan ask"),
        ('and(gt(start_time, "LATER"), or(neq(error, null), eq(status, "pending")))', "waiting tool"),
        ('lt(end_time, "LATER")', "model plan ask"),
        ('and(has(tags, "beta"), not(has(tags, "retry")))', "ask"),
        ('and(eq(metadata_key, "tier"), eq(metadata_value, "gold"))', "ask"),
        ('and(eq(metadata_key, "gold"), eq(metadata_value, "free"))', ""),
        ("and(in(metadata_key, ['thread_id', 'session_id']), eq(metadata_value, '\"t1\"'))", "again ask"),
        ('and(eq(metadata_key, "tries"), gt(metadata_value, 2))', "plan"),
        ('and(eq(metadata_key, "ls_model_name"), eq(metadata_value, "gpt-4o"))', "model"),
        ("""has(metadata, '{"tier": "free", "tries": 3}')""", "plan"),
        ('exists(metadata, "tier")', "plan ask"),
        ('and(eq(feedback_key, "right"), lt(feedback_score, 0.5))', "again"),
        (
            'and(eq(feedback_key, "right"), eq(feedback_score, 1), '
            'eq(feedback_key, "kind"), eq(feedback_score, 0))',
            "ask",
        ),
        ('search("barn")', "tool"),
        ('or(search("barn"), eq(name, "ask"))', "tool ask"),
        ("eq(is_root, false)", "tool model plan"),
        ("run_type:chain AND latency:>5", "ask"),
        ("status:error OR (tags:beta -tags:retry)", "tool ask"),
        ('NOT (status:success) name:"tool"', "tool"),
        ("metadata.tier:gold", "ask"),
        ("feedback.right:* feedback.right:<1", "again"),
        ('name:a* OR "barn"', "tool again ask"),
    ],
)
def test_filter(client, runs, expression, expected):
    assert (
        names(client.list_runs(project_name=PROJECT, filter=expression.replace("LATER", LATER))) == expected
    )


@pytest.mark.parametrize(
    ("query", "error"),
    [
        ({"filter": 'eq(input_key, "a")'}, "eq('input_key', ...) is not supported; compare id,"),
        ({"filter": 'near(name, "a")'}, "'near' does not apply to name"),
        ({"filter": 'eq(name, "a"'}, "it ends too soon"),
        ({"filter": 'eq(name, "a"))'}, "')' is not expected"),
        ({"filter": 'gt(latency, "long")'}, "give a duration"),
        ({"filter": 'eq(status, "fine")'}, "use one of success, pending"),
        ({"filter": "not(" * 60}, "nested more than 50 levels"),
        ({"tree_filter": "slow runs"}, "tree_filter='slow runs' is not understood: 'slow' is no clause"),
        ({"data_source_type": "lite"}, "unknown field `data_source_type`"),
        ({"cursor": "next"}, "is not one that this server gave"),
        ({"limit": -1}, "at least one run"),
    ],
)
def test_a_query_that_cannot_be_answered_says_why(server, query, error):
    response = server.http.post("/runs/query", json=query)
    assert response.status_code == 400
    assert error in response.json()["error"]


FIELDS = "id name status latency start_time tags metadata metadata_key metadata_value feedback_score trace_id"
VALUES = [
    '"ask"',
    '""',
    "1",
    "-1e99",
    "null",
    "true",
    "[]",
    '["a", null]',
    '"\\ud800"',
    '"\\u0000"',
    "'{}'",
    "*",
]
TESTS = st.builds(
    str.format,
    st.sampled_from(["{0}({1}, {2})", "search({2})", "{1}:{2}", "metadata.{1}:>{2}"]),
    st.sampled_from(["eq", "neq", "gt", "lt", "in", "has", "like", "exists"]),
    st.sampled_from(FIELDS.split()),
    st.sampled_from([*VALUES, '"1970-01-01"', '"99999y"']),
)
FILTERS = st.recursive(
    TESTS,
    lambda inner: st.builds("{}({}, {})".format, st.sampled_from(["and", "or"]), inner, inner),
    max_leaves=3,
)


@settings(max_examples=200)
@given(FILTERS | st.text("eq(a,\"')[]: \\-*"))
def test_any_filter_is_answered_or_refused(server, runs, expression):
    response = server.http.post("/runs/query", json={"filter": expression, "trace": runs["ask"]["id"]})
    assert response.status_code in (200, 400), response.text


@pytest.mark.parametrize("order", ["asc", "desc"])
def test_pages_miss_and_repeat_nothing_while_runs_arrive(server, client, project, order):
    sent = [run(f"run-{number}", session_name=project, at=number // 5) for number in range(20)]
    server.http.post("/runs/batch", json={"post": sent})
    query = {"session": [str(client.read_project(project_name=project).id)], "limit": 3, "order": order}
    query["filter"] = 'not(eq(name, "run-7"))'
    pages = [server.http.post("/runs/query", json=query).json()]
    while cursor := pages[-1]["cursors"]["next"]:
        server.http.post("/runs", json=run("late", session_name=project, at=100 if order == "desc" else -1))
        pages.append(server.http.post("/runs/query", json=query | {"cursor": cursor}).json())
    read = [run for page in pages for run in page["runs"]]
    assert sorted(run["id"] for run in read) == sorted(run["id"] for run in sent[:7] + sent[8:])
    assert read == sorted(read, key=lambda run: run["start_time"], reverse=order == "desc")


async def test_the_second_version(client, runs):
    project_id = str(client.read_project(project_name=PROJECT).id)
    selects = ["NAME", "STATUS", "RUN_TYPE", "TOTAL_TOKENS", "PARENT_RUN_IDS", "MANIFEST"]

    async def queried(**arguments):
        return [
            run async for run in client.runs.query(project_ids=[project_id], selects=selects, **arguments)
        ]

    assert names(await queried(page_size=2)) == "waiting tool again model plan ask"
    assert names(await queried(max_start_time=LATER, is_root=False)) == "model plan"
    [tool] = await queried(has_error=True)
    assert (tool.status, tool.run_type, tool.parent_run_ids) == ("ERROR", "TOOL", [runs["again"]["id"]])
    for with_subtree, tokens in [(False, [1200, 0, 0]), (True, [1200] * 3)]:
        found = await queried(trace_id=runs["ask"]["id"], include_subtree_usage=with_subtree)
        assert [run.total_tokens for run in found] == tokens
    ask = await client.runs.retrieve(runs["ask"]["id"], project_id=project_id, selects=["THREAD_ID"])
    assert ask.to_dict() == {"id": runs["ask"]["id"], "thread_id": "t1"}
    traces = client.traces.query(project_id=project_id, tree_filter="run_type:llm", selects=["NAME"])
    assert [(each.root_run.name, each.trace_aggregates.total_tokens) async for each in traces] == [
        ("ask", 1200)
    ]
    listed = await client.traces.list_runs(runs["ask"]["id"], project_id=project_id, selects=["NAME"])
    assert names(listed.items) == "ask plan model"
    await client.runs._client.close()  # which `Client.close` leaves open


def test_projects(client, runs):
    assert [each.name for each in client.list_projects(name_contains="READING")] == [PROJECT, "reading-too"]
    project = client.read_project(project_id=client.read_project(project_name=PROJECT).id, include_stats=True)
    assert (project.name, project.run_count, project.total_tokens) == (PROJECT, 3, 1200)
    assert not client.has_project("nowhere")


def test_feedback(server, client, project):
    root = run("root", session_name=project)
    early = client.create_feedback(root["id"], "tone", value="warm", comment="password=hunter22")
    server.http.post("/runs", json=root)
    for number in range(3):
        client.create_feedback(root["id"], "right", score=number > 0, correction={"answer": number})
    client.update_feedback(early.id, score=0.5)
    slip = client.create_feedback(root["id"], "right", score=7)
    client.delete_feedback(slip.id)
    for call in (client.read_feedback, client.delete_feedback):
        with pytest.raises(Exception, match="no feedback has the id"):
            call(slip.id)
    read = client.read_feedback(early.id)
    assert (read.score, read.value, read.comment) == (0.5, "warm", "password=[REDACTED]")
    assert str(read.trace_id) == root["id"]
    assert [each.score for each in client.list_feedback(run_ids=[root["id"]], feedback_key=["right"])] == [
        1,
        1,
        0,
    ]
    assert len(server.get("/feedback", run=root["id"], offset=3)) == 1
