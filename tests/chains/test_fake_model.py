import asyncio

import pytest

import runtree
from runtree.chains import FakeChatModel, StrParser
from tests.chains.calling import chunks_of, output_of
from tests.stream.reading import chunks, read, statuses

USAGE = {"input_tokens": 10, "output_tokens": 2, "total_tokens": 12}


def test_replies_come_in_turn_and_start_again():
    model = FakeChatModel(["one", "", ["t", "wo"]])
    assert [model.invoke("q").content for _ in range(4)] == ["one", "", "two", "one"]


async def test_text_streams_word_by_word_with_its_spaces(reader):
    streamed = await chunks_of(FakeChatModel([" a  b\nc"], delay=0.001), "q", reader)
    assert [chunk.content for chunk in streamed] == [" ", "a  ", "b\n", "c"]


async def test_usage_is_counted_once(way, collector):
    await output_of(FakeChatModel([["a", {"content": "b", "usage": USAGE}]]) | StrParser(), "q", way)
    [root] = collector.traced_runs
    assert (root.usage, root.total_usage, root.child_runs[0].usage) == (None, USAGE, USAGE)


async def test_a_tool_calls_fragments_merge(way):
    reply = [
        {"tool_calls": [{"id": "1", "name": "search", "arguments": '{"q": '}]},
        {"tool_calls": [{"arguments": '"cats"}'}]},
    ]
    message = await output_of(FakeChatModel([reply]), "q", way)
    assert message.tool_calls == [{"id": "1", "name": "search", "arguments": {"q": "cats"}}]


def test_changing_a_chunk_does_not_change_the_next_reply():
    model = FakeChatModel([{"content": "a", "usage": USAGE}])
    for chunk in model.stream("q"):
        chunk["usage"].clear()
        chunk["content"] = "changed"
    assert model.invoke("q") == {"role": "assistant", "content": "a", "usage": USAGE}


async def test_an_exception_in_a_reply_is_raised(way, collector):
    with pytest.raises(TimeoutError, match="slow"):
        await output_of(FakeChatModel([["a", TimeoutError("slow")]]), "q", way)
    assert statuses(collector) == {"FakeChatModel": "error"}


@pytest.mark.parametrize("is_async", [False, True])
async def test_an_invoked_model_streams_only_under_a_stream(is_async, reader):
    class Tokens(runtree.CallbackHandler):
        def on_chunk(self, run, chunk):
            heard.append(chunk)

    heard, model = [], FakeChatModel([["a", {"content": "b", "usage": USAGE}]])
    reply = await output_of(model, "q", "ainvoke" if is_async else "invoke", handlers=[Tokens()])
    assert heard == []

    stream = runtree.stream_events(lambda: (model.ainvoke if is_async else model.invoke)("q"))
    events = await read(stream, reader)
    assert [chunk.content for chunk in chunks(events, "FakeChatModel")] == ["a", "b"]
    assert stream.result == reply == {"role": "assistant", "content": "ab", "usage": USAGE}


async def test_an_async_delay_can_be_cancelled(collector):
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(FakeChatModel(["a"], delay=1000).ainvoke("q"), 0.01)
    assert statuses(collector) == {"FakeChatModel": "cancelled"}


@pytest.mark.parametrize(
    ("replies", "options", "message"),
    [
        ("hello", {}, r"replies='hello'.*list of replies"),
        ([], {}, r"replies=\[\].*list of replies"),
        ([3], {}, r"3 is no chunk.*use text"),
        ([[{"text": "a"}]], {}, r"'text'.*dict with content"),
        (["a"], {"delay": -1}, r"delay=-1.*seconds"),
    ],
)
def test_a_wrong_option_raises_at_once(replies, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        FakeChatModel(replies, **options)
