"""Each way of calling each API gives one run, and gives the program what it would have got anyway."""

import asyncio
import gc
import json
import pickle

import anthropic
import openai
import pydantic
import pytest

import runtree
from tests.integrations.sdks.clients import (
    CHAT,
    CHAT_ENDPOINTS,
    COMPLETIONS,
    MESSAGES,
    QUESTION,
    RESPONSES,
    STREAM_WAYS,
    WHOLE_WAYS,
    call,
    create,
    entered,
    helper,
    label,
    lazy_raw,
    lines,
    parse,
    settled,
    stream,
    taken,
)
from tests.mock_apis import Answer, frames
from tests.support import outline, shapes

both_kinds = pytest.mark.parametrize("is_async", [False, True], ids=label)
each_api = pytest.mark.parametrize("endpoint", [CHAT, RESPONSES, MESSAGES], ids=label)
whole_and_streamed = pytest.mark.parametrize("way", [create, stream], ids=label)
each_stream = pytest.mark.parametrize("way", STREAM_WAYS, ids=label)

KEY = "sk-proj-" + "a1B2c3D4" * 6
LONG = Answer(tokens=[f"{number} " for number in range(20)])
USAGE = {
    "input_tokens": 100,
    "output_tokens": 30,
    "total_tokens": 130,
    "input_token_details": {"cache_read": 80},
    "output_token_details": {"reasoning": 20},
}
# 20 fresh input tokens, 80 cached and 30 of output, at each model's price per million
COSTS = {"openai": (20 * 0.15 + 80 * 0.075 + 30 * 0.6) / 1e6, "anthropic": (20 * 1 + 80 * 0.1 + 30 * 5) / 1e6}


def plain(value):
    if isinstance(value, list):
        return list(map(plain, value))
    return (type(value), value.model_dump(warnings=False)) if hasattr(value, "model_dump") else value


async def outcome(work):
    try:
        return plain(await work)
    except Exception as error:
        return type(error), str(error)


async def same_as_untraced(make):
    runtree.uninstrument()
    untraced = await outcome(make())
    runtree.instrument()
    assert await outcome(make()) == untraced
    return untraced


@both_kinds
@pytest.mark.parametrize("way", WHOLE_WAYS + STREAM_WAYS, ids=label)
@pytest.mark.parametrize("endpoint", CHAT_ENDPOINTS, ids=label)
async def test_a_call_is_one_whole_run(collector, server, clients, endpoint, way, is_async):
    server.answers = [
        Answer(
            tokens=["你好", " there"],
            reasoning=["Let me ", "think"],
            tool_calls=[("call-1", "weather", {"city": "Oslo"}), ("call-2", "time", {})],
            input_tokens=100,
            cached_tokens=80,
            output_tokens=30,
            reasoning_tokens=20,
            gzip=True,
        )
    ]
    await same_as_untraced(lambda: call(clients, endpoint, way, is_async))

    [run] = collector.traced_runs
    assert server.requests[0] == server.requests[1]
    assert (run.name, run.run_type, run.status, run.child_runs) == (endpoint.name, "chat_model", "ok", [])
    assert (run.model, run.inputs) == (endpoint.arguments["model"], {"messages": QUESTION})
    assert run.outputs == {
        "role": "assistant",
        "content": "你好 there",
        "parts": [{"type": "reasoning", "content": "Let me think"}],
        "tool_calls": [
            {"id": "call-1", "name": "weather", "arguments": {"city": "Oslo"}},
            {"id": "call-2", "name": "time", "arguments": {}},
        ],
        "id": "reply-1",
        "usage": USAGE,
        "finish_reason": {"stop": "tool_calls", "end_turn": "tool_use"}.get(
            endpoint.finish_reason, "completed"
        ),
    }
    assert run.usage == USAGE | {"cost": pytest.approx(COSTS[endpoint.sdk])}
    assert (run.time_to_first_token_ms is not None) == (way in STREAM_WAYS)


@both_kinds
@pytest.mark.parametrize("way", [create, stream, lines], ids=label)
@pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")  # the SDK says so of this API
async def test_a_text_completion(collector, clients, way, is_async):
    await call(clients, COMPLETIONS, way, is_async)
    [run] = collector.traced_runs
    assert (run.run_type, run.inputs, run.outputs) == ("llm", {"prompt": "Hi"}, {"output": "Hello there"})
    assert run.metadata["finish_reason"] == "stop"
    assert run.usage["cost"] == pytest.approx((10 * 1.5 + 5 * 2) / 1e6)


@both_kinds
@pytest.mark.parametrize("options", [{}, {"encoding_format": "float"}])
async def test_embeddings(collector, clients, options, is_async):
    embeddings = clients.client("openai", is_async).embeddings
    reply = await settled(embeddings.create(model="text-embedding-3-small", input=["a", "b"], **options))
    [run] = collector.traced_runs
    assert reply.data[1].embedding == [0.5, 0.25, 0.125]
    assert (run.run_type, run.inputs) == ("embedding", {"input": ["a", "b"]})
    assert run.outputs == {"embeddings": 2, "dimensions": 3}
    assert run.usage == {"input_tokens": 10, "total_tokens": 10, "cost": pytest.approx(10 * 0.02 / 1e6)}


@each_api
async def test_parameters_are_those_that_were_sent(collector, server, clients, endpoint):
    extras = {"extra_body": {"top_k": 4}, "extra_headers": {"x-secret": "hidden"}}
    await call(clients, endpoint, create, service_tier="auto", **extras)
    [run] = collector.traced_runs
    sent = {
        key: value for key, value in server.requests[0].items() if key not in ("model", "messages", "input")
    }
    assert sent.keys() >= {"top_k", "service_tier"}
    assert run.metadata == {
        "ls_provider": endpoint.sdk,
        "ls_model_name": endpoint.arguments["model"],
        "parameters": sent,
    }


@both_kinds
@pytest.mark.parametrize("endpoint", [CHAT, MESSAGES], ids=label)
async def test_messages_from_an_iterator_reach_the_server_and_the_run(
    collector, server, clients, endpoint, is_async
):
    await call(clients, endpoint, create, is_async, messages=iter(QUESTION))
    assert server.requests[0]["messages"] == collector.traced_runs[0].inputs["messages"] == QUESTION


@pytest.mark.parametrize("endpoint", [CHAT, MESSAGES], ids=label)
async def test_a_history_holds_the_sdks_own_objects_as_they_were(collector, server, clients, endpoint):
    server.answers = [Answer(tool_calls=[("call-1", "weather", {"city": "Oslo"})])]
    reply = await call(clients, endpoint, create)
    turn = reply.choices[0].message if endpoint is CHAT else {"role": "assistant", "content": reply.content}
    history = [*QUESTION, turn]
    await call(clients, endpoint, create, messages=history)
    history.append(QUESTION[0])
    calls = [{"id": "call-1", "name": "weather", "arguments": {"city": "Oslo"}}]
    assert collector.traced_runs[1].inputs["messages"] == [
        *QUESTION,
        {"role": "assistant", "content": "Hello there", "tool_calls": calls},
    ]


@whole_and_streamed
async def test_further_choices_are_alternatives(collector, clients, way):
    await call(clients, CHAT, way, n=3)
    reply = collector.traced_runs[0].outputs
    assert [reply["content"], *(other["content"] for other in reply["alternatives"])] == ["Hello there"] * 3


async def test_a_stream_is_not_made_to_report_its_usage(collector, server, clients):
    list(clients.resource(CHAT).create(**CHAT.arguments, stream=True))
    assert "stream_options" not in server.requests[0]
    assert collector.traced_runs[0].usage is None


@whole_and_streamed
@each_api
async def test_usage_of_all_zeros_is_unknown(collector, server, clients, endpoint, way):
    server.answers = [Answer(input_tokens=0, output_tokens=0)]
    await call(clients, endpoint, way)
    [run] = collector.traced_runs
    assert (run.usage, run.outputs.get("usage"), run.outputs["content"]) == (None, None, "Hello there")


@both_kinds
@pytest.mark.parametrize("way", [stream, lines], ids=label)
@each_api
async def test_a_stream_that_is_answered_in_plain_json(collector, server, clients, endpoint, way, is_async):
    [body] = frames("/" + endpoint.path.replace(".", "/"), Answer(), endpoint.arguments)[1]
    server.answers = [Answer(body=body)]
    await same_as_untraced(lambda: call(clients, endpoint, way, is_async))
    [run] = collector.traced_runs
    assert (run.outputs["content"], run.usage["total_tokens"]) == ("Hello there", 15)
    # Only the SDK's own stream keeps the reply from the program.
    assert (run.error and run.error["type"]) == ("ProviderError" if way is stream else None)


@both_kinds
@pytest.mark.parametrize("way", [stream, lines], ids=label)
async def test_events_that_are_labelled_as_json(collector, server, clients, way, is_async):
    events = frames("/chat/completions", Answer(), CHAT.arguments | {"stream": True})[1]
    server.answers = [Answer(body=b"".join(events))]
    await same_as_untraced(lambda: call(clients, CHAT, way, is_async))
    [run] = collector.traced_runs
    assert (run.status, run.outputs["content"]) == ("ok", "Hello there")


async def test_the_model_is_the_one_that_answered(collector, server, clients):
    server.answers = [Answer(extra={"model": "gpt-4o-mini-2024-07-18"})]
    await call(clients, CHAT, stream, model="my-deployment")
    [run] = collector.traced_runs
    assert (run.model, run.metadata["ls_model_name"]) == ("gpt-4o-mini-2024-07-18", "my-deployment")
    assert run.usage["cost"] == pytest.approx((10 * 0.15 + 5 * 0.6) / 1e6)


async def test_azure(collector, server):
    with openai.AzureOpenAI(azure_endpoint=server.url, api_key="none", api_version="2024-10-21") as client:
        client.chat.completions.create(**CHAT.arguments)
    assert collector.traced_runs[0].outputs["content"] == "Hello there"


async def test_other_requests_have_no_run(collector, server, clients):
    server.answers = [Answer(body={"input_tokens": 3})]
    counted = clients.resource(MESSAGES).count_tokens(model="claude-haiku-4-5", messages=QUESTION)
    assert (counted.input_tokens, collector.traced_runs) == (3, [])


@both_kinds
@each_api
@pytest.mark.parametrize("way", [stream, helper, lines], ids=label)
async def test_tokens_reach_a_stream(clients, endpoint, way, is_async):
    async def answer():
        await call(clients, endpoint, way, is_async)

    events = [event async for event in runtree.stream_events(answer, include_types=["chat_model"])]
    phases = ["start", "stream", "stream", "end"]
    assert outline(events) == [(f"on_chat_model_{phase}", endpoint.name) for phase in phases]
    assert [event["data"]["chunk"].content for event in events[1:3]] == ["Hello", " there"]
    assert json.loads(json.dumps(events[-1]))["data"]["output"]["usage"]["total_tokens"] == 15


@both_kinds
@each_api
async def test_closing_a_stream_of_events_stops_the_call(collector, server, clients, endpoint, is_async):
    server.answers = [Answer(tokens=["a "] * 20_000)]
    resource, streams = clients.resource(endpoint, is_async), []

    def answer():
        streams.append(resource.create(**endpoint.arguments, stream=True))
        list(streams[0])

    async def answer_later():
        streams.append(await resource.create(**endpoint.arguments, stream=True))
        async for _ in streams[0]:
            pass

    async with runtree.stream_events(answer_later if is_async else answer) as events:
        async for event in events:
            if event["event"] == "on_chat_model_stream":
                break
    async with asyncio.timeout(10):
        while not collector.traced_runs:
            await asyncio.sleep(0.005)
    [run] = collector.find(run_type="chat_model")
    assert (run.status, streams[0].response.is_closed) == ("cancelled", True)


async def test_calls_between_two_tokens_are_not_the_models_children(collector, clients):
    with runtree.span("root"):
        for _ in clients.resource(MESSAGES).create(**MESSAGES.arguments, stream=True):
            runtree.trace(name="show")(lambda: None)()
    assert shapes(collector) == [("root", ["anthropic.messages", *["show"] * 7])]


async def test_a_traced_model_over_an_sdk_streams_and_counts_once(collector, clients):
    @runtree.trace(run_type="chat_model")
    def model():
        with clients.resource(MESSAGES).stream(**MESSAGES.arguments) as reply:
            yield from reply.text_stream

    chunks = [event["data"]["chunk"] for event in runtree.stream_events(model) if "chunk" in event["data"]]
    assert [chunk.content for chunk in chunks] == ["Hello", " there"]
    assert collector.traced_runs[0].total_usage["total_tokens"] == 15


async def test_concurrent_calls_keep_apart(collector, server, clients):
    server.answers = [lambda request: Answer(tokens=list(request["messages"][0]["content"]))]
    resource = clients.resource(CHAT, is_async=True)
    questions = [[{"role": "user", "content": f"question {number}"}] for number in range(30)]
    await asyncio.gather(*(stream(resource, CHAT.arguments | {"messages": asked}) for asked in questions))
    pairs = [(run.inputs["messages"][0]["content"], run.outputs["content"]) for run in collector.traced_runs]
    assert sorted(pairs) == sorted((asked[0]["content"],) * 2 for asked in questions)


@pytest.mark.parametrize("way", [create, stream, lazy_raw, lines], ids=label)
@pytest.mark.parametrize("count", [2, None])
async def test_an_async_call_waits_for_async_hooks(clients, way, count):
    heard = []

    class Slow(runtree.CallbackHandler):
        async def on_end(self, run):
            await asyncio.sleep(0.01)
            heard.append(run.name)

    with runtree.tracing(handlers=[Slow()]):
        await call(clients, CHAT, way, True, count)
    assert heard == [CHAT.name]


@pytest.mark.parametrize("endpoint", [CHAT, MESSAGES], ids=label)
async def test_a_stream_is_the_sdks_own_and_its_response_is_left_as_it_was(collector, clients, endpoint):
    events = clients.resource(endpoint).create(**endpoint.arguments, stream=True)
    assert type(events) is {"openai": openai, "anthropic": anthropic}[endpoint.sdk].Stream
    list(events)
    assert pickle.loads(pickle.dumps(events.response)).status_code == 200
    assert not vars(events.response).keys() & {"close", "iter_bytes"}


@both_kinds
@each_api
@whole_and_streamed
async def test_a_providers_error(collector, server, clients, endpoint, way, is_async):
    server.answers = [Answer(status=429)]
    kind, text = await same_as_untraced(lambda: call(clients, endpoint, way, is_async))
    [run] = collector.traced_runs
    assert (run.status, run.outputs, run.usage) == ("error", None, None)
    assert (kind.__name__, text) == ("RateLimitError", run.error["message"])


@each_api
async def test_a_retried_call_is_one_run(collector, server, clients, endpoint, monkeypatch):
    server.answers = [Answer(status=500), Answer()]
    resource = clients.resource(endpoint, max_retries=1)
    monkeypatch.setattr(resource._client, "_calculate_retry_timeout", lambda *args, **kwargs: 0)
    await stream(resource, endpoint.arguments)
    [run] = collector.traced_runs
    assert (len(server.requests), run.status, run.outputs["content"]) == (2, "ok", "Hello there")


@both_kinds
@each_api
@each_stream
async def test_a_stream_that_is_cut_keeps_what_arrived(collector, server, clients, endpoint, way, is_async):
    server.answers = [Answer(tokens=LONG.tokens, cut_after=6)]
    kind, _ = await same_as_untraced(lambda: call(clients, endpoint, way, is_async))
    [run] = collector.traced_runs
    assert (run.status, run.error["type"]) == ("error", kind.__name__)
    assert (
        run.outputs["content"]
        == {"stop": "0 1 2 3 4 ", "completed": "0 1 2 ", "end_turn": "0 1 2 3 "}[endpoint.finish_reason]
    )


@both_kinds
@pytest.mark.parametrize("way", [stream, lines], ids=label)
@pytest.mark.parametrize(
    ("endpoint", "events"),
    [
        (CHAT, [{"choices": [{"delta": {"content": "So "}}]}, {"error": {"message": "Overloaded"}}]),
        (
            RESPONSES,
            [
                {"type": "response.output_text.delta", "delta": "So "},
                {"type": "response.failed", "response": {"error": {"message": "Overloaded"}, "output": []}},
            ],
        ),
        (
            MESSAGES,
            [
                {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "So "}},
                {"type": "error", "error": {"message": "Overloaded"}},
            ],
        ),
    ],
    ids=label,
)
async def test_an_error_inside_a_stream(collector, server, clients, endpoint, events, way, is_async):
    server.answers = [Answer(events=events)]
    await same_as_untraced(lambda: call(clients, endpoint, way, is_async))
    [run] = collector.traced_runs
    assert (run.status, run.outputs["content"]) == ("error", "So ")
    assert "Overloaded" in run.error["message"]


@both_kinds
@each_api
@each_stream
async def test_a_stream_that_is_left_early(collector, server, clients, endpoint, way, is_async):
    server.answers = [LONG]
    await call(clients, endpoint, way, is_async, count=6)
    [run] = collector.traced_runs
    assert (run.status, run.error) == ("cancelled", None)
    assert run.outputs["content"].startswith("0 1 ")
    assert "19" not in run.outputs["content"]


@both_kinds
@each_api
@each_stream
async def test_a_stream_that_is_never_read(collector, clients, endpoint, way, is_async):
    await call(clients, endpoint, way, is_async, count=0)
    assert [(run.status, run.outputs) for run in collector.traced_runs] == [("cancelled", None)]


@each_api
@pytest.mark.parametrize("read", [0, 4])
@pytest.mark.filterwarnings("ignore::ResourceWarning")  # the SDK leaves an unread stream's socket open
async def test_a_stream_that_is_dropped(collector, server, clients, endpoint, read):
    server.answers = [LONG]
    events = clients.resource(endpoint).create(**endpoint.arguments, stream=True)
    for _ in range(read):
        next(events)
    del events
    if not read:
        gc.collect()
    assert [run.status for run in collector.traced_runs] == ["cancelled"]


@each_api
async def test_an_async_stream_that_is_dropped(collector, server, clients, endpoint):
    server.answers = [LONG]
    async for _ in await clients.resource(endpoint, True).create(**endpoint.arguments, stream=True):
        break
    async with asyncio.timeout(10):
        while not collector.traced_runs:
            gc.collect()  # OpenAI's async stream refers to itself
            await asyncio.sleep(0.005)
    assert [run.status for run in collector.traced_runs] == ["cancelled"]


@each_api
async def test_a_long_stream_that_no_handler_follows_is_whole_and_in_order(
    collector, server, clients, endpoint
):
    tokens = [f"{number} " for number in range(300)]
    server.answers = [Answer(tokens, reasoning=tokens[:70], tool_calls=[("call-1", "time", {"zone": "UTC"})])]
    await call(clients, endpoint, helper)
    reply = collector.traced_runs[0].outputs
    assert (reply["content"], reply["parts"][0]["content"]) == ("".join(tokens), "".join(tokens[:70]))
    assert reply["tool_calls"] == [{"id": "call-1", "name": "time", "arguments": {"zone": "UTC"}}]


async def test_a_stream_that_is_left_at_its_last_event_is_ok(collector, clients):
    for event in clients.resource(RESPONSES).create(**RESPONSES.arguments, stream=True):
        if event.type == "response.completed":
            break
    assert [(run.status, run.usage["total_tokens"]) for run in collector.traced_runs] == [("ok", 15)]


@each_api
async def test_a_cancelled_task(server, clients, endpoint):
    server.answers = [Answer(tokens=LONG.tokens, hold_after=5)]
    has_token = asyncio.Event()

    class Waker(runtree.RunCollector):
        def on_chunk(self, run, chunk):
            has_token.set()

    with runtree.tracing(handlers=[collector := Waker()]):
        task = asyncio.create_task(call(clients, endpoint, stream, True))
    await has_token.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    [run] = collector.traced_runs
    assert (run.status, run.outputs["content"][:2]) == ("cancelled", "0 ")


async def test_a_reply_that_fails_to_parse_is_still_paid_for(collector, clients):
    class Weather(pydantic.BaseModel):
        degrees: int

    with pytest.raises(pydantic.ValidationError):
        await call(clients, CHAT, parse, response_format=Weather)
    [run] = collector.traced_runs
    assert (run.status, run.outputs["content"], run.usage["total_tokens"]) == ("error", "Hello there", 15)
    assert run.metadata["parameters"]["response_format"]["json_schema"]["name"] == "Weather"


@each_api
@whole_and_streamed
async def test_unknown_fields_are_passed_over(collector, server, clients, endpoint, way):
    server.answers = [Answer(extra={"novelty": {"deep": [1, None]}})]
    await same_as_untraced(lambda: call(clients, endpoint, way))
    assert collector.traced_runs[0].outputs["content"] == "Hello there"


@each_api
@pytest.mark.parametrize("body", [{"choices": None, "usage": "lots"}, [1, 2], b"<html>Bad gateway</html>"])
async def test_a_reply_of_another_shape_is_kept_as_it_came(collector, server, clients, endpoint, body):
    server.answers = [Answer(body=body)]
    await same_as_untraced(lambda: call(clients, endpoint, create))
    [run] = collector.traced_runs
    assert run.outputs == {"body": body.decode() if isinstance(body, bytes) else body}


async def test_an_event_of_another_shape_is_reported_and_the_rest_kept(collector, server, clients, logged):
    tokens = [{"choices": [{"delta": {"content": text}}]} for text in ("a ", "b ")]
    server.answers = [Answer(events=[tokens[0], {"choices": [7]}, tokens[1]])]
    await same_as_untraced(lambda: call(clients, CHAT, stream))
    assert collector.traced_runs[0].outputs["content"] == "a b "
    assert ["was not understood" in message for message in logged()] == [True]


async def test_a_request_without_messages_is_reported_and_kept(collector, clients, logged):
    clients.client("openai").post("/chat/completions", cast_to=object, body={"model": "m", "turns": [1]})
    assert collector.traced_runs[0].inputs == {"model": "m", "turns": [1]}
    assert ["was not understood" in message for message in logged()] == [True]


@each_api
async def test_secrets_are_masked_in_the_run_alone(collector, server, clients, endpoint):
    calls = [("call-1", "login", {"password": "hunter2"})]
    server.answers = [Answer(tokens=["Use ", KEY[:20], KEY[20:]], tool_calls=calls)]
    asked = {"input" if endpoint is RESPONSES else "messages": [{"role": "user", "content": KEY}]}
    resource = clients.resource(endpoint, api_key="the-clients-own")
    events = await stream(resource, endpoint.arguments | asked | {"extra_body": {"api_key": "in-the-body"}})
    recorded = collector.traced_runs[0].to_json().decode()
    assert [
        word for word in (KEY[8:20], "hunter2", "the-clients-own", "in-the-body") if word in recorded
    ] == []
    assert KEY in json.dumps(server.requests)
    assert KEY[20:] in str(events)


@pytest.mark.parametrize("cut_after", [1, None])
async def test_the_start_of_a_key_is_masked_where_a_stream_breaks_off(collector, server, clients, cut_after):
    events = [{"choices": [{"delta": {"content": f"Use {KEY[:18]}"}}]}]
    server.answers = [Answer(events=events, cut_after=cut_after)]
    await outcome(call(clients, CHAT, stream))
    assert collector.traced_runs[0].outputs["content"] == "Use [REDACTED]"


async def test_a_disabled_block_records_nothing(collector, clients):
    with runtree.tracing(enabled=False):
        events = await call(clients, CHAT, stream)
    assert (len(events), collector.traced_runs) == (5, [])


@pytest.mark.parametrize("kind", ["key", "connection_string"])
async def test_an_azure_data_sources_credentials_are_masked(collector, server, clients, kind):
    source = {"parameters": {"index_name": "manuals", "authentication": {kind: "hunter2"}}}
    server.answers = [Answer([prose := "Two-factor authentication: how it works"])]
    await call(clients, CHAT, create, extra_body={"data_sources": [source]})
    assert collector.traced_runs[0].outputs["content"] == prose
    assert collector.traced_runs[0].metadata["parameters"]["data_sources"] == [
        {"parameters": {"index_name": "manuals", "authentication": "[REDACTED]"}}
    ]
    assert server.requests[0]["data_sources"] == [source]


@both_kinds
@pytest.mark.parametrize("is_stream", [False, True])
@pytest.mark.parametrize("gzip", [False, True])
async def test_a_reply_that_is_relayed_undecoded(collector, server, clients, is_async, is_stream, gzip):
    server.answers = [Answer(gzip=gzip)]
    resource = clients.resource(MESSAGES, is_async).with_streaming_response
    async with entered(resource.create(**MESSAGES.arguments, stream=is_stream)) as reply:
        response = reply.http_response
        relayed = b"".join(await taken(response.aiter_raw() if is_async else response.iter_raw()))
    [run] = collector.traced_runs
    assert relayed.startswith(b"\x1f\x8b") == gzip
    assert (run.status, run.outputs["content"], run.usage["total_tokens"]) == ("ok", "Hello there", 15)
