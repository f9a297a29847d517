import pytest

import runtree
from runtree import Message
from runtree.model import limits
from runtree.model.fields import Keyed
from runtree.model.joining import Joiner, join
from tests.model.helpers import streamed


def reply(*chunks):
    return streamed(chunks, run_type="chat_model").outputs


def calling(**fragment):
    return {"tool_calls": [fragment]}


@pytest.mark.parametrize(
    ("chunks", "joined"),
    [
        ([], None),
        ([0], 0),
        ([""], ""),
        (["a", "b"], "ab"),
        ([1, 2], [1, 2]),
        ([{"a": 1}, {"b": 2}], [{"a": 1}, {"b": 2}]),
        (["a", "b", 1, "c"], ["ab", 1, "c"]),
        ([Keyed(a="x"), Keyed(b=1), Keyed(a="y")], {"a": "xy", "b": 1}),
        (
            [Message(role="assistant", content=None), Message(content="a")],
            {"role": "assistant", "content": "a"},
        ),
    ],
)
def test_how_chunks_join(chunks, joined):
    assert join(chunks) == joined


def test_many_pieces_keep_their_order():
    pieces = [f"{number} " for number in range(5000)]
    assert streamed(pieces).outputs == {"output": "".join(pieces)}
    assert reply(*pieces) == {"role": "assistant", "content": "".join(pieces)}


def test_reasoning_joins_apart_from_the_content():
    def thinking(text):
        return {"content": [{"type": "thinking", "thinking": text}]}

    assert reply(thinking("Let me "), thinking("see"), "Yes", {"content": "", "finish_reason": "stop"}) == {
        "role": "assistant",
        "content": "Yes",
        "parts": [{"type": "reasoning", "content": "Let me see"}],
        "finish_reason": "stop",
    }


def test_interleaved_tool_calls_merge_by_index():
    assert reply(
        calling(index=0, id="a", name="add", arguments='{"x"'),
        calling(index=1, id="b", function={"name": "now", "arguments": ""}),
        calling(index=0, arguments=": 1}"),
    )["tool_calls"] == [
        {"id": "a", "name": "add", "arguments": {"x": 1}},
        {"id": "b", "name": "now", "arguments": {}},
    ]


@pytest.mark.parametrize("index", [None, 0])
def test_a_new_id_starts_another_call_and_broken_arguments_stay_text(index):
    assert reply(
        calling(index=index, id="a", name="add", arguments={"x": 1}),
        calling(index=index, id="b", name="add", arguments='{"x'),
        calling(index=index, arguments='": '),
    )["tool_calls"] == [
        {"id": "a", "name": "add", "arguments": {"x": 1}},
        {"id": "b", "name": "add", "arguments": '{"x": '},
    ]


def test_joined_text_is_cut_with_a_count_while_the_reader_gets_it_all(collector):
    @runtree.trace
    def produce():
        yield from ["中" * 100_000] * 50

    assert sum(map(len, produce())) == 5_000_000
    kept, mark = collector.traced_runs[0].outputs["output"].split("<")
    assert limits.TEXT_BYTES - 2048 < len(kept.encode()) <= limits.TEXT_BYTES
    assert mark == f"cut: {15_000_000 - len(kept.encode())} more bytes>"


def test_a_reply_that_is_cut_keeps_its_usage_and_finish_reason():
    last = {"content": "", "usage": {"output_tokens": 9}, "finish_reason": "length"}
    run = streamed([*["word " * 200_000] * 12, last], run_type="chat_model")
    assert run.outputs["content"].endswith(" more bytes>")
    assert (run.usage["output_tokens"], run.outputs["finish_reason"]) == (9, "length")


def test_chunks_with_no_size_are_bounded_too():
    joiner = Joiner(100 * limits.ITEM_BYTES)
    for number in range(1000):
        joiner.add(number)
    *kept, mark = joiner.result()
    assert kept == list(range(len(kept)))
    assert len(kept) <= 100
    assert mark.startswith("<cut: ")
