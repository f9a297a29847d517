"""Both streams on LangChain's runnables."""

import asyncio
import itertools
import json
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import TypedDict

import pytest
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import RunnableGenerator, RunnableLambda
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

import runtree
from runtree.chains import Step, StrParser
from tests.integrations.langchain.parts import HI, Chat, Text, graph_of, read, tokens
from tests.support import outline

READERS = pytest.mark.parametrize("reader", ["sync", "async"])


def endless(made):
    def chunks():
        for number in itertools.count():
            made.append(number)
            yield "x"

    return Chat(chunks=chunks)


def in_pipeline(model):
    return model | StrOutputParser() | StrOutputParser(), "hi"


def in_node(model):
    return graph_of(("node", lambda state: {"messages": [model.invoke("hi")]})), HI


def in_async_node(model):
    async def node(state):
        return {"messages": [await model.ainvoke("hi")]}

    return graph_of(node), HI


PLACES = pytest.mark.parametrize("place", [in_pipeline, in_node, in_async_node])


async def until_still(made):
    seen = -1
    while seen != len(made) and len(made) < 20_000:
        seen = len(made)
        await asyncio.sleep(0.2)


@READERS
@PLACES
async def test_a_stalled_reader_holds_the_model_back_and_leaving_cancels_it(collector, place, reader):
    made = []
    stream = runtree.stream_events(*place(endless(made)))
    while (await anext(stream) if reader == "async" else next(stream))["event"] != "on_chat_model_stream":
        pass
    await until_still(made)
    held_at = len(made)
    assert held_at < 5000

    await stream.aclose()
    await until_still(made)
    assert len(made) <= held_at + 2
    assert collector.find("chat")[0].outputs["content"].startswith("xxx")
    assert {run.status for run in collector.find()} == {"cancelled"}


@READERS
async def test_leaving_stops_a_generator_with_no_model(collector, reader):
    def count(inputs):
        yield from map(str, itertools.count())

    async def acount(inputs):
        for number in itertools.count():
            yield str(number)

    stream = runtree.stream_events(RunnableGenerator(count, acount) | StrOutputParser(), "go")
    for _ in range(10):
        await anext(stream) if reader == "async" else next(stream)
    await stream.aclose()
    assert [run.status for run in collector.find()] == ["cancelled"] * 3


@READERS
async def test_every_start_is_closed_when_a_later_step_fails(collector, reader):
    def fail(chunks):
        yield next(chunks)
        raise ValueError("bad chunk")

    async def afail(chunks):
        yield await anext(chunks)
        raise ValueError("bad chunk")

    events = []
    stream = runtree.stream_events(Chat() | RunnableGenerator(fail, afail, name="fail"), "hi")

    async def read_all():
        while event := await anext(stream) if reader == "async" else next(stream):
            events.append(event)

    with pytest.raises(ValueError, match="bad chunk"):
        await read_all()
    closing = [pair for pair in outline(events) if pair[0].endswith(("_end", "_error"))]
    assert closing == [
        ("on_chain_error", "fail"),
        ("on_chat_model_end", "chat"),
        ("on_chain_error", "RunnableSequence"),
    ]
    assert collector.find("chat")[0].status == "cancelled"


@READERS
async def test_a_text_model_as_the_root_gives_each_token_once(reader):
    stream = runtree.stream_events(Text(), "hi")
    events = await read(stream, reader)
    assert [event["data"] for event in events[1:]] == [
        {"chunk": "one "},
        {"chunk": "two"},
        {"output": "one two"},
    ]
    assert stream.result == "one two"


@READERS
async def test_a_function_that_uses_langchain(reader):
    def answer(question):
        return "".join((Chat() | StrOutputParser()).stream(question))

    events = await read(runtree.stream_events(answer, "hi"), reader)
    assert tokens(events) == ["Hello ", "there"]
    assert Counter(name for kind, name in outline(events) if kind.endswith("_start")) == Counter(
        ["answer", "RunnableSequence", "chat", "StrOutputParser"]
    )


async def test_the_events_are_those_of_langchains_own_stream():
    async def node(state):
        return {"messages": [await (RunnableLambda(str) | Chat()).ainvoke("hi")]}

    graph = graph_of(node)
    theirs = [
        event
        async for event in graph.astream_events(HI)
        if event["event"] != "on_chat_model_stream" or event["data"]["chunk"].content
    ]
    ours = [event async for event in runtree.stream_events(graph, HI)]
    assert outline(ours) == outline(theirs)
    assert [len(event["parent_ids"]) for event in ours] == [len(event["parent_ids"]) for event in theirs]
    assert [sorted(event["tags"]) for event in ours] == [sorted(event["tags"]) for event in theirs]


async def test_langchains_own_stream_still_works_under_ours():
    async def answer():
        return outline([event async for event in (Chat() | StrOutputParser()).astream_events("hi")])

    stream = runtree.stream_events(answer)
    assert tokens([event async for event in stream]) == ["Hello ", "there"]
    assert stream.result == await answer()


def test_a_failing_tool_names_its_call():
    @tool
    def divide(by: int) -> float:
        """Divide."""
        return 1 / by

    events = []
    call = {"type": "tool_call", "id": "c1", "name": "divide", "args": {"by": 0}}
    with pytest.raises(ZeroDivisionError):
        events.extend(
            runtree.stream_events(RunnableLambda(lambda _: divide.invoke(call)), 1, include_types=["tool"])
        )
    error = {"type": "ZeroDivisionError", "message": "division by zero"}
    assert events[-1]["data"] == {"input": {"by": 0}, "error": error, "tool_call_id": "c1"}


def test_wrong_arguments_raise_at_once():
    with pytest.raises(TypeError, match="takes one input, not 0"):
        runtree.stream_events(Chat())
    with pytest.raises(TypeError, match="config='t1'"):
        runtree.stream_events(Chat(), "hi", config="t1")


class Completions(BaseHTTPRequestHandler):
    """Stands in for a hosted chat API, which reports a stream's usage only if it is asked to."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        head = {"id": "chatcmpl-1", "created": 1, "model": "small"}
        usage = {"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9}
        if request.get("stream"):
            deltas = [({"role": "assistant", "content": "Hel"}, None), ({"content": "lo"}, "stop")]
            frames = [
                {"choices": [{"index": 0, "delta": delta, "finish_reason": why}]} for delta, why in deltas
            ]
            if request.get("stream_options", {}).get("include_usage"):
                frames.append({"choices": [], "usage": usage})
            body = "".join(f"data: {json.dumps(head | frame)}\n\n" for frame in frames) + "data: [DONE]\n\n"
        else:
            choice = {
                "index": 0,
                "message": {"role": "assistant", "content": "Hello"},
                "finish_reason": "stop",
            }
            body = json.dumps(head | {"choices": [choice], "usage": usage})
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if request.get("stream") else "application/json")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Completions) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def model(server):
    return ChatOpenAI(
        model="small", base_url=f"http://127.0.0.1:{server.server_port}/v1", api_key="local-key"
    )


@pytest.mark.parametrize("method", ["invoke", "ainvoke"])
async def test_an_invoked_openai_model_streams_and_keeps_its_usage(collector, model, method):
    stream = runtree.stream_events(lambda: getattr(model, method)("hi"))
    assert "".join(tokens([event async for event in stream])) == "Hello"
    [run] = collector.find(run_type="chat_model")
    assert run.usage == {"input_tokens": 7, "output_tokens": 2, "total_tokens": 9}
    assert (run.model, run.outputs["finish_reason"]) == ("small", "stop")
    assert stream.result.usage_metadata["total_tokens"] == 9
    assert "local-key" not in str(collector.traced_runs[0].to_dict())


def test_other_requests_are_not_altered(collector, model, server):
    model.invoke("hi")
    list(runtree.stream_events(model, "hi"))
    assert [(request.get("stream"), "stream_options" in request) for request in server.requests] == [
        (False, False),
        (True, False),
    ]
    assert [run.usage and run.usage["total_tokens"] for run in collector.traced_runs] == [9, None]


@READERS
@pytest.mark.parametrize(("options", "pauses"), [({}, 2), ({"interrupt_before": ["a"]}, 0)])
async def test_a_paused_graphs_result_is_what_invoke_returns(reader, options, pauses):
    builder = StateGraph(TypedDict("State", {"x": int}))
    for name in "ab":
        builder.add_node(name, lambda state, name=name: interrupt(name)).add_edge(START, name)
    graph = builder.compile(InMemorySaver(), **options)
    stream = runtree.stream_events(graph, {"x": 1}, config={"configurable": {"thread_id": "1"}})
    await read(stream, reader)
    invoked = graph.invoke({"x": 1}, {"configurable": {"thread_id": "2"}})
    assert stream.result.keys() == invoked.keys()
    assert stream.result["x"] == 1
    assert sorted(pause.value for pause in stream.result.get("__interrupt__", [])) == ["a", "b"][:pauses]


def test_a_runnable_and_a_chain_are_piped_through_their_methods():
    with pytest.raises(TypeError, match=r"Chat is a LangChain runnable.*`chain \| runnable.invoke`"):
        Step(str) | Chat()
    assert (Step(str) | Chat().invoke | StrParser()).invoke("hi") == "Hello there"
    assert list((Step(str) | Chat().stream | StrParser()).stream("hi"))[:2] == ["Hello ", "there"]
    assert (Chat() | (lambda value: StrParser().invoke(value))).invoke("hi") == "Hello there"
