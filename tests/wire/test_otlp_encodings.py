"""OTLP's two encodings, with bad and random input."""

import json
import random
from contextlib import suppress

import pytest
from google.protobuf.json_format import MessageToDict
from hypothesis import given, settings
from hypothesis import strategies as st

from runtree.wire import otlp, otlp_attributes, records
from runtree.wire.otlp_reading.entries import TooManySpans
from runtree.wire.otlp_reading.spans import BadRequest
from tests.wire.otlp_requests import START_US, as_json, request, span, spans_in
from tests.wire.test_otlp_conventions import CONVERSATIONS, FAILED


def assert_storable(decoded, count=None):
    """Reading an entry back checks the type of each field."""
    assert [records.decode(records.encode(entry)) for entry in decoded.entries] == decoded.entries
    assert count in (None, len(decoded.entries))
    json.dumps(decoded.refusals, ensure_ascii=False).encode()


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"trace_id": b"short"}, "its trace id is '73686f7274', but must be 16 bytes"),
        ({"trace_id": bytes(16)}, "not all zero"),
        ({"span_id": b""}, "its span id is ''"),
        ({"parent_span_id": b"x"}, "its parent's span id is '78'"),
        ({"span_id": b"the same", "parent_span_id": b"the same"}, "it is its own parent"),
        ({"start_time_unix_nano": 0, "end_time_unix_nano": 0}, "neither a start time nor an end time"),
    ],
)
def test_a_bad_span_is_refused_alone(fields, cause):
    sent = request(span(name="a"), span(**fields), span(name="b"))
    for entries, (refusal,) in (otlp.decode(sent.SerializeToString()), otlp.decode_parsed(as_json(sent))):
        assert [entry.name for entry in entries] == ["a", "b"]
        assert refusal.startswith("span 2: ")
        assert cause in refusal


def test_a_span_that_protobuf_cannot_read_is_refused_alone():
    sent = request(span(name="a"), span({"k": "????"}), span(name="b"), resource={"service.name": "shop"})
    entries, (refusal,) = otlp.decode(sent.SerializeToString().replace(b"????", b"\xff\xfe\xff\xfe"))
    assert [(entry.name, entry.project) for entry in entries] == [("a", "shop"), ("b", "shop")]
    assert refusal.startswith("span 2: protobuf cannot read it")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"name": 5}, "$.name"),
        ({"attributes": [{"key": "k", "value": {"intValue": "x"}}]}, "$.attributes[0].value.intValue"),
        ({"startTimeUnixNano": 10**30}, "outside the range"),
        ({"traceId": "g" * 32}, "its trace id"),
    ],
)
def test_a_misshapen_json_span_is_refused_alone(fields, cause):
    parsed = as_json(request(span(), span(name="kept")))
    spans_in(parsed)[0] |= fields
    (entry,), (refusal,) = otlp.decode_parsed(parsed)
    assert (entry.name, cause in refusal) == ("kept", True)


def test_json_as_its_writers_spell_it():
    sent = request(span({"n": 5, "x": 0.5}, span_id=b"\xab" * 8, status=FAILED))
    expected = otlp.decode(sent.SerializeToString())
    assert otlp.decode_parsed(MessageToDict(sent)) == expected  # base64 ids, and enums by name
    parsed = as_json(sent) | {"later": 1}
    (one,) = spans_in(parsed)
    one |= {
        "spanId": "AB" * 8,
        "parentSpanId": "",
        "startTimeUnixNano": START_US * 1000,
        "events": None,
        "later": {},
    }
    one["attributes"][0]["value"]["intValue"] = 5
    assert otlp.decode_parsed(parsed) == expected


def test_odd_times_and_parents_are_put_right():
    sent = request(span(end_time_unix_nano=1000, parent_span_id=bytes(8), name=""))
    (run,) = otlp.decode(sent.SerializeToString()).entries
    assert (run.start_us, run.end_us, run.parent_span_id, run.name) == (START_US, START_US, None, "unnamed")


@pytest.mark.parametrize("parsed", [[], None, {"resourceSpans": 1}, {"resource_spans": []}, {"spans": []}])
def test_what_is_no_request(parsed):
    with pytest.raises(BadRequest):
        otlp.decode_parsed(parsed)


def test_too_many_spans():
    body = request(span(), span()).SerializeToString()
    assert len(otlp.decode(body, most_spans=2).entries) == 2
    with pytest.raises(TooManySpans, match="has 2 spans, and the limit is 1"):
        otlp.decode(body, most_spans=1)


def test_a_large_resource_is_not_copied_to_each_run():
    resource = {"process.command_line": "x " * 20_000, "service.name": "shop"}
    (run,) = otlp.decode(request(span(), resource=resource).SerializeToString()).entries
    assert run.metadata == {"service.name": "shop", "<cut>": "<cut: 1 more items>"}


def test_deep_json_in_an_attribute_does_not_cost_its_span():
    for depth in (500, 100_000):
        deep = "[" * depth + "]" * depth
        sent = request(
            *(span({key: deep}) for key in ("input.value", "metadata", "gen_ai.input.messages", "tag.tags"))
        )
        assert_storable(otlp.decode(sent.SerializeToString()), 4)


SAMPLES = [span(*sample, status=FAILED) for sample in CONVERSATIONS.values()]
KEYS = sorted(
    {pair.key for sample in SAMPLES for pair in sample.attributes}
    | {value for name, value in vars(otlp_attributes).items() if name.isupper() and type(value) is str}
    | {"gen_ai.prompt", "gen_ai.completion", "gen_ai.usage.input_tokens", "gen_ai.retrieval.documents"}
    | {
        "llm.invocation_parameters",
        "llm.prompts",
        "llm.tools.1.contents.0.text",
        "gen_ai.prompt.2.tool_calls.N",
        "llm.tools.0.tool.json_schema",
        "llm.choices.0.completion.text",
    }
    | {"retrieval.documents.0.document.metadata", "embedding.embeddings.0.embedding.vector", "server.address"}
    | {"langsmith.metadata.usage_metadata", "pydantic_ai.all_messages", "llm.cost.prompt", "message", "role"}
)
WORDS = [
    *(
        "role",
        "content",
        "parts",
        "type",
        "text",
        "tool_call",
        "tool_call_response",
        "tool_calls",
        "function",
    ),
    *("name", "id", "arguments", "response", "messages", "message", "choices", "tools", "input", "output"),
    *("prompt", "usage", "model", "finish_reason", "user", "tool", "application/json", "text/plain", ""),
]
KINDS = [
    *({"openinference.span.kind": kind} for kind in ("LLM", "TOOL", "RETRIEVER", "EMBEDDING", "CHAIN")),
    {"gen_ai.operation.name": "text_completion"},
    {"langsmith.span.kind": "llm"},
    *(
        {"runtree.run_id": "x", "runtree.status": "ok", "runtree.run_type": kind}
        for kind in ("llm", "chat_model")
    ),
]
EVENT_NAMES = ["exception", "gen_ai.choice", "gen_ai.tool.message", "gen_ai.content.prompt", "new_token"]


def random_value(chance, depth=0):
    match chance.randrange(4 if depth > 3 else 9):
        case 0:
            return chance.choice([None, True, 0, -1, 7, 2**63 - 1, 0.5, 1e300, float("inf"), float("nan")])
        case 1 | 2 | 3:
            return chance.choice(WORDS)
        case 4 | 5:
            return [random_value(chance, depth + 1) for _ in range(chance.randrange(3))]
        case 6:
            return json.dumps(random_value(chance, depth + 1))
    return {chance.choice(WORDS): random_value(chance, depth + 1) for _ in range(chance.randrange(5))}


def random_attributes(chance):
    return {key: random_value(chance) for key in chance.sample(KEYS, chance.randrange(12))}


def mutated(chance, value):
    """With one value, somewhere inside it, replaced."""
    if type(value) is dict and value and chance.random() < 0.9:
        key = chance.choice(list(value))
        return value | {key: mutated(chance, value[key])}
    if type(value) is list and value and chance.random() < 0.9:
        index = chance.randrange(len(value))
        return [*value[:index], mutated(chance, value[index]), *value[index + 1 :]]
    return random_value(chance)


@pytest.mark.parametrize("seed", range(3))
def test_no_attributes_cost_a_span(seed):
    chance = random.Random(seed)
    for _ in range(400):
        events = [(chance.choice(EVENT_NAMES), random_attributes(chance)) for _ in range(chance.randrange(3))]
        attributes = random_attributes(chance) | chance.choice(KINDS)
        sound_attributes, sound_events = chance.choice(list(CONVERSATIONS.values()))
        sent = request(
            span(attributes, events, status=chance.choice([FAILED, None])),
            span({**sound_attributes, **attributes}, sound_events),
            span(
                {
                    key: mutated(chance, value) if chance.random() < 0.4 else value
                    for key, value in sound_attributes.items()
                }
            ),
            span(
                sound_attributes,
                [
                    (name, {key: mutated(chance, value) for key, value in body.items()})
                    for name, body in sound_events
                ],
            ),
            library=chance.choice(["", "langsmith"]),
        )
        assert_storable(otlp.decode(sent.SerializeToString()), 4)


@pytest.mark.parametrize("seed", range(3))
def test_a_damaged_request_is_read_or_refused(seed):
    chance = random.Random(seed)
    for _ in range(400):
        sent = request(*chance.sample(SAMPLES, 2), resource={"service.name": "shop"})
        body = bytearray(sent.SerializeToString())
        for _ in range(chance.randint(1, 4)):
            body[chance.randrange(len(body))] = chance.randrange(256)
        with suppress(BadRequest):
            assert_storable(otlp.decode(bytes(body)))
        with suppress(BadRequest):
            assert_storable(otlp.decode_parsed(mutated(chance, as_json(sent))))


@settings(max_examples=50)
@given(st.text(st.characters(categories=["Cs", "Cc", "L"]), min_size=1, max_size=6))
def test_any_text_in_json_can_be_stored(text):
    parsed = as_json(
        request(
            span(
                {"TEXT": "TEXT", "llm.model_name": "TEXT", "tag.tags": ["TEXT"]}, [("TEXT", {})], name="TEXT"
            ),
            resource={"service.name": "TEXT"},
        )
    )
    parsed = json.loads(json.dumps(parsed).replace('"TEXT"', json.dumps(text)))
    assert_storable(otlp.decode_parsed(parsed), 1)
