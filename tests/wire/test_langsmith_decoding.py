import copy
import json
import random

import pytest
from langchain_core import messages as lc
from langchain_core.load import dumpd

from runtree.model.snapshot import snapshot
from runtree.store.checking import checked
from runtree.wire import records
from runtree.wire.langsmith_decoding import read_feedback, read_run, run_entries
from runtree.wire.langsmith_errors import read_error

ROOT, CHILD = "01a2eeae-251b-7d5a-a7d0-f5efc2af7c2d", "01a2eeae-2523-70aa-abcf-4676da353148"
ORDER = f"20270107T054519899205Z{ROOT}.20270107T054519907832Z{CHILD}"
START_US = 1_799_300_719_907_832
USER, HELLO = {"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}
CALL = {"id": "c1", "name": "weather", "arguments": {"city": "Oslo"}}
CALLING = {"role": "assistant", "content": "", "tool_calls": [CALL]}
RESULT = {"role": "tool", "content": "Sunny", "tool_call_id": "c1"}
COUNTS = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
OPENAI_COUNTS = {"prompt_tokens": 10, "completion_tokens": 5}
PYTHON_TRACEBACK = "Traceback (most recent call last):\n  File \"a.py\", line 1\nKeyError: 'city'\n"


def decoded(**fields):
    return read_run({"id": CHILD, "dotted_order": ORDER} | fields)[0]


def constructed(name, **fields):
    """As LangChain.js writes an object."""
    return {"lc": 1, "type": "constructor", "id": ["langchain_core", "messages", name], "kwargs": fields}


def test_the_dotted_order_stands_in_for_what_is_missing():
    entry = decoded()
    assert (entry.trace_id, entry.parent_run_id, entry.start_us) == (ROOT, ROOT, START_US)
    assert (entry.span_id, entry.parent_span_id) == ("abcf4676da353148", "a7d0f5efc2af7c2d")
    assert decoded(dotted_order="nonsense", id=CHILD.upper().replace("-", "")).trace_id == CHILD


@pytest.mark.parametrize(
    "time",
    ["2027-01-07T05:45:20Z", "2027-01-07 05:45:20", "2027-01-07T06:45:20+01:00", 1799300720000, 1799300720.0],
)
def test_spellings_of_a_time(time):
    assert decoded(end_time=time).end_us == 1_799_300_720_000_000


def test_an_end_in_milliseconds_is_not_before_the_start():
    assert decoded(end_time=START_US // 1000).end_us == START_US


@pytest.mark.parametrize(
    ("text", "status", "kind", "message"),
    [
        (f"KeyError('city')\n\n{PYTHON_TRACEBACK}", "error", "KeyError", "city"),
        (f'Refusal("it\'s\\nlate"){PYTHON_TRACEBACK}', "error", "Refusal", "it's\nlate"),
        (f"OSError(2, 'missing'){PYTHON_TRACEBACK}", "error", "OSError", "2, 'missing'"),
        (PYTHON_TRACEBACK, "error", "KeyError", "'city'"),
        ("TypeError: no city", "error", "TypeError", "no city"),
        ("no city\n\nRangeError: no city\n    at tool (a.js:1:1)", "error", "RangeError", "no city"),
        ("Note: lookup(city) failed", "error", "Error", "Note: lookup(city) failed"),
        ("CancelledError()", "cancelled", "CancelledError", ""),
        ("stopped\n\nAbortError: stopped", "cancelled", "AbortError", "stopped"),
        ("[]\n\nGraphInterrupt: []\n    at interrupt (a.js:1:1)", "interrupted", "GraphInterrupt", "[]"),
        (f"ParentCommand(Command()){PYTHON_TRACEBACK}", "ok", "ParentCommand", "Command()"),
    ],
)
def test_errors(text, status, kind, message):
    read_status, error = read_error(text)
    assert (read_status, error["type"], error["message"]) == (status, kind, message)


@pytest.mark.parametrize(
    "error",
    [
        "GraphInterrupt((Interrupt(value='May I?', id='i1', response_schema=None),))",
        'GraphInterrupt: [{"id": "i1", "value": "May I?"}]',
    ],
)
def test_a_paused_node_keeps_its_question_and_marks_its_graph(error):
    node, graph = read_run({"id": CHILD, "dotted_order": ORDER, "tags": ["graph:step:1"], "error": error})
    assert [event["data"] for event in node.events] == [{"id": "i1", "value": "May I?"}]
    assert (node.status, node.error, graph.id, graph.status) == ("interrupted", None, ROOT, "interrupted")


LANGCHAIN_MESSAGES = [
    lc.HumanMessage([{"type": "text", "text": "See"}, {"type": "image", "url": "https://example.com/a.png"}]),
    lc.AIMessage("", tool_calls=[{"id": "c1", "name": "weather", "args": {}}], usage_metadata=COUNTS),
    lc.AIMessage([{"type": "thinking", "thinking": "Hm"}], response_metadata={"stop_reason": "end_turn"}),
    lc.ToolMessage("No", tool_call_id="c1", status="error", artifact=[1]),
    lc.ChatMessage("Well", role="critic", id="own"),
]


@pytest.mark.parametrize("message", LANGCHAIN_MESSAGES)
@pytest.mark.parametrize("serialise", [dumpd, lc.BaseMessage.model_dump, lc.message_to_dict])
def test_langchains_messages_come_out_as_runtree_records_the_objects(message, serialise):
    expected = snapshot(message).data
    assert decoded(run_type="llm", inputs={"messages": [[serialise(message)]]}).inputs == {
        "messages": [expected]
    }
    assert decoded(run_type="chain", inputs={"a": {"b": [serialise(message)]}}).inputs == {
        "a": {"b": [expected]}
    }


OPENAI_CALL = {
    "id": "c1",
    "type": "function",
    "function": {"name": "weather", "arguments": '{"city": "Oslo"}'},
}
ANTHROPIC_CALL = {"type": "tool_use", "id": "c1", "name": "weather", "input": {"city": "Oslo"}}
AI_SDK_CALL = {"type": "tool-call", "toolCallId": "c1", "toolName": "weather", "input": {"city": "Oslo"}}
AI_SDK_RESULT = {"type": "tool-result", "toolCallId": "c1", "output": {"type": "text", "value": "Sunny"}}
CONVERSATIONS = [
    [USER, CALLING, RESULT],
    [["human", "Hi"], {"role": "assistant", "content": None, "tool_calls": [OPENAI_CALL]}, RESULT],
    [
        {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
        {"role": "assistant", "content": [ANTHROPIC_CALL]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "Sunny"}]},
    ],
    ["Hi", {"role": "assistant", "content": [AI_SDK_CALL]}, {"role": "tool", "content": [AI_SDK_RESULT]}],
    [
        constructed("HumanMessage", content="Hi"),
        constructed(
            "AIMessageChunk",
            tool_calls=[{"id": "c1", "name": "weather", "args": {"city": "Oslo"}}],
            tool_call_chunks=[{"id": "c1", "name": "weather", "args": '{"city": "Oslo"}', "index": 0}],
        ),
        constructed("ToolMessage", content="Sunny", tool_call_id="c1"),
    ],
]


@pytest.mark.parametrize("turns", CONVERSATIONS)
def test_conversations(turns):
    entry = decoded(run_type="llm", inputs={"messages": turns, "model": "gpt-4o"})
    assert entry.inputs == {"messages": [USER, CALLING, RESULT], "model": "gpt-4o"}
    assert (entry.run_type, entry.model) == ("chat_model", "gpt-4o")


REPLIES = [
    HELLO | {"usage": COUNTS},
    {"output": HELLO | {"usage": COUNTS}},
    {"message": HELLO, "usage_metadata": COUNTS},
    {"messages": [HELLO], "usage_metadata": COUNTS},
    {"choices": [{"message": HELLO}], "usage": OPENAI_COUNTS},
    {"object": "response", "output": [HELLO], "usage": COUNTS},
    {
        "role": "assistant",
        "content": [{"type": "text", "text": "Hello"}],
        "stop_reason": None,
        "usage": COUNTS,
    },
    {
        "generations": [[{"message": dumpd(lc.AIMessage("Hello"))}]],
        "llm_output": {"token_usage": OPENAI_COUNTS},
    },
    {
        "generations": [[{"message": constructed("AIMessage", content="Hello")}]],
        "llmOutput": {"tokenUsage": {"promptTokens": 10, "completionTokens": 5}},
    },
]


@pytest.mark.parametrize("outputs", REPLIES)
def test_replies(outputs):
    entry = decoded(run_type="llm", outputs=outputs)
    assert (entry.run_type, entry.outputs, entry.usage) == ("chat_model", HELLO, COUNTS)


@pytest.mark.parametrize(
    "value",
    [
        {"messages": [{"speaker": "Ada"}]},
        {"choices": ["a", "b"]},
        {"generations": 3},
        {"output": "Hello"},
        {"role": "admin"},
        {"role": "assistant", "content": "Hello", "confidence": 0.9},
        {"choices": [{"message": HELLO}], "sources": ["atlas"]},
    ],
)
def test_what_a_program_added_or_shaped_itself_is_kept(value):
    entry = decoded(run_type="llm", inputs=value, outputs=value)
    assert entry.inputs == value
    assert entry.outputs == (HELLO | {"sources": ["atlas"]} if "sources" in value else value)


def test_a_stated_cost_is_kept_and_usage_counts_once():
    usage = COUNTS | {"input_cost": 1, "output_cost": 0.5, "input_cost_details": {"cache_read": 0.1}}
    metadata = {"usage_metadata": usage, "ls_model_name": "gpt-4o"}
    entry = decoded(run_type="llm", extra={"metadata": metadata}, outputs=HELLO | {"usage_metadata": COUNTS})
    assert entry.usage == COUNTS | {"cost": 1.5}
    chain = decoded(run_type="chain", outputs={"usage_metadata": COUNTS}, prompt_tokens=10)
    assert chain.usage is None


def test_a_patch_changes_only_what_it_gives():
    [entry] = read_run({"id": CHILD, "dotted_order": ORDER, "run_type": "llm", "inputs": {}}, is_patch=True)
    assert (entry.run_type, entry.inputs, entry.start_us, entry.metadata) == (None,) * 4


EXPORT = {
    "id": ROOT,
    "name": "agent",
    "run_type": "chain",
    "status": "success",
    "start_time": "2027-01-07 05:45:19.899205",
    "end_time": "2027-01-07 05:45:21",
    "prompt_tokens": 10,
    "tags": ["graph:step:1"],
    "events": [{"name": "note", "time": "2027-01-07T05:45:20Z", "kwargs": {"a": 1}}],
    "child_runs": [
        {
            "id": CHILD,
            "run_type": "LLM",
            "start_time": "2027-01-07T05:45:19.907832",
            "first_token_time": "2027-01-07T05:45:20",
            "metadata": {"ls_model_name": "gpt-4o", "conversation_id": "t1"},
            "prompt_token_details": {"raw": {"cache_read": 4}},
            "total_cost": "0.25",
            "error": "TypeError: no city",
            **OPENAI_COUNTS,
        }
    ],
}


def test_an_export_with_nested_children():
    root, child = run_entries(EXPORT)
    assert (root.usage, child.trace_id, child.parent_run_id) == (None, ROOT, ROOT)
    assert child.usage == COUNTS | {"input_token_details": {"cache_read": 4}, "cost": 0.25}
    assert (child.first_token_us, child.metadata["thread_id"]) == (1_799_300_720_000_000, "t1")


SECRET = "sk-proj-abcdefghijklmnopqrstuvwxyz0123456789"
ODD = [
    None,
    True,
    0,
    -1,
    10**400,
    1e308,
    float("nan"),
    "",
    "\0\ud800",
    SECRET,
    [],
    {},
    [[]],
    [None],
    {"": {}},
]
ODD += [[SECRET], {SECRET: SECRET}, USER, ROOT, "llm", "interrupted"]


def places(value):
    for key, item in enumerate(value) if type(value) is list else value.items():
        yield value, key
        if type(item) in (list, dict):
            yield from places(item)


def test_a_damaged_run_is_refused_or_fit_to_store():
    chance, kept = random.Random(1), 0
    for _ in range(2000):
        run = EXPORT | {
            "run_type": chance.choice(["llm", "chain", "embedding"]),
            "dotted_order": ORDER[:58],
            "inputs": {"messages": chance.choice(CONVERSATIONS), "tools": [OPENAI_CALL]},
            "outputs": chance.choice(REPLIES),
            "extra": {
                "metadata": {"ls_model_name": "gpt-4o", "usage_metadata": chance.choice([COUNTS, None])}
            },
            "key": "right",
            "run_id": ROOT,
            "score": 1,
            "comment": "Good",
        }
        run = json.loads(json.dumps(run))
        for holder, key in chance.sample(list(places(run)), 3):
            holder[key] = copy.deepcopy(chance.choice(ODD))
        try:
            entries = [*run_entries(run), read_feedback(run)]
        except ValueError as error:
            encoded = str(error).encode()
        else:
            kept += 1
            encoded = records.encode([checked(entry, None)[0] for entry in entries])
        assert SECRET.encode() not in encoded
    assert kept > 1000
