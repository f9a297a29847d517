"""LangGraph: nodes, subgraphs, pauses and commands."""

import operator
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessageChunk
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, Send, TracePolicy, interrupt, omit_payload

import runtree
from tests.integrations.langchain.parts import HI, Chat, graph_of, helper, read, tokens
from tests.support import shapes

THREAD = {"configurable": {"thread_id": "t1"}}
READERS = pytest.mark.parametrize("reader", ["sync", "async"])


def talk(state):
    return {"messages": [Chat().invoke(state["messages"])]}


def ask(state):
    return {"messages": [("user", runtree.trace(interrupt, name="question")("Sure?"))]}


def statuses(collector):
    return {run.name: run.status for run in collector.find()}


def pausing_graph():
    return graph_of(talk, ("sub", graph_of(ask, name="subgraph")), checkpointer=InMemorySaver())


@pytest.mark.parametrize("method", ["invoke", "ainvoke"])
async def test_a_pause_is_no_error(collector, method):
    graph = pausing_graph()
    for value in (HI, Command(resume="yes")):
        result = getattr(graph, method)(value, THREAD)
        if method == "ainvoke":
            await result

    paused, resumed = collector.traced_runs
    assert shapes(collector)[0] == (
        "graph",
        [("talk", ["chat"]), ("sub", [("subgraph", [("ask", ["question"])])])],
    )
    assert [run.status for _, run in paused.walk()] == ["interrupted", "ok", "ok", *["interrupted"] * 4]
    assert {run.status for _, run in resumed.walk()} == {"ok"}
    assert [run.error for run in collector.find()] == [None] * len(collector.find())
    assert paused.metadata["thread_id"] == resumed.metadata["thread_id"] == "t1"


@READERS
async def test_a_pause_is_one_event_whatever_the_filters(reader):
    graph = pausing_graph()
    [event] = await read(runtree.stream_events(graph, HI, config=THREAD, include_names=[]), reader)
    [pending] = graph.get_state(THREAD).interrupts
    assert (event["event"], event["name"]) == ("on_interrupt", "ask")
    assert event["data"] == {"id": pending.id, "value": "Sure?"}


@READERS
async def test_a_paused_graph_closes_with_its_status(reader):
    events = await read(runtree.stream_events(pausing_graph(), HI, config=THREAD), reader)
    assert (events[-1]["event"], events[-1]["data"]["status"]) == ("on_chain_end", "interrupted")
    assert not [event for event in events if event["event"].endswith("_error")]


@READERS
async def test_a_pause_before_a_node(collector, reader):
    graph = graph_of(talk, ask, checkpointer=InMemorySaver(), interrupt_before=["ask"])
    events = await read(runtree.stream_events(graph, HI, config=THREAD, include_names=[]), reader)
    assert [event["data"] for event in events] == [{"id": None, "value": None}]
    assert statuses(collector) == {"graph": "interrupted", "talk": "ok", "chat": "ok"}


def test_parallel_pauses_are_an_event_each():
    builder = StateGraph(MessagesState)
    for name in ("a", "b"):
        builder.add_node(name, lambda state, name=name: interrupt(name)).add_edge(START, name)
    stream = runtree.stream_events(builder.compile(InMemorySaver()), HI, config=THREAD, include_names=[])
    assert sorted(event["data"]["value"] for event in stream) == ["a", "b"]


def test_a_command_to_the_parent_graph_is_no_error(collector):
    def leave(state):
        return Command(graph=Command.PARENT, goto="talk")

    builder = StateGraph(MessagesState).add_node("sub", graph_of(leave, name="subgraph")).add_node(talk)
    builder.add_edge(START, "sub").compile(name="graph").invoke(HI)
    assert statuses(collector) == dict.fromkeys(["graph", "sub", "subgraph", "leave", "talk", "chat"], "ok")
    assert collector.find("leave")[0].outputs["goto"] == "talk"


def test_fanned_out_nodes_keep_their_own_children(collector):
    class State(TypedDict):
        seen: Annotated[list, operator.add]

    builder = StateGraph(State).add_node("work", lambda number: {"seen": [helper(number)]})
    builder.add_conditional_edges(START, lambda state: [Send("work", number) for number in range(8)])
    builder.compile().invoke({"seen": []})
    pairs = [(run.inputs["input"], run.child_runs[0].inputs["value"]) for run in collector.find("work")]
    assert sorted(pairs) == [(number, number) for number in range(8)]
    assert not [tag for run in collector.find("helper") for tag in run.tags]


def test_the_functional_api(collector):
    @task
    def step(value):
        return helper(value)

    @entrypoint(checkpointer=InMemorySaver())
    def flow(value):
        return interrupt(step(value).result())

    flow.invoke(1, THREAD)
    assert shapes(collector) == [("LangGraph", [("flow", [("step", ["helper"])])])]
    assert statuses(collector) == {
        "LangGraph": "interrupted",
        "flow": "interrupted",
        "step": "ok",
        "helper": "ok",
    }


def test_a_nodes_trace_policy_is_obeyed(collector):
    builder = StateGraph(MessagesState).add_node(talk, trace_policy=TracePolicy(process_inputs=omit_payload))
    builder.add_edge(START, "talk").compile().invoke(HI)
    assert collector.find("talk")[0].inputs == {}


@READERS
async def test_the_roots_chunks_and_result(reader):
    stream = runtree.stream_events(graph_of(talk), HI, stream_mode="updates")
    events = await read(stream, reader)
    ours = [event for event in events if event["run_id"] == stream.run_id]
    reply = {"role": "assistant", "content": "Hello there"}
    assert [event["data"] for event in ours] == [
        {"input": {"messages": [["user", "hi"]]}},
        {"chunk": {"talk": {"messages": [reply]}}},
        {"output": {"messages": [ours[2]["data"]["output"]["messages"][0], reply]}},
    ]
    assert tokens(events) == ["Hello ", "there"]
    assert [message.content for message in stream.result["messages"]] == ["hi", "Hello there"]


def test_a_sync_reader_can_stream_async_nodes():
    async def node(state):
        return {"messages": [await Chat().ainvoke("hi")]}

    assert tokens(runtree.stream_events(graph_of(("sub", graph_of(node))), HI)) == ["Hello ", "there"]


@READERS
async def test_an_agent_streamed_inside_anothers_tool(reader):
    inner = []

    @tool
    def delegate() -> str:
        """Ask the other agent."""
        inner.extend(runtree.stream_events(graph_of(talk, name="inner"), HI))
        return "done"

    replies = iter([[AIMessageChunk("", tool_calls=[{"id": "c1", "name": "delegate", "args": {}}])], ["Bye"]])

    class Caller(Chat):
        def bind_tools(self, tools, **kwargs):
            return self

    outer = await read(
        runtree.stream_events(create_agent(Caller(chunks=replies.__next__), [delegate]), HI), reader
    )
    assert tokens(inner) == ["Hello ", "there"]
    assert (inner[0]["name"], inner[0]["parent_ids"]) == ("inner", [])
    assert tokens(outer) == ["", "Hello ", "there", "Bye"]


def test_a_graph_streamed_inside_a_graph_that_is_only_invoked():
    inner = []

    def delegate(state):
        inner.extend(runtree.stream_events(graph_of(talk, name="inner"), HI))

    graph_of(delegate).invoke(HI)
    assert tokens(inner) == ["Hello ", "there"]


@READERS
async def test_a_model_tagged_nostream_gives_no_tokens(reader):
    def quiet(state):
        return {"messages": [Chat().invoke("hi", {"tags": ["nostream"]})]}

    events = await read(runtree.stream_events(graph_of(quiet, talk), HI), reader)
    assert tokens(events) == ["Hello ", "there"]


def test_langgraphs_own_streams_are_unchanged(collector):
    chunks = [chunk.content for chunk, _ in graph_of(talk).stream(HI, stream_mode="messages")]
    assert chunks == ["Hello ", "there", ""]
    assert shapes(collector) == [("graph", [("talk", ["chat"])])]
