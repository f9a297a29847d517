import asyncio
import json
from contextlib import suppress

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.common.v1.common_pb2 import KeyValueList
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

import runtree
from runtree.model import ids
from runtree.model.state import RUN_TYPES
from runtree.wire import otlp, otlp_attributes, otlp_fields
from tests.export import otlp_mock

SECRET = "sk-proj-abcdefghijklmnopqrstuvwx"
CARRIED = (
    *("id", "trace_id", "parent_run_id", "name", "run_type", "status", "start_time", "end_time"),
    *("inputs", "outputs", "error", "tags", "metadata", "usage", "model", "project"),
)

texts = st.text(max_size=12)
# With the keys that the encoder looks for, over values of any shape.
keys = texts | st.sampled_from(
    [
        "messages",
        "prompt",
        "tools",
        "role",
        "content",
        "parts",
        "tool_calls",
        "tool_call_id",
        "type",
        "name",
        "id",
        "query",
        "finish_reason",
        "parameters",
        "temperature",
        "seed",
        "thread_id",
        "user_id",
        "ls_provider",
        "ls_model_name",
    ]
)
scalars = st.none() | st.booleans() | st.integers() | st.floats() | texts | st.sampled_from(["tool", "text"])
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4)
)
parts = st.fixed_dictionaries(
    {"type": st.sampled_from(["reasoning", "image", "text", "tool_call"]), "content": texts}
)
calls = st.fixed_dictionaries(
    {"id": texts, "name": texts, "arguments": st.dictionaries(texts, st.integers(0, 9))}
)
messages = st.fixed_dictionaries(
    {"role": st.sampled_from(["system", "user", "assistant", "tool"]), "content": texts},
    optional={
        "parts": st.lists(parts | texts, min_size=1, max_size=2),
        "tool_calls": st.lists(calls, min_size=1, max_size=2),
        "tool_call_id": st.text(min_size=1, max_size=4),
        "name": st.text(min_size=1, max_size=4),
    },
)


def recorded(work, **options):
    collector = runtree.RunCollector()
    with runtree.tracing(handlers=[collector], **options):
        work()
    return [run for root in collector.traced_runs for _, run in root.walk()]


def run_of(run_type="chain", inputs=None, outputs=None, *, inside=lambda run: None, name="step", **options):
    def work():
        with runtree.span(name, run_type=run_type, inputs=inputs) as run:
            run.set_outputs(outputs)
            inside(run)

    return recorded(work, **options)[0]


def item_of(run, resource=(), *, content=True, longest_value=None):
    return otlp.Encoder(dict(resource), content=content, longest_value=longest_value).encode(run)


def span_of(item):
    (span,) = otlp_mock.spans_in(otlp.request_of([item]))
    return span


def sent(run, **options):
    return span_of(item_of(run, **options))


def decoded(item):
    (entry,), refusals = otlp.decode(otlp.request_of([item]))
    assert refusals == []
    times = {"start_time": ids.to_iso(entry.start_us), "end_time": ids.to_iso(entry.end_us)}
    return msgspec.structs.asdict(entry) | times


def assert_survives(run):
    read, fields = decoded(item_of(run)), run.to_dict()
    if run.model is None and read["model"] and read["model"] == run.metadata.get("ls_model_name"):
        fields["model"] = read["model"]
    assert {key: read[key] for key in CARRIED} == {key: fields[key] for key in CARRIED}
    assert (read["span_id"], read["parent_span_id"]) == (run.span_id, run.parent_span_id)


@given(
    st.dictionaries(
        texts,
        st.booleans()
        | st.integers(-(2**63), 2**63 - 1)
        | st.floats(allow_nan=False)
        | st.lists(texts)
        | st.builds(str.__mul__, texts, st.sampled_from([1, 11, 127, 1365, 16384])),
    )
)
def test_protobuf_reads_the_fields_as_they_were_written(written):
    read = otlp_mock.attributes(KeyValueList.FromString(otlp_fields.attributes(written, 1)).values)
    assert [(type(value), value) for value in read.values()] == [(type(v), v) for v in written.values()]
    assert list(read) == list(written)


@pytest.mark.parametrize("edge", [1 << 7, 1 << 14, 1 << 21])
def test_lengths_around_each_further_byte(edge):
    for size in range(edge - 12, edge + 2):
        (pair,) = Span.FromString(otlp_fields.attributes({"k": "x" * size})).attributes
        assert len(pair.value.string_value) == size


@given(
    st.sampled_from([kind for kind in RUN_TYPES if kind not in ("llm", "chat_model")]),
    values,
    values,
    st.dictionaries(keys, values, max_size=3),
    st.lists(texts, max_size=2),
    st.text(min_size=1),
)
def test_any_run_survives_a_round_trip(run_type, inputs, outputs, metadata, tags, name):
    assert_survives(run_of(run_type, inputs, outputs, metadata=metadata, tags=tags, name=name, project="p"))


@given(st.lists(messages, max_size=3), messages, st.booleans())
def test_a_conversation_survives_a_round_trip(history, reply, has_more):
    more = {"tools": [{"name": "f", "description": None, "parameters": {}}], "n": 2} if has_more else {}
    assert_survives(run_of("chat_model", {"messages": history, **more}, reply))


@given(st.sampled_from(["llm", "chat_model"]), values, values, st.integers(0, 600))
def test_a_model_run_of_any_shape_is_encoded_and_can_be_cut(run_type, inputs, outputs, most_bytes):
    run = run_of(run_type, inputs, outputs)
    for item in (item_of(run), otlp.shrink(item_of(run), most_bytes)):
        assert decoded(item)["id"] == span_of(item).attributes["runtree.run_id"] == run.id
    assert decoded(item_of(run))["inputs"].keys() == run.inputs.keys()


@pytest.mark.parametrize(
    ("inputs", "outputs"),
    [({"prompt": "1 + 1 =", "n": 1}, "2"), ({"messages": "hi"}, {"choices": []}), ({"question": "?"}, None)],
)
def test_a_text_model_survives_a_round_trip(inputs, outputs):
    assert_survives(run_of("llm", inputs, outputs))


def test_every_status_survives_and_only_an_error_is_a_failure():
    paused = type("GraphInterrupt", (Exception,), {"__module__": "langgraph.errors"})

    def work():
        with runtree.span("root"):
            for error in (ValueError("bad"), asyncio.CancelledError(), paused()):
                with pytest.raises(type(error)), runtree.span("child"):
                    raise error

    runs = recorded(work)
    assert [(run.status, sent(run).raw.status.code) for run in runs] == [
        ("ok", Status.STATUS_CODE_UNSET),
        ("error", Status.STATUS_CODE_ERROR),
        ("cancelled", Status.STATUS_CODE_UNSET),
        ("interrupted", Status.STATUS_CODE_UNSET),
    ]
    for run in runs:
        assert_survives(run)
    failed = sent(runs[1])
    assert (failed.raw.status.message, failed.attributes["error.type"]) == ("ValueError: bad", "ValueError")
    ((name, exception),) = failed.events
    assert (name, exception["exception.stacktrace"]) == ("exception", runs[1].error.traceback)


def test_a_model_call_has_the_genai_attributes():
    history = [
        {"role": "user", "content": [{"type": "text", "text": "Weather?"}]},
        {"role": "assistant", "tool_calls": [{"id": "c1", "function": {"name": "f", "arguments": "{}"}}]},
        {"role": "tool", "content": "sunny", "tool_call_id": "c1"},
    ]

    def answer(run):
        runtree.emit("Sun")
        run.set_usage(
            input_tokens=100,
            output_tokens=7,
            input_token_details={"cache_read": 80, "cache_creation": 10},
            output_token_details={"reasoning": 2},
            model="grok-4-0709",
        )

    run = run_of(
        "chat_model",
        {"messages": history, "tools": [{"name": "f"}]},
        {"role": "assistant", "content": "Sunny.", "finish_reason": "stop", "id": "r1"},
        inside=answer,
        thread_id=7,
        metadata={
            "ls_provider": "xai",
            "ls_model_name": "grok-4",
            "parameters": {"temperature": 0, "seed": 1},
        },
    )
    span = sent(run)
    described = {
        key.removeprefix("gen_ai."): json.loads(value) if key in otlp_attributes.ALWAYS_JSON else value
        for key, value in span.attributes.items()
        if key.startswith("gen_ai.")
    }
    assert described == {
        "operation.name": "chat",
        "provider.name": "x_ai",
        "conversation.id": "7",
        "request.model": "grok-4",
        "request.temperature": 0.0,
        "request.seed": 1,
        "request.stream": True,
        "response.model": "grok-4-0709",
        "response.id": "r1",
        "response.finish_reasons": ["stop"],
        "response.time_to_first_chunk": pytest.approx(run.time_to_first_token_ms / 1000),
        "usage.input_tokens": 100,
        "usage.output_tokens": 7,
        "usage.cache_read.input_tokens": 80,
        "usage.cache_write.input_tokens": 10,
        "usage.reasoning.output_tokens": 2,
        "tool.definitions": [{"type": "function", "name": "f"}],
        "input.messages": [
            {"role": "user", "parts": [{"type": "text", "content": "Weather?"}]},
            {
                "role": "assistant",
                "parts": [{"type": "tool_call", "id": "c1", "name": "f", "arguments": "{}"}],
            },
            {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "sunny"}]},
        ],
        "output.messages": [
            {
                "role": "assistant",
                "parts": [{"type": "text", "content": "Sunny."}],
                "finish_reason": "stop",
                "id": "r1",
            }
        ],
    }
    assert type(described["request.temperature"]) is float
    read = decoded(item_of(run))
    assert (read["usage"], read["first_token_us"]) == (run.usage, run._state.first_chunk_us)
    assert (span.raw.kind, span.raw.flags, span.scope) == (Span.SPAN_KIND_CLIENT, 1, "runtree")


def test_the_genai_names_are_those_of_the_conventions():
    ours = {
        *(value for value in vars(otlp_attributes).values() if isinstance(value, str)),
        *otlp_attributes.TOKEN_COUNTS.values(),
        *(key for key, _ in otlp_attributes.PARAMETERS.values()),
    }
    known = {value for value in vars(gen_ai_attributes).values() if isinstance(value, str)}
    renamed = "gen_ai.usage.cache_write.input_tokens"  # the package still calls it cache_creation
    assert {name for name in ours if name.startswith("gen_ai.")} - known <= {renamed}
    assert set(otlp_attributes.OPERATIONS.values()) <= {
        name.value for name in gen_ai_attributes.GenAiOperationNameValues
    }
    assert set(otlp_attributes.PROVIDERS.values()) <= {
        name.value for name in gen_ai_attributes.GenAiProviderNameValues
    }


def test_tools_and_retrievers_have_theirs():
    tool = sent(run_of("tool", {"city": "北京"}, "晴", name="weather")).attributes
    assert [tool[f"gen_ai.tool.{key}"] for key in ("name", "call.arguments", "call.result")] == [
        "weather",
        '{"city":"北京"}',
        "晴",
    ]
    assert sent(run_of("retriever", {"query": "why"}, [])).attributes["gen_ai.retrieval.query.text"] == "why"


def test_tokens_that_a_child_reports_too_are_counted_once():
    def work():
        with runtree.span("outer", run_type="llm") as outer, runtree.span("inner", run_type="llm") as inner:
            outer.set_usage(input_tokens=10)
            inner.set_usage(input_tokens=10)

    runs = recorded(work)
    assert [sent(run).attributes.get("gen_ai.usage.input_tokens") for run in runs] == [None, 10]
    assert_survives(runs[0])


def test_custom_events_survive_and_those_over_the_limit_are_counted():
    run = run_of(inside=lambda run: [runtree.event("exception", {"n": n}) for n in range(1003)])
    read = decoded(item_of(run))
    assert (read["events"], read["error"]) == (run.events[1:-2], None)
    assert sent(run).raw.dropped_events_count == 3


def failing(run_type, text):
    def work():
        inputs = {"messages": [{"role": "user", "content": text}], "query": text}
        with suppress(ValueError), runtree.span("step", run_type=run_type, inputs=inputs) as run:
            run.set_outputs(text)
            runtree.event("progress", text)
            raise ValueError(text)

    return work


@pytest.mark.parametrize("run_type", RUN_TYPES)
def test_no_secret_is_encoded(run_type):
    metadata = dict.fromkeys(
        ("user_id", "thread_id", "ls_provider", "ls_model_name", "finish_reason"), SECRET
    )
    (run,) = recorded(failing(run_type, SECRET), tags=[SECRET], metadata=metadata, project=SECRET)
    named = run_of(
        run_type, name=SECRET, inside=lambda run: (run.set_usage(model=SECRET), runtree.event(SECRET, 1))
    )
    assert SECRET.encode() not in item_of(run) + item_of(named)


@pytest.mark.parametrize("run_type", RUN_TYPES)
def test_content_can_be_left_out(run_type):
    run = run_of(
        run_type,
        {"query": "private", "prompt": "private"},
        "private",
        inside=lambda _: runtree.event("e", "private"),
    )
    assert b"private" in item_of(run)
    assert b"private" not in item_of(run, content=False)


def test_a_request_names_each_resource_once():
    items = [item_of(run_of(), {"service.name": service}) for service in "aba"]
    request = otlp.request_of(items)
    assert [span.resource["service.name"] for span in otlp_mock.spans_in(request)] == ["a", "a", "b"]
    assert request.count(b"service.name") == 2


@pytest.mark.parametrize("most_bytes", [200_000, 20_000, 3000])
@pytest.mark.parametrize("run_type", ["chain", "chat_model", "tool"])
def test_a_run_that_is_cut_down_fits_and_says_so(run_type, most_bytes):
    (run,) = recorded(failing(run_type, "长 text " * 20_000), tags=["t" * 9000], metadata={"thread_id": "t1"})
    item = otlp.shrink(item_of(run), most_bytes)
    read = decoded(item)
    assert most_bytes / 3 < len(item) <= most_bytes
    assert span_of(item).attributes["runtree.cut"] is True
    assert (read["id"], read["error"]["type"]) == (run.id, "ValueError")
    assert read["metadata"] == run.metadata | {"runtree_cut": True}
    assert "<cut: " in json.dumps(read["inputs"])


def test_a_long_history_that_is_cut_is_still_a_list_of_messages():
    run = run_of("chat_model", {"messages": [{"role": "user", "content": "hi"}] * 5000}, "ok")
    history = json.loads(span_of(otlp.shrink(item_of(run), 5000)).attributes["gen_ai.input.messages"])
    assert history[0] == {"role": "user", "parts": [{"type": "text", "content": "hi"}]}
    assert history[-1]["parts"][0]["content"] == f"<cut: {5001 - len(history)} more items>"


def test_many_small_events_give_way_too():
    run = run_of(inside=lambda run: [runtree.event("tick", n) for n in range(1000)])
    item = otlp.shrink(item_of(run), 2000)
    assert (len(item) <= 2000, span_of(item).raw.dropped_events_count) == (True, 1000)


def test_a_limit_on_values_cuts_the_long_ones_alone():
    span = sent(run_of(inputs={"text": "word " * 1000}, outputs="short"), longest_value=500)
    assert len(span.attributes["input.value"]) <= 500
    assert json.loads(span.attributes["input.value"])["text"].endswith("more bytes>")
    assert span.attributes["output.value"] == "short"
    assert "runtree.cut" not in sent(run_of(), longest_value=200).attributes


PNG = {"type": "blob", "modality": "image", "mime_type": "image/png", "content": "AAAA"}
PDF = PNG | {"modality": "document", "mime_type": "application/pdf"}
LINKED = {"type": "uri", "modality": "image", "uri": "https://example.com/a.png"}
UPLOADED = {"type": "file", "modality": "document", "file_id": "f1"}
PLAIN_DOCUMENT = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "Hi"}}


@pytest.mark.parametrize(
    ("block", "part"),
    [
        ({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}, PNG),
        (
            {"type": "image_url", "image_url": {"url": LINKED["uri"], "detail": "low"}},
            LINKED | {"detail": "low"},
        ),
        ({"type": "input_image", "image_url": LINKED["uri"]}, LINKED),
        (
            {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "mp3"}},
            PNG | {"modality": "audio", "mime_type": "audio/mpeg"},
        ),
        ({"type": "file", "file": {"file_id": "f1"}}, UPLOADED),
        (
            {"type": "input_file", "filename": "a.pdf", "file_data": "data:application/pdf;base64,AAAA"},
            PDF | {"filename": "a.pdf"},
        ),
        ({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}, PNG),
        ({"type": "image", "source": {"type": "url", "url": LINKED["uri"]}}, LINKED),
        ({"type": "document", "source": {"type": "file", "file_id": "f1"}}, UPLOADED),
        ({"type": "file", "base64": "AAAA", "mime_type": "application/pdf"}, PDF),
        (PLAIN_DOCUMENT, PLAIN_DOCUMENT),
        ({"type": "file"}, {"type": "runtree.part", "content": {"type": "file"}}),
    ],
)
def test_media_is_sent_as_the_conventions_parts(block, part):
    run = run_of("chat_model", {"messages": [{"role": "user", "content": [block]}]})
    assert json.loads(sent(run).attributes["gen_ai.input.messages"]) == [{"role": "user", "parts": [part]}]


def test_choices_built_in_tools_and_stop_sequences():
    first, second = ({"role": "assistant", "content": text} for text in "ab")
    run = run_of(
        "chat_model",
        {"messages": [], "tools": [{"name": "f"}, {"type": "web_search"}]},
        first | {"alternatives": [second]},
        metadata={"parameters": {"stop": "END"}},
    )
    attributes = sent(run).attributes
    choices, tools = (
        json.loads(attributes[f"gen_ai.{key}"]) for key in ("output.messages", "tool.definitions")
    )
    assert [choice["parts"] for choice in choices] == [[{"type": "text", "content": text}] for text in "ab"]
    assert tools == [{"type": "function", "name": "f"}, {"type": "web_search", "name": "web_search"}]
    assert attributes["gen_ai.request.stop_sequences"] == ["END"]
    assert_survives(run)


def test_cache_writes_that_langchain_lists_only_by_lifetime_are_sent():
    details = {"cache_creation": 0, "ephemeral_5m_input_tokens": 3, "ephemeral_1h_input_tokens": 4}
    run = run_of("llm", inside=lambda run: run.set_usage(input_tokens=10, input_token_details=details))
    assert sent(run).attributes["gen_ai.usage.cache_write.input_tokens"] == 7
