"""runtree beside the real SDK and LangChain's own tracer: each run arrives once, in one tree."""

import asyncio
import gc
import uuid
from concurrent.futures import ThreadPoolExecutor

import langsmith
import openai
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableLambda
from langchain_core.tracers import LangChainTracer
from langchain_core.tracers.context import tracing_v2_enabled
from langgraph.graph import START, MessagesState, StateGraph
from langsmith.wrappers import wrap_openai

import runtree
from runtree.integrations.langsmith import nesting
from tests.mock_apis import MockApis


def in_sdk_block(name, work):
    with langsmith.trace(name):
        work()


def in_retriever(name, work):
    class Retriever(BaseRetriever):
        def _get_relevant_documents(self, query):
            work()
            return []

    Retriever(name=name).invoke("query")


WAYS = {
    "runtree": lambda name, work: runtree.trace(name=name)(work)(),
    "traceable": lambda name, work: langsmith.traceable(name=name)(work)(),
    "block": in_sdk_block,
    "runnable": lambda name, work: RunnableLambda(lambda _: work(), name=name).invoke(0),
}
TREES = st.recursive(
    st.just([]),
    lambda trees: st.lists(st.tuples(st.sampled_from(list(WAYS)), trees), max_size=2),
    max_leaves=8,
)


def perform(nodes):
    for way, children in nodes:
        WAYS[way](way, lambda: perform(children))  # noqa: B023


def expected(nodes):
    return [(way, expected(children)) if children else way for way, children in nodes]


def chain(*ways):
    return [(ways[0], chain(*ways[1:]))] if ways else []


@pytest.fixture(params=["in code", "by variables"])
def both(request, server, make_client, switch_on):
    """runtree and the SDK both send to the server."""
    client = make_client()
    if request.param == "in code":
        request.getfixturevalue("tracer")
    else:
        switch_on()
    with langsmith.tracing_context(enabled=True, client=client):
        yield


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(TREES)
@example(chain("runtree", "traceable", "runtree", "runtree", "block", "runnable", "runtree", "runnable"))
@example(chain("traceable", "runtree", "runnable", "runnable", "traceable", "runtree", "traceable"))
@example(chain("runnable", "runtree", "runtree", "runnable", "block", "runtree"))
def test_any_mixture_is_one_tree_in_one_project(server, both, nodes):
    server.runs.clear()
    with runtree.tracing(project="shop"):
        perform(nodes)
    assert runtree.flush()
    assert server.tree() == expected(nodes)
    assert all(
        "end_time" in run and run["session_name"] == server.runs[run["trace_id"]]["session_name"]
        for run in server.runs.values()
    )


def test_async_tasks_nest(server, both):
    @runtree.trace
    async def leaf(_):
        await asyncio.sleep(0)

    @langsmith.traceable
    async def middle():
        await RunnableLambda(leaf, name="runnable").ainvoke(0)

    @runtree.trace
    async def root():
        await asyncio.gather(middle(), middle())

    asyncio.run(root())
    assert runtree.flush()
    assert server.tree() == [("root", [("middle", [("runnable", ["leaf"])])] * 2)]


@pytest.mark.parametrize("how", ["invoke", "ainvoke", "stream_events"])
def test_a_graph_with_a_model(server, both, how):
    @runtree.trace
    def think(state):
        return {"messages": GenericFakeChatModel(messages=iter(["Hi there"]), name="model").invoke("Hi")}

    builder = StateGraph(MessagesState).add_node("node", think).add_edge(START, "node")
    graph, state = builder.compile(name="graph"), {"messages": []}
    ways = {
        "invoke": lambda: graph.invoke(state),
        "ainvoke": lambda: asyncio.run(graph.ainvoke(state)),
        "stream_events": lambda: list(runtree.stream_events(graph, state)),
    }
    runtree.trace(name="root")(ways[how])()
    assert runtree.flush()
    assert server.tree() == [("root", [("graph", [("node", [("think", ["model"])])])])]
    assert len(server.runs) == 5


def test_a_run_in_a_retrievers_own_code_and_one_in_a_pool(server, both):
    def search():
        with ThreadPoolExecutor() as pool:
            pool.submit(runtree.trace(name="pooled")(lambda: None)).result()

    in_retriever("retriever", runtree.trace(search))
    assert runtree.flush()
    assert server.tree() == [("retriever", [("search", ["pooled"])])]


def test_ids_headers_and_the_thread_agree_across_the_two(server, both):
    @langsmith.traceable
    def outer():
        with runtree.tracing(thread_id="t"), runtree.span("first") as first:
            assert langsmith.get_current_run_tree().name == "outer"
            return first, inner()

    @langsmith.traceable
    def inner():
        with runtree.span("second"):
            return runtree.headers()["langsmith-trace"]

    first, order = outer()
    assert runtree.flush()
    assert (first.trace_id, first.parent_run_id) == (server.run("outer")["id"],) * 2
    assert order == server.run("second")["dotted_order"]
    assert server.run("inner")["extra"]["metadata"]["thread_id"] == "t"


def test_a_run_never_starts_before_a_parent_whose_clock_is_ahead(server, tracer, make_client):
    order = f"29990101T000000000000Z{uuid.uuid7()}"
    caller = langsmith.RunTree.from_dotted_order(order, client=make_client())
    with runtree.span("local"), runtree.tracing(parent={}), langsmith.tracing_context(parent=caller):
        perform(chain("runtree", "runtree"))
    assert runtree.flush()
    assert len(server.runs) == 3


def test_it_does_not_switch_the_sdk_on(server, tracer):
    perform(chain("runtree", "traceable", "runnable", "block", "runtree"))
    assert runtree.flush()
    assert server.tree() == [("runtree", [("runnable", ["runtree"])])]


def test_with_the_sdk_sending_elsewhere_each_server_has_a_whole_tree(
    server, other_server, tracer, make_client
):
    with langsmith.tracing_context(enabled=True, client=make_client(other_server)):
        perform(chain("traceable", "runtree", "runnable", "runtree", "traceable"))
    assert runtree.flush()
    assert server.tree() == expected(chain("runtree", "runnable", "runtree"))
    assert other_server.tree() == expected(chain("traceable", "runnable", "traceable"))


def test_a_run_that_the_sdk_keeps_to_itself_is_no_parent(server, tracer, make_client):
    with langsmith.tracing_context(enabled="local", client=make_client()):
        perform(chain("traceable", "runtree"))
    assert runtree.flush()
    assert server.tree() == ["runtree"]


def test_a_tracer_given_to_an_inner_runnable_alone(server, tracer, make_client):
    inner = RunnableLambda(lambda _: perform(chain("runtree")), name="inner")
    inner = inner.with_config(callbacks=[LangChainTracer(client=make_client())])
    RunnableLambda(lambda _, config: inner.invoke(0, config), name="outer").invoke(0)
    assert runtree.flush()
    assert server.tree() == [("outer", [("inner", ["runtree"])])]


def test_langchains_tracer_still_knows_its_latest_run_and_keeps_nothing(server, tracer, make_client):
    with runtree.span("root"), tracing_v2_enabled(client=make_client()) as langchains:
        perform(chain("runnable"))
    assert runtree.flush()
    assert server.tree() == [("root", ["runnable"])]
    assert str(langchains.latest_run.id) == server.run("runnable")["id"]
    assert uuid.UUID(server.run("root")["id"]) not in langchains.order_map
    gc.collect()
    assert server.run("runnable")["id"] not in nesting._langchain_runs


@pytest.mark.parametrize("extra", [{"project_name": "other"}, {"reference_example_id": uuid.uuid4()}])
def test_an_sdk_run_with_a_place_of_its_own_keeps_it(server, both, extra):
    with runtree.span("root"):
        langsmith.traceable(name="own")(lambda: perform(chain("runtree", "traceable")))(langsmith_extra=extra)
    assert runtree.flush()
    assert server.tree() == ["root", ("own", [("runtree", ["traceable"])])]


def test_a_generator_keeps_its_children_when_the_sdks_run_drives_it(server, both):
    @runtree.trace
    def numbers():
        yield 1
        yield perform(chain("runtree"))

    next(started := numbers())
    langsmith.traceable(name="consumer")(lambda: list(started))()
    assert runtree.flush()
    assert server.tree() == [("numbers", ["runtree"]), "consumer"]


def test_a_wrapped_openai_call_is_sent_once(server, both):
    runtree.instrument()
    try:
        with MockApis() as model, openai.OpenAI(base_url=f"{model.url}/v1", api_key="none") as client:
            create = wrap_openai(client).chat.completions.create
            with runtree.span("root"):
                create(model="gpt-4o-mini", messages=[{"role": "user", "content": "Hi"}])
    finally:
        runtree.uninstrument()
    assert runtree.flush()
    assert server.tree() == [("root", ["ChatOpenAI"])]


@pytest.mark.parametrize("ways", [("runtree", "traceable", "runtree"), ("traceable", "runtree", "traceable")])
def test_sampling_keeps_or_drops_a_shared_trace_whole(server, switch_on, make_client, ways):
    switch_on(LANGSMITH_TRACING_SAMPLING_RATE="0.5")
    with langsmith.tracing_context(client=make_client()):
        perform(chain(*ways) * 40)
    assert runtree.flush()
    kept = len(server.tree())
    assert 0 < kept < 40
    assert (server.tree(), len(server.runs)) == (expected(chain(*ways)) * kept, 3 * kept)
    assert {run["extra"]["metadata"]["ls_tracing_sample_rate"] for run in server.runs.values()} == {0.5}


@pytest.mark.parametrize("way", WAYS)
def test_whichever_run_comes_first_joins_the_remote_caller(server, both, way):
    with runtree.tracing(project="shop"):
        with runtree.span("caller"):
            headers = runtree.headers()
        with runtree.tracing(parent=headers):
            perform(chain(way, "runtree", "runnable"))
    assert runtree.flush()
    assert server.tree() == [("caller", expected(chain(way, "runtree", "runnable")))]
    assert {run["session_name"] for run in server.runs.values()} == {"shop"}


@pytest.mark.parametrize(("year", "flags"), [(2999, "01"), (2020, "00")])
def test_the_sdks_run_stays_a_root_under_a_caller_that_is_ahead_or_unsampled(server, both, year, flags):
    caller = uuid.uuid7()
    headers = {
        "langsmith-trace": f"{year}0101T000000000000Z{caller}",
        "traceparent": f"00-{caller.hex}-{caller.hex[16:]}-{flags}",
    }
    with runtree.tracing(parent=headers, trust=True):
        perform(chain("traceable"))
    assert server.tree() == ["traceable"]
