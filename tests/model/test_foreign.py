import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtree.model.cost import Billing
from runtree.model.entries import FeedbackEntry, RunEntry
from runtree.model.foreign import adopt
from runtree.model.redaction import DEFAULT_REDACTOR
from runtree.model.snapshot import snapshot

KEY = "sk-proj-abcdefghijklmnopqrstuvwxyz0123456789"
USAGE = {"input_tokens": 1000, "output_tokens": 100}
WORDS = st.sampled_from(["name", "value", "password", "--token", "text", "a\0", "\ud800", "é", KEY])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)


def run(**fields):
    return RunEntry("trace", "span", **fields)


@pytest.mark.parametrize("text", [KEY, "a\0b", "a\ud800b"])
def test_every_text_field_is_made_safe(text):
    labels = dict.fromkeys(("name", "project", "model", "writer", "reference_example_id"), text)
    values = dict.fromkeys(("inputs", "outputs", "error", "metadata"), {text: text})  # noqa: RUF024
    entries = [run(**{name: value}) for name, value in (labels | values).items()]
    entries += [run(tags=[text]), run(events=[{"name": text}]), run(usage={text: 1})]
    entries.append(FeedbackEntry("id", "run", text, 1, None, text, text, [text], text))
    for entry in entries:
        encoded = msgspec.json.encode(adopt(entry))
        assert KEY.encode() not in encoded
        assert rb"\u0000" not in encoded


@given(VALUES)
def test_values_come_out_as_runtree_would_record_them(value):
    expected = DEFAULT_REDACTOR.view(snapshot({"text": value}))
    assert adopt(run(inputs={"text": value})).inputs == expected


def test_deep_nesting_is_cut():
    value = {}
    for _ in range(5000):
        value = {"text": value}
    assert b"<cut: nested too deeply>" in msgspec.json.encode(adopt(run(outputs=value)))


def test_a_call_is_priced_unless_it_has_a_cost():
    assert adopt(run(model="gpt-4o", usage=USAGE)).usage["cost"] == pytest.approx(0.0035)
    assert adopt(run(model="gpt-4o", usage=USAGE | {"cost": 1.0})).usage["cost"] == 1
    assert adopt(run(model="gpt-4o", usage=USAGE), Billing("anthropic")).usage == USAGE | {
        "total_tokens": 1100
    }
    assert "cost" not in USAGE


def test_a_score_that_json_cannot_hold_becomes_the_value():
    feedback = adopt(FeedbackEntry("id", "run", "right", 1, float("nan")))
    assert (feedback.score, feedback.value) == (None, "NaN")
