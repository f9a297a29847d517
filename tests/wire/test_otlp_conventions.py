"""What the attributes of other libraries become. tests/server/otlp drives the real ones."""

import json

import pytest

from runtree.wire import otlp, records
from tests.wire.otlp_requests import START_US, TRACE, as_json, request, span

SECRET = "sk-proj-abcdefghijklmnopqrstuvwx"
CHAT, LLM = {"gen_ai.operation.name": "chat"}, {"openinference.span.kind": "LLM"}
FAILED = {"code": 2, "message": "it broke"}
CALL = {"id": "c1", "name": "weather", "arguments": {"city": "北京"}}
ARGUMENTS = json.dumps(CALL["arguments"])
HISTORY = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Weather?"},
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "content": "sunny", "tool_call_id": "c1"},
]
REPLY = {"role": "assistant", "content": "Sunny.", "finish_reason": "stop"}
OPENAI_CALLS = [{"id": "c1", "type": "function", "function": {"name": "weather", "arguments": ARGUMENTS}}]
OPENAI_HISTORY = [*HISTORY[:2], {"role": "assistant", "tool_calls": OPENAI_CALLS}, HISTORY[3]]


def read(attributes=(), events=(), *, resource=(), library="", project=None, **fields):
    """Both encodings must give the same."""
    sent = request(span(attributes, events, **fields), resource=resource, library=library)
    decoded = otlp.decode(sent.SerializeToString(), project=project)
    assert otlp.decode_parsed(as_json(sent), project=project) == decoded
    assert decoded.refusals == []
    return decoded.entries[0]


def text(content):
    return {"type": "text", "content": content}


def flattened(prefix, items):
    return {
        f"{prefix}.{index}.{key}": value for index, item in enumerate(items) for key, value in item.items()
    }


GENAI = {
    "gen_ai.system_instructions": [text("Be brief.")],
    "gen_ai.input.messages": [
        {"role": "user", "parts": [text("Weather?")]},
        {"role": "assistant", "parts": [{"type": "tool_call", **CALL, "arguments": ARGUMENTS}]},
        {"role": "user", "parts": [{"type": "tool_call_response", "id": "c1", "response": "sunny"}]},
    ],
    "gen_ai.output.messages": [{"role": "assistant", "parts": [text("Sunny.")], "finish_reason": "stop"}],
}
OPENINFERENCE = flattened(
    "llm.input_messages",
    [
        {"message.role": "system", "message.content": "Be brief."},
        {"message.role": "user", "message.contents.0.message_content.text": "Weather?"},
        {
            "message.role": "model",
            "message.tool_calls.0.tool_call.id": "c1",
            "message.tool_calls.0.tool_call.function.name": "weather",
            "message.tool_calls.0.tool_call.function.arguments": ARGUMENTS,
        },
        {"message.role": "tool", "message.content": "sunny", "message.tool_call_id": "c1"},
    ],
) | {
    "llm.output_messages.0.message.role": "assistant",
    "llm.output_messages.0.message.content": "Sunny.",
    "llm.finish_reason": "stop",
}
OPENLLMETRY = flattened(
    "gen_ai.prompt",
    [
        HISTORY[0],
        {"role": "user", "content": '[{"type": "text", "text": "Weather?"}]'},
        {"role": "assistant", **flattened("tool_calls", [CALL | {"arguments": ARGUMENTS}])},
        HISTORY[3],
    ],
) | flattened("gen_ai.completion", [REPLY])
EVENT_BODIES = [
    ("gen_ai.system.message", {"content": "Be brief."}),
    ("gen_ai.user.message", {"content": "Weather?"}),
    ("gen_ai.assistant.message", {"tool_calls": OPENAI_CALLS}),
    ("gen_ai.tool.message", {"content": "sunny", "id": "c1"}),
    ("gen_ai.choice", {"index": 0, "finish_reason": "stop", "message": {"content": "Sunny."}}),
]
RAW = {"gen_ai.prompt": json.dumps(OPENAI_HISTORY)}, {"gen_ai.completion": json.dumps([REPLY])}
CONVERSATIONS = {
    "genai": (CHAT | {key: json.dumps(value) for key, value in GENAI.items()}, []),
    "genai structures": (CHAT | GENAI, []),
    "genai details": (CHAT, [("gen_ai.client.inference.operation.details", GENAI)]),
    "genai events": (CHAT, EVENT_BODIES),
    "azure events": (
        CHAT,
        [(name, {"gen_ai.event.content": json.dumps(body)}) for name, body in EVENT_BODIES],
    ),
    "first genai events": (CHAT, [("gen_ai.content.prompt", RAW[0]), ("gen_ai.content.completion", RAW[1])]),
    "openinference": (LLM | OPENINFERENCE, []),
    "openinference backwards": (dict(reversed((LLM | OPENINFERENCE).items())), []),
    "openllmetry": ({"llm.request.type": "chat"} | OPENLLMETRY, []),
}


@pytest.mark.parametrize("convention", CONVERSATIONS)
def test_each_convention_gives_the_same_conversation(convention):
    run = read(*CONVERSATIONS[convention])
    assert (run.run_type, run.inputs, run.outputs) == ("chat_model", {"messages": HISTORY}, REPLY)
    assert (run.metadata, run.events) == (None, None)


def test_messages_are_in_the_order_of_their_numbers():
    history = [{"role": "user", "content": str(number)} for number in range(12)]
    attributes = dict(sorted(flattened("gen_ai.prompt", history).items()))
    assert read(CHAT | attributes).inputs == {"messages": history}


def test_the_raw_request_makes_up_for_dropped_attributes():
    some = {key: value for key, value in OPENINFERENCE.items() if ".0." not in key}
    raw = {"input.value": json.dumps({"messages": OPENAI_HISTORY}), "input.mime_type": "application/json"}
    run = read(LLM | some | raw, dropped_attributes_count=4)
    assert run.inputs == {"messages": HISTORY}
    assert run.metadata["otel.dropped_attributes_count"] == 4


def test_json_that_was_cut_short_is_kept_as_text():
    cut = json.dumps(GENAI["gen_ai.input.messages"])[:50]
    assert read(CHAT | {"gen_ai.input.messages": cut}).inputs == {
        "messages": [{"role": "user", "content": cut}]
    }
    assert read({"input.value": cut, "input.mime_type": "application/json"}).inputs == {"input": cut}


def test_further_choices_are_alternatives():
    choices = [{"role": "assistant", "parts": [text(word)]} for word in ("a", "b")]
    outputs = read(CHAT | {"gen_ai.output.messages": choices}).outputs
    assert outputs == {
        "role": "assistant",
        "content": "a",
        "alternatives": [{"role": "assistant", "content": "b"}],
    }


@pytest.mark.parametrize(
    ("attributes", "run_type"),
    [
        ({}, "chain"),
        ({"openinference.span.kind": "AGENT", "llm.model_name": "m"}, "chain"),
        ({"openinference.span.kind": "prompt"}, "prompt"),
        ({"openinference.span.kind": "LLM", "llm.prompts": ["1 + 1 ="]}, "llm"),
        ({"gen_ai.operation.name": "generate_content"}, "chat_model"),
        ({"gen_ai.operation.name": "invoke_agent", "gen_ai.request.model": "m"}, "chain"),
        ({"gen_ai.operation.name": "retrieval"}, "retriever"),
        ({"gen_ai.request.model": "m"}, "chat_model"),
        ({"traceloop.span.kind": "tool"}, "tool"),
        ({"traceloop.span.kind": "workflow"}, "chain"),
        ({"llm.request.type": "embedding"}, "embedding"),
        ({"langsmith.span.kind": "retriever", "gen_ai.operation.name": "embeddings"}, "retriever"),
    ],
)
def test_run_types(attributes, run_type):
    assert read(attributes).run_type == run_type


@pytest.mark.parametrize(
    "attributes",
    [
        {
            "gen_ai.usage.input_tokens": 100,
            "gen_ai.usage.output_tokens": 7,
            "gen_ai.usage.cache_read.input_tokens": 80,
        },
        {
            "gen_ai.usage.prompt_tokens": "100",
            "gen_ai.usage.completion_tokens": "7",
            "gen_ai.usage.cache_read_input_tokens": 80,
        },
        {
            "llm.token_count.prompt": 100,
            "llm.token_count.completion": 7,
            "llm.token_count.prompt_details.cache_read": 80,
        },
        # Two conventions at once, and cached tokens that were counted apart.
        {
            "gen_ai.usage.input_tokens": 20,
            "llm.token_count.prompt": 20,
            "llm.token_count.completion": 7,
            "llm.token_count.total": 27,
            "gen_ai.usage.cache_read_input_tokens": 80,
        },
    ],
)
def test_usage_is_read_and_priced(attributes):
    run = read(CHAT | attributes | {"gen_ai.request.model": "gpt-4o-mini", "gen_ai.system": "OpenAI"})
    assert run.usage == {
        "input_tokens": 100,
        "output_tokens": 7,
        "total_tokens": 107,
        "input_token_details": {"cache_read": 80},
        "cost": pytest.approx((20 * 0.15 + 80 * 0.075 + 7 * 0.6) / 1e6),
    }
    assert run.metadata == {"ls_provider": "openai", "ls_model_name": "gpt-4o-mini"}


@pytest.mark.parametrize(
    ("provider", "model"),
    [
        ("anthropic", "claude-haiku-4-5"),
        ("gcp.gemini", "gemini-2.5-flash"),
        ("gcp.vertex_ai", "gemini-2.5-flash"),
        ("azure.ai.openai", "gpt-4o"),
        ("aws.bedrock", "amazon.nova-pro-v1:0"),
        ("mistral_ai", "mistral-large-latest"),
        ("x_ai", "grok-3"),
    ],
)
def test_the_conventions_providers_have_prices(provider, model):
    named = {"gen_ai.provider.name": provider, "gen_ai.request.model": model}
    assert read(CHAT | named | {"gen_ai.usage.input_tokens": 1000}).usage["cost"] > 0


@pytest.mark.parametrize(
    "cost", [{"llm.cost.total": 3.0}, {"llm.cost.prompt": 1.0, "llm.cost.completion": 2.0}]
)
def test_a_senders_cost_stands(cost):
    assert read(LLM | cost | {"llm.model_name": "gpt-4o", "llm.token_count.prompt": 1}).usage["cost"] == 3


def test_documents():
    found = [
        {
            "document.id": "d1",
            "document.content": "Paris",
            "document.score": 0.5,
            "document.metadata": '{"p": 1}',
        }
    ]
    document = {"page_content": "Paris", "metadata": {"p": 1}, "id": "d1", "score": 0.5}
    run = read(
        {"openinference.span.kind": "RETRIEVER", "input.value": "where"}
        | flattened("retrieval.documents", found)
    )
    assert (run.inputs, run.outputs) == ({"query": "where"}, {"documents": [document]})
    run = read(
        {"reranker.query": "where"}
        | flattened("reranker.input_documents", found * 2)
        | flattened("reranker.output_documents", found)
    )
    assert (run.inputs, run.outputs) == (
        {"query": "where", "documents": [document] * 2},
        {"documents": [document]},
    )


def test_an_openllmetry_workflow():
    run = read(
        {
            "traceloop.span.kind": "workflow",
            "traceloop.entity.input": '{"args": [1], "kwargs": {}}',
            "traceloop.entity.output": '"done"',
            "traceloop.association.properties.user_id": "u1",
            "traceloop.association.properties.tenant": "acme",
        }
    )
    assert (run.inputs, run.outputs) == ({"args": [1], "kwargs": {}}, {"output": "done"})
    assert run.metadata == {"traceloop.span.kind": "workflow", "tenant": "acme", "user_id": "u1"}


def test_other_attributes_are_metadata_and_the_service_is_described_at_its_root():
    given = {"http.route": "/ask", "n": 0, "ok": False, "list": [1.5, ""], "none": None, "llm.tools.0.x": 1}
    known = {"session.id": "t1", "user.id": 7, "tag.tags": ["a"], "metadata": '{"tenant": "acme"}'}
    resource = {"service.name": "shop", "service.version": "2"}
    expected = given | {"thread_id": "t1", "user_id": 7, "tenant": "acme"}
    root = read(given | known, resource=resource)
    assert (root.metadata, root.tags) == (resource | expected, ["a"])
    child = read(given | known, resource=resource, parent_span_id=b"parent!!")
    assert child.metadata == {"service.name": "shop"} | expected


def test_a_value_of_an_unexpected_type_is_not_lost():
    odd = {"metadata": "[1]", "gen_ai.usage.input_tokens": "many", "gen_ai.request.model": 4}
    assert read(CHAT | odd).metadata == odd


def test_links_are_metadata():
    run = read(links=[{"trace_id": TRACE, "span_id": b"\x01" * 8}])
    assert run.metadata == {"otel.links": [{"trace_id": TRACE.hex(), "span_id": "01" * 8}]}


def test_the_project():
    service, named = {"service.name": "shop"}, {"openinference.project.name": "named"}
    assert read(resource={"service.name": "unknown_service:node"}).project is None
    assert read(resource=service).project == "shop"
    assert read(resource=service, project="header").project == "header"
    assert read(resource=service | named, project="header").project == "named"
    own = {"langsmith.span.kind": "chain", "langsmith.trace.session_name": "own"}
    assert read(own, project="header").project == "own"


def test_the_last_exception_of_a_failed_span_is_its_error():
    first = {"exception.type": "KeyError", "exception.message": "k"}
    last = {"exception.type": "ValueError", "exception.message": "bad", "exception.stacktrace": "Traceback"}
    run = read(events=[("exception", first), ("exception", last), ("exception", last)], status=FAILED)
    assert (run.status, run.error) == (
        "error",
        {"type": "ValueError", "message": "bad", "traceback": "Traceback"},
    )
    assert [(event["name"], event["data"]) for event in run.events] == [("exception", first)]
    handled = read(events=[("exception", first)])
    assert (handled.status, handled.error, len(handled.events)) == ("ok", None, 1)
    bare = read({"error.type": "429"}, status=FAILED)
    assert (bare.status, bare.error) == ("error", {"type": "429", "message": "it broke", "traceback": ""})


@pytest.mark.parametrize(
    ("kind", "status"),
    [("asyncio.exceptions.CancelledError", "cancelled"), ("langgraph.errors.GraphInterrupt", "interrupted")],
)
def test_a_cancellation_or_a_pause_is_no_failure(kind, status):
    run = read(events=[("exception", {"exception.type": kind})], status=FAILED)
    assert (run.status, run.error) == (status, None)


def test_langsmiths_exception_is_a_failure_whatever_the_status():
    wrapped = {"exception.type": "Exception", "exception.message": "ValueError('bad')"}
    run = read({"langsmith.span.kind": "tool"}, [("exception", wrapped)], status={"code": 1})
    assert (run.status, run.error["type"], run.error["message"]) == ("error", "ValueError", "bad")


@pytest.mark.parametrize("status", ["cancelled", "interrupted"])
def test_a_stop_that_langsmith_marks_as_deliberate_is_no_failure(status):
    marked = {"langsmith.span.kind": "tool", "langsmith.metadata.ls_run_status": status}
    run = read(marked, [("exception", {"exception.type": "Exception", "exception.message": "Stop('now')"})])
    assert (run.status, run.error) == (status, None)


def test_anthropics_compactions_and_the_conventions_audio_are_counted():
    counts = {"input_tokens": 20, "output_tokens": 5, "audio.input_tokens": 8}
    attributes = {f"gen_ai.usage.{name}": count for name, count in counts.items()}
    usage = read(CHAT | attributes | {"anthropic.usage.compaction.input_tokens": 900}).usage
    assert (usage["total_tokens"], usage["input_token_details"]) == (925, {"audio": 8})


def test_the_first_token():
    assert read(CHAT | {"gen_ai.response.time_to_first_chunk": 0.25}).first_token_us == START_US + 250_000
    run = read(CHAT, [("gen_ai.content.completion.chunk", {})] * 3)
    assert (run.first_token_us, run.events) == (START_US + 1000, None)


@pytest.mark.parametrize("convention", CONVERSATIONS)
def test_no_secret_is_kept(convention):
    attributes, events = json.loads(json.dumps(CONVERSATIONS[convention]).replace("Weather?", SECRET))
    attributes |= {
        "http.request.header.authorization": ["Basic hunter2"],
        "db.password": "hunter2",
        "url.full": "https://me:hunter2@example.com/",
        "llm.invocation_parameters": '{"api_key": "hunter2"}',
        "settings": '{"password": "hunter2"}',
        "tag.tags": [SECRET],
        "llm.model_name": SECRET,
        "session.id": SECRET,
        SECRET: 1,
    }
    events += [(SECRET, {"token": "hunter2"}), ("exception", {"exception.message": SECRET})]
    resource = {"service.name": SECRET, "process.command_args": ["app", "--password", "hunter2"]}
    stored = records.encode(read(attributes, events, resource=resource, name=SECRET, status=FAILED)).decode()
    assert "[REDACTED]" in stored
    assert SECRET not in stored
    assert "hunter2" not in stored


def test_a_secret_in_a_tools_structured_result_is_masked():
    part = {"type": "tool_call_response", "id": "c1", "response": {"user": "me", "password": "hunter2"}}
    run = read(CHAT | {"gen_ai.input.messages": [{"role": "tool", "parts": [part]}]})
    assert json.loads(run.inputs["messages"][0]["content"]) == {"user": "me", "password": "[REDACTED]"}
