"""Each API's requests and replies, in runtree's one shape."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtree.model.cost import Billing, cost_of
from runtree.model.joining import join
from runtree.model.messages import to_message
from runtree.model.providers import anthropic, openai
from tests.mock_apis import ROUTES, Answer

APIS = openai.APIS | {"/messages": anthropic.APIS["/v1/messages"]}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
WEATHER = {"name": "weather", "description": "Looks outside"}
IMAGE = {"type": "image", "source": {"url": "https://example.com/sky.png"}}
CALL = {"id": "call-1", "name": "weather", "arguments": {"city": "Oslo"}}
SENT_CALL = {"name": "weather", "arguments": '{"city": "Oslo"}'}
REASONING = {"type": "reasoning", "content": "I should look"}


def read_body(route, body):
    reader = APIS[route].reader()
    reader.read_body(body)
    return reader


def read_events(route, events):
    reader = APIS[route].reader()
    joined = join([to_message(chunk) for event in events if (chunk := reader.read_event(event))])
    return reader, joined


@pytest.mark.parametrize(
    ("route", "request_body"),
    {
        "/chat/completions": {
            "messages": [
                {"role": "developer", "content": "Be brief"},
                {"role": "user", "content": [{"type": "text", "text": "Rain?"}, IMAGE]},
                {
                    "role": "assistant",
                    "content": "Looking",
                    "reasoning_content": "I should look",
                    "tool_calls": [{"id": "call-1", "type": "function", "function": SENT_CALL}],
                },
                {"role": "tool", "tool_call_id": "call-1", "content": "Sunny"},
                {"role": "user", "content": "Thanks"},
            ],
            "tools": [{"type": "function", "function": WEATHER | {"parameters": SCHEMA}}, {"type": "search"}],
        },
        "/responses": {
            "instructions": "Be brief",
            "input": [
                {"role": "user", "content": [{"type": "input_text", "text": "Rain?"}, IMAGE]},
                {"type": "reasoning", "id": "rs_1", "summary": [{"text": "I should look"}]},
                {"id": "msg_1", "role": "assistant", "content": [{"type": "output_text", "text": "Looking"}]},
                {"type": "function_call", "id": "fc_1", "call_id": "call-1"} | SENT_CALL,
                {"type": "function_call_output", "call_id": "call-1", "output": "Sunny"},
                {"role": "user", "content": "Thanks"},
            ],
            "tools": [{"type": "function", "parameters": SCHEMA} | WEATHER, {"type": "search"}],
        },
        "/messages": {
            "system": [{"type": "text", "text": "Be brief", "cache_control": {"type": "ephemeral"}}],
            "messages": [
                {"role": "user", "content": [{"type": "text", "text": "Rain?"}, IMAGE]},
                {
                    "role": "assistant",
                    "content": [
                        {"type": "thinking", "thinking": "I should look", "signature": "signed"},
                        {"type": "text", "text": "Looking"},
                        {"type": "tool_use", "id": "call-1", "name": "weather", "input": {"city": "Oslo"}},
                    ],
                },
                {
                    "role": "user",
                    "content": [
                        {"type": "tool_result", "tool_use_id": "call-1", "content": "Sunny"},
                        {"type": "text", "text": "Thanks"},
                    ],
                },
            ],
            "tools": [WEATHER | {"input_schema": SCHEMA}, {"type": "search"}],
        },
    }.items(),
)
def test_one_conversation_reads_the_same_from_each_api(route, request_body):
    sent, parameters = json.dumps(request_body), request_body | {"temperature": 0}
    assert APIS[route].take_inputs(parameters) == {
        "messages": [
            {"role": "system", "content": "Be brief"},
            {"role": "user", "content": "Rain?", "parts": [IMAGE]},
            {"role": "assistant", "content": "Looking", "parts": [REASONING], "tool_calls": [CALL]},
            {"role": "tool", "content": "Sunny", "tool_call_id": "call-1"},
            {"role": "user", "content": "Thanks"},
        ],
        "tools": [WEATHER | {"parameters": SCHEMA}, {"type": "search"}],
    }
    assert (parameters, json.dumps(request_body)) == ({"temperature": 0}, sent)


texts = st.lists(st.text(min_size=1, max_size=5), max_size=4)
calls = st.lists(st.dictionaries(st.text(max_size=3), st.text(max_size=3), max_size=2), max_size=3)


@given(st.sampled_from(["/chat/completions", "/responses", "/messages"]), texts.filter(bool), texts, calls)
def test_a_streams_chunks_add_up_to_the_whole_reply(route, tokens, reasoning, arguments):
    tool_calls = [(f"call-{number}", "tool", given) for number, given in enumerate(arguments)]
    answer, (body_of, events_of) = Answer(tokens, reasoning, tool_calls, cached_tokens=4), ROUTES[route]
    request = {"model": "m", "stream_options": {"include_usage": True}}
    whole = read_body(route, body_of(answer, request))
    streamed, joined = read_events(route, events_of(answer, request))
    assert (joined, streamed.usage, streamed.finish_reason) == (whole.whole, whole.usage, whole.finish_reason)
    assert joined["content"] == "".join(tokens)
    assert [call["arguments"] for call in joined.tool_calls] == arguments


def test_running_totals_in_a_chat_stream_are_not_added_up():
    events = [{"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": n}} for n in range(1, 6)]
    assert read_events("/chat/completions", events)[0].usage == {
        "input_tokens": 10,
        "output_tokens": 5,
        "total_tokens": 15,
    }


def test_reasoning_that_is_counted_in_the_total_alone_is_output():
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 45, "cost": 0.25}
    reader = read_body(
        "/chat/completions", {"usage": usage | {"completion_tokens_details": {"reasoning_tokens": 30}}}
    )
    assert (reader.usage["output_tokens"], reader.usage["cost"]) == (35, 0.25)


@pytest.mark.parametrize(("model", "output_tokens"), [("gemini-2.5-flash", 35), ("another", 5)])
def test_what_gemini_counts_only_in_the_total_is_reasoning(model, output_tokens):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 45}
    reader = read_body("/chat/completions", {"model": model, "usage": usage})
    assert (reader.usage["output_tokens"], reader.usage["total_tokens"]) == (output_tokens, 45)


def test_a_refusal_a_custom_tool_and_an_old_style_function():
    custom = {"id": "call-2", "type": "custom", "custom": {"name": "shell", "input": "[1]"}}
    turn = {"content": None, "refusal": "No", "tool_calls": [custom], "function_call": SENT_CALL}
    assert read_body("/chat/completions", {"choices": [{"message": turn}]}).whole == {
        "role": "assistant",
        "content": "No",
        "tool_calls": [{"id": "call-2", "name": "shell", "arguments": "[1]"}, CALL | {"id": None}],
    }


def test_a_response_that_searched_and_ran_out_of_tokens():
    search = {"type": "web_search_call", "id": "ws_1"}
    output = [search, {"type": "message", "id": "m", "role": "assistant", "content": "So"}]
    body = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}, "output": output}
    reader = read_body("/responses", body | {"usage": {"input_tokens": 3}, "service_tier": "flex"})
    assert reader.whole == {"role": "assistant", "content": "So", "parts": [search]}
    assert (reader.finish_reason, reader.usage["web_searches"]) == ("max_output_tokens", 1)
    assert reader.terms == (("service_tier", "flex"),)


def test_a_tool_that_anthropic_runs_itself_is_no_call_for_the_program():
    block = {"type": "server_tool_use", "id": "srv-1", "name": "web_search", "input": {}}
    cached = {"cache_creation_input_tokens": 7, "cache_creation": {"ephemeral_1h_input_tokens": 7}}
    deltas = [{"type": "input_json_delta", "partial_json": text} for text in ('{"q":', ' "rain"}')]
    reader, joined = read_events(
        "/messages",
        [
            {"type": "message_start", "message": {"usage": {"input_tokens": 3, "output_tokens": 1} | cached}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": 0},
            {
                "type": "message_delta",
                "usage": {"output_tokens": 9, "server_tool_use": {"web_search_requests": 1}},
            },
        ],
    )
    assert joined == {"role": "assistant", "content": "", "parts": [block | {"input": {"q": "rain"}}]}
    assert reader.usage == {
        "input_tokens": 10,
        "output_tokens": 9,
        "total_tokens": 19,
        "input_token_details": {"cache_creation": 7, "ephemeral_1h_input_tokens": 7},
        "web_searches": 1,
    }


def iteration(kind, input_tokens, output_tokens, **more):
    return {"type": kind, "input_tokens": input_tokens, "output_tokens": output_tokens, **more}


@pytest.mark.parametrize(
    ("iterations", "counts"),
    [
        ([iteration("compaction", 150_000, 3000), iteration("message", 20, 5)], (150_020, 3005)),
        ([iteration("compaction", 150_000, 3000)], (150_020, 3005)),
        (
            [iteration("message", 30, 2, cache_read_input_tokens=4), iteration("fallback_message", 20, 5)],
            (54, 7),
        ),
    ],
)
def test_anthropic_counts_some_tokens_only_by_iteration(iterations, counts):
    reported = {"input_tokens": 20, "output_tokens": 5, "output_tokens_details": {"thinking_tokens": 3}}
    usage = read_body("/messages", {"usage": reported | {"iterations": iterations}}).usage
    assert (usage["input_tokens"], usage["output_tokens"], usage["total_tokens"]) == (*counts, sum(counts))
    assert usage["output_token_details"] == {"reasoning": 3}


@pytest.mark.parametrize(
    ("advisor", "cost"), [("claude-sonnet-4-5", 0.001 + 0.003 + 0.015), ("unlisted", None)]
)
def test_an_advisor_is_priced_as_its_own_model(advisor, cost):
    iterations = [iteration("message", 1000, 0), iteration("advisor_message", 1000, 1000, model=advisor)]
    usage = read_body("/messages", {"usage": {"iterations": iterations}}).usage
    assert (usage["total_tokens"], usage["advisors"][advisor]["total_tokens"]) == (1000, 2000)
    assert cost_of(usage, "claude-haiku-4-5", Billing("anthropic")) == pytest.approx(cost)


def test_a_stream_that_was_compacted_and_fell_back_to_another_model():
    fallback = {"type": "fallback", "from": {"model": "first"}, "to": {"model": "second"}}
    reader, joined = read_events(
        "/messages",
        [
            {"type": "message_start", "message": {"model": "first"}},
            {
                "type": "content_block_start",
                "index": 0,
                "content_block": {"type": "compaction", "content": None},
            },
            {
                "type": "content_block_delta",
                "index": 0,
                "delta": {"type": "compaction_delta", "content": "So far"},
            },
            {"type": "content_block_stop", "index": 0},
            {"type": "content_block_start", "index": 1, "content_block": fallback},
            {"type": "content_block_stop", "index": 1},
        ],
    )
    assert (reader.model, joined["parts"]) == (
        "second",
        [{"type": "compaction", "content": "So far"}, fallback],
    )
