"""An invoked chat model streams only for a stream that takes its tokens, and its reply stays the same."""

import openai
import pytest
from langchain_core.messages import HumanMessage
from langchain_openai import ChatOpenAI

import runtree
from tests.integrations.langchain.parts import HI, graph_of, read, tokens
from tests.mock_apis import Answer, MockApis

TWO_PROMPTS = [[HumanMessage("a")], [HumanMessage("b")]]


@pytest.fixture
async def server():
    """With clients of its own, since the ones that `ChatOpenAI` shares outlive a test's loop."""
    with MockApis(Answer(["Hel", "lo"])) as server, openai.DefaultHttpxClient() as client:
        async with openai.DefaultAsyncHttpxClient() as async_client:
            server.clients = {"http_client": client, "http_async_client": async_client}
            yield server


def model(server, **options):
    return ChatOpenAI(base_url=f"{server.url}/v1", api_key="none", model="small", **server.clients, **options)


def streamed(server):
    return [bool(request.get("stream")) for request in server.requests]


@pytest.mark.parametrize(
    ("options", "keywords"), [({"n": 2}, {}), ({}, {"n": 2}), ({"extra_body": {"n": 2}}, {})]
)
@pytest.mark.parametrize("method", ["generate", "agenerate"])
async def test_several_choices_stay_apart(server, method, options, keywords):
    stream = runtree.stream_events(
        lambda: getattr(model(server, **options), method)(TWO_PROMPTS[:1], **keywords)
    )
    assert tokens(await read(stream, "async")) == []
    assert [choice.text for choice in stream.result.generations[0]] == ["Hello", "Hello"]


@pytest.mark.parametrize("method", ["invoke", "ainvoke"])
async def test_the_reply_keeps_its_metadata(server, method):
    plain = model(server).invoke("hi")
    stream = runtree.stream_events(lambda: getattr(model(server), method)("hi"))
    assert "".join(tokens(await read(stream, "async"))) == "Hello"
    assert plain.response_metadata["token_usage"]["total_tokens"] == 15
    assert stream.result.response_metadata | {"logprobs": None} == plain.response_metadata
    assert stream.result.usage_metadata == plain.usage_metadata


@pytest.mark.parametrize("method", ["generate", "agenerate"])
@pytest.mark.filterwarnings("ignore:Unexpected type for token usage")  # as without a stream
async def test_a_batch_keeps_its_total_usage(server, method):
    stream = runtree.stream_events(lambda: getattr(model(server), method)(TWO_PROMPTS))
    await read(stream, "async")
    assert streamed(server) == [True, True]
    assert stream.result.llm_output["token_usage"]["total_tokens"] == 30


def test_the_programs_own_stream_after_a_forced_one_is_not_altered(server):
    chat = model(server)
    list(runtree.stream_events(lambda: (chat.invoke("hi"), list(chat.stream("hi")))))
    assert ["stream_options" in request for request in server.requests] == [True, False]


@pytest.mark.parametrize(("options", "total"), [({}, None), ({"stream_usage": True}, 15)])
def test_a_runnable_that_is_streamed_reports_usage_if_it_asks(collector, server, options, total):
    list(runtree.stream_events(model(server, **options), "hi"))
    assert (collector.traced_runs[0].usage or {}).get("total_tokens") == total


@pytest.mark.parametrize("stream", [runtree.stream_events, runtree.stream_log])
@pytest.mark.parametrize(
    ("filters", "tags", "streams"),
    [
        ({"include_types": ["chat_model"]}, [], True),
        ({"include_types": ["tool"]}, [], False),
        ({"exclude_tags": ["quiet"]}, ["quiet"], False),
        ({}, ["nostream"], False),
    ],
)
def test_it_streams_only_if_its_tokens_are_wanted(server, stream, filters, tags, streams):
    list(stream(lambda: model(server).invoke("hi", {"tags": tags}), **filters))
    assert streamed(server) == [streams]


def test_a_closed_handler_forces_nothing(server):
    handler = runtree.EventStreamHandler()
    with runtree.tracing(handlers=[handler]):
        model(server).invoke("hi")
        handler.close()
        model(server).invoke("hi")
    assert streamed(server) == [True, False]


def test_langgraphs_own_token_stream_goes_on_under_a_filter(server):
    graph = graph_of(("node", lambda state: {"messages": [model(server).invoke("hi")]}))
    stream = runtree.stream_events(
        lambda: [chunk.content for chunk, _ in graph.stream(HI, stream_mode="messages")],
        include_types=["tool"],
    )
    list(stream)
    assert list(filter(None, stream.result)) == ["Hel", "lo"]
