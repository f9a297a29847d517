"""What reaches the client."""

import dataclasses
import json

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import interrupt

import runtree
from runtree.chains import ChatPrompt, FakeChatModel, StrParser
from runtree.sse import public_part
from tests.sse.direct import Call, sent_events

json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**53), 2**53) | st.text('\n\r\x85\u2028\u2029\x0b\x1c:"é \\'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("\n\r:a"), inner, max_size=3),
    max_leaves=8,
)


def with_data(events):
    return [(event["event"], event["data"]) for event in events if event["data"]]


def said(text):
    return {"role": "assistant", "content": text}


def agent_stream(asks_first):
    class Model(FakeMessagesListChatModel):
        def bind_tools(self, tools, **options):
            return self

    @tool
    def salary(person: str) -> str:
        """PRIVATE description."""
        if asks_first:
            interrupt({"question": "Look it up?"})
        return "PRIVATE result"

    call = {"id": "1", "name": "salary", "args": {"person": "PRIVATE argument"}}
    model = Model(responses=[AIMessage("Looking.", tool_calls=[call]), AIMessage("Enough.")])
    agent = create_agent(model, [salary], system_prompt="PRIVATE prompt", checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "PRIVATE thread"}, "metadata": {"tenant": "PRIVATE tenant"}}
    return runtree.stream_events(agent, {"messages": [("user", "PRIVATE question")]}, config=config)


def test_a_langgraph_agent_shows_only_what_its_model_says():
    events = sent_events(agent_stream(asks_first=False))
    assert "PRIVATE" not in json.dumps(events)
    assert [data for kind, data in with_data(events) if kind.endswith("_end")] == [
        {"output": said("Looking.")},
        {"output": said("Enough.")},
    ]
    whole = json.dumps(sent_events(agent_stream(asks_first=False), full=True))
    assert all(f"PRIVATE {part}" in whole for part in ("prompt", "argument", "result", "tenant"))


def test_a_pause_shows_its_value():
    frames = Call(agent_stream(asks_first=True)).read()
    [pause] = [frame.data["data"] for frame in frames if frame.data.get("event") == "on_interrupt"]
    assert pause["value"] == {"question": "Look it up?"}
    assert "PRIVATE" not in str(frames)
    assert frames[-1].data == {"status": "interrupted"}


def test_of_a_model_only_the_text_is_sent():
    private = {
        "parts": [{"type": "reasoning", "content": "PRIVATE"}],
        "tool_calls": [{"id": "1", "name": "search", "arguments": {"query": "PRIVATE"}}],
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }
    chain = ChatPrompt.from_messages([("system", "PRIVATE"), ("human", "{question}")])
    chain = chain | FakeChatModel([[private, private | {"content": "Hi"}]]) | StrParser()
    assert with_data(sent_events(chain.stream_events({"question": "PRIVATE"}))) == [
        ("on_chat_model_stream", {"chunk": said("Hi")}),
        ("on_chain_stream", {"chunk": "Hi"}),
        ("on_chat_model_end", {"output": said("Hi")}),
        ("on_chain_end", {"output": "Hi"}),
    ]


def test_a_text_model_is_heard_and_other_inner_runs_are_not():
    def words(prompt):
        yield prompt

    def root():
        for run_type in ("llm", "chain", "tool", "parser", "prompt", "retriever"):
            list(runtree.trace(run_type=run_type)(words)(run_type))
        return {"state": "PRIVATE"}

    assert with_data(sent_events(runtree.stream_events(root))) == [
        ("on_llm_stream", {"chunk": "llm"}),
        ("on_llm_end", {"output": "llm"}),
    ]


def test_an_agent_inside_a_tool_is_heard_once_and_a_nostream_model_never():
    judge, inner = FakeChatModel(["PRIVATE verdict"], tags=["nostream"]), FakeChatModel(["one two"])

    @runtree.trace(run_type="tool")
    def delegate():
        judge.invoke("Is it safe?")
        list(runtree.stream_events(inner.invoke, "Count."))

    events = sent_events(runtree.stream_events(lambda: delegate()))
    assert [data["chunk"] for _, data in with_data(events) if "chunk" in data] == [said("one "), said("two")]
    assert "PRIVATE" not in json.dumps(events)


@pytest.mark.parametrize("options", [{}, {"full": True}])
def test_a_filter_that_leaves_out_the_root_sends_none_of_its_input(options):
    search = runtree.trace(run_type="tool")(lambda: "a page")
    stream = runtree.stream_events(lambda question: search(), "PRIVATE", include_types=["tool"])
    events = sent_events(stream, **options)
    assert [event["event"] for event in events] == ["on_tool_start", "on_tool_end"]
    assert "PRIVATE" not in json.dumps(events)


def test_a_caught_error_gives_its_type_alone():
    def root():
        with pytest.raises(KeyError):
            runtree.trace(run_type="tool")(lambda key: {}[key])("PRIVATE")

    assert with_data(sent_events(runtree.stream_events(root))) == [
        ("on_tool_error", {"error": {"type": "KeyError"}})
    ]


def test_a_failures_cause_is_logged_masked_and_not_sent(caplog):
    def root():
        raise RuntimeError("no answer") from OSError("refused password=" + "hunter" + "2")

    assert "refused" not in str(Call(runtree.stream_events(root)).read())
    assert "OSError: refused password=[REDACTED]" in caplog.text
    assert "hunter2" not in caplog.text


def test_whole_events_are_still_masked():
    start, *_ = sent_events(runtree.stream_events(lambda api_key: "ok", "hunter2"), full=True)
    assert (start["data"], start["metadata"]) == ({"input": {"api_key": "[REDACTED]"}}, {})


def test_select_replaces_the_rule_and_may_build_on_it():
    def select(event):
        return event["data"]["input"] if event["event"].endswith("_start") else public_part(event)["data"]

    sent = sent_events(runtree.stream_events(lambda x: "y", 1), select=select)
    assert sent == [{"x": 1}, {"chunk": "y"}, {"output": "y"}]


class Answer(pydantic.BaseModel):
    text: str


@pytest.mark.parametrize(
    ("returned", "sent"),
    [
        (None, []),
        ("", [""]),
        (0, [0]),
        (float("nan"), [None]),
        ("\ud800", ["\ufffd"]),
        (Answer(text="a"), [{"text": "a"}]),
        (dataclasses.make_dataclass("Point", ["x"])(1), [{"x": 1}]),
        (object(), ["<builtins.object>"]),
    ],
)
def test_select_may_return_anything(returned, sent):
    assert sent_events(runtree.stream_events(int), select=lambda event: returned)[:1] == sent


def test_a_select_that_raises_stops_the_work_and_sends_nothing_in_its_place(collector, caplog):
    def endless():
        while True:
            yield "PRIVATE"

    frames = Call(runtree.stream_events(endless), select=lambda event: event["typo"]).read()
    assert [frame[:2] for frame in frames[1:]] == [
        ("error", {"type": "KeyError"}),
        ("end", {"status": "error"}),
    ]
    assert "KeyError: 'typo'" in caplog.text
    assert "ok" not in [run.status for run in collector.traced_runs]


def test_a_select_that_raises_stop_iteration_leaves_no_silent_gap():
    frames = Call(runtree.stream_events(int), select=lambda event: next(iter([]))).read()
    assert [frame.event for frame in frames] == ["metadata", "error", "end"]


def test_a_log_is_sent_only_on_request():
    with pytest.raises(ValueError, match="select= or full=True"):
        Call(runtree.stream_log(int))
    *_, state = sent_events(runtree.stream_log(lambda: "done", diff=False), full=True)
    assert state["final_output"] == "done"


@given(st.lists(json_values, max_size=4))
def test_any_data_is_one_frame_and_reads_back(values):
    def root():
        for value in values:
            runtree.event("note", value)

    events = sent_events(runtree.stream_events(root))
    assert [event["data"] for event in events if event["event"] == "on_custom_event"] == values
