import contextlib
import copy
import itertools
import re
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

import runtree
from runtree.model.fields import Keyed
from tests.model.helpers import (
    KEY,
    KEY_BODY,
    PASSWORD,
    REDACTED,
    assert_valid_json,
    everything_shown,
    recorded,
    run_of,
    streamed,
    take,
)


@dataclass
class Box:
    content: object


def hide_addresses(text):
    return re.sub(r"\w+@example\.com", "[EMAIL]", text)


def split(text, cuts):
    return [text[start:end] for start, end in itertools.pairwise([0, *sorted(cuts), len(text)])]


def test_an_argument_is_masked_and_the_program_keeps_the_real_one(collector):
    @runtree.trace
    def login(user, api_key, options):
        return api_key

    options = {"headers": {"Authorization": PASSWORD, "Accept": "*/*"}, "pairs": [("X-Api-Key", PASSWORD)]}
    before = copy.deepcopy(options)
    assert login("ann", api_key=KEY, options=options) == KEY
    (run,) = collector.traced_runs
    assert run.inputs == {
        "user": "ann",
        "api_key": REDACTED,
        "options": {
            "headers": {"Authorization": REDACTED, "Accept": "*/*"},
            "pairs": [["X-Api-Key", REDACTED]],
        },
    }
    assert run.outputs == {"output": REDACTED}
    assert options == before


def test_a_key_shows_nowhere_in_a_run_or_its_record(collector):
    with (
        contextlib.suppress(RuntimeError),
        runtree.tracing(project=KEY, thread_id=KEY, tags=[KEY], metadata={"note": KEY}),
        runtree.span(f"call {KEY}", inputs={KEY: Box({"deep": [Box(KEY)]})}) as run,
    ):
        run.add_metadata({"secret": KEY_BODY})
        run.add_tags([f"tag:{KEY}"])
        run.set_usage(input_tokens=1, model=KEY)
        runtree.event(KEY, {"url": f"https://ann:{KEY_BODY}@example.com"})
        error = RuntimeError(f"refused {KEY}")
        error.add_note(KEY)
        raise error from ValueError(KEY)
    record = run.record()
    assert "Fake0" not in f"{everything_shown(run)} {run!r} {run.lineage()} {record.to_dict()} {record!r}"
    assert run.error.message == f"refused {REDACTED}"
    assert run.events[1].data == {"url": f"https://ann:{REDACTED}@example.com"}


def test_keys_that_mask_alike_both_stay():
    assert recorded({KEY: 1, KEY + "b": 2}) == {REDACTED: 1, f"{REDACTED} (2)": 2}


def test_text_that_was_clean_before_does_not_vouch_for_its_neighbours():
    assert recorded(["hello", PASSWORD]) == ["hello", PASSWORD]
    for _ in range(2):
        assert recorded(["hello", KEY, {"password": PASSWORD}]) == ["hello", REDACTED, {"password": REDACTED}]


def test_text_chunks_are_masked_as_one_text():
    assert streamed(["Use ", KEY[:2], KEY[2:11], KEY[11:], " now"]).outputs == {
        "output": f"Use {REDACTED} now"
    }


def test_dict_chunks_are_masked_across_their_edges():
    run = streamed([{"n": n, "delta": text} for n, text in enumerate([f"Use {KEY[:5]}", f"{KEY[5:]} now"])])
    assert run.outputs["output"] == [
        {"n": 0, "delta": f"Use {REDACTED}"},
        {"n": 1, "delta": f"{REDACTED} now"},
    ]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (f"Use {KEY[:11]}", f"Use {REDACTED}"),
        ("at postgres://ann:letme", f"at postgres://ann:{REDACTED}"),
        ("send Bearer Fake0", f"send Bearer {REDACTED}"),
        ('{"password": "letme', f'{{"password": "{REDACTED}'),
        ("Hello wor", "Hello wor"),
        ("see http://localhost:80", "see http://localhost:80"),
    ],
)
def test_the_partial_output_of_a_closed_generator(text, shown):
    run = streamed(list(text), close=True)
    assert (run.status, run.outputs) == ("cancelled", {"output": shown})


CHUNK_SHAPES = {
    "text": ("chain", lambda text: text),
    "dict": ("chain", lambda text: {"choices": [{"delta": {"text": text}}]}),
    "parallel": ("chain", lambda text: Keyed(branch={"text": text})),
    "message": ("chat_model", lambda text: {"content": text}),
    "reasoning": ("chat_model", lambda text: {"content": [{"type": "thinking", "thinking": text}]}),
    "tool call": ("chat_model", lambda text: {"tool_calls": [{"index": 0, "arguments": text}]}),
}
SECRET_TEXTS = [KEY, f"password={KEY_BODY}", f"db://ann:{KEY_BODY}@host", f"Bearer {KEY_BODY}"]


@pytest.mark.parametrize("shape", CHUNK_SHAPES)
@given(
    st.sampled_from(SECRET_TEXTS), st.lists(st.integers(0, 70), max_size=8), st.none() | st.integers(1, 70)
)
def test_a_secret_split_or_broken_off_anywhere_never_shows(shape, secret, cuts, broken_at):
    run_type, chunk = CHUNK_SHAPES[shape]
    text = f'{{"say": "it is {secret} ok"}}'[:broken_at]
    run = streamed([chunk(piece) for piece in split(text, cuts)], run_type=run_type, close=bool(broken_at))
    assert "F" not in str(run.outputs)


@given(
    st.sampled_from(SECRET_TEXTS),
    st.text(),
    st.text(),
    st.lists(
        st.sampled_from(
            [lambda v: [1, v], lambda v: {"a": v}, lambda v: (v, "b"), Box, ValueError, lambda v: {str(v): 1}]
        ),
        max_size=4,
    ),
)
def test_a_secret_anywhere_never_shows(secret, before, after, wrappers):
    value = f"{before} {secret} {after}"
    for wrap in wrappers:
        value = wrap(value)
    assert KEY_BODY not in everything_shown(run_of(runtree.trace(lambda value: value), value))


def test_a_rule_adds_to_the_built_in_ones(collector):
    address = "ann@example.com"
    with (
        contextlib.suppress(LookupError),
        runtree.tracing(redact=hide_addresses, tags=[address], user_id=address),
        runtree.span("mail", inputs={"to": [address, KEY], "seen": {address: 1}}) as run,
    ):
        runtree.event("sent", address)
        raise LookupError(address)
    assert run.inputs == {"to": ["[EMAIL]", REDACTED], "seen": {"[EMAIL]": 1}}
    assert address not in everything_shown(run)


def test_a_rule_sees_joined_text_and_only_its_own_block():
    with runtree.tracing(redact=hide_addresses):
        assert streamed(["ann@exa", "mple.com"]).outputs == {"output": "[EMAIL]"}
    assert recorded("ann@example.com") == "ann@example.com"


def test_a_rule_that_raises_drops_that_value_and_does_not_log_it(caplog):
    class RuleBroke(Exception):
        pass

    def rule(text):
        if "private" in text:
            raise RuleBroke(text)
        return text

    runtree.configure(redact=rule)
    assert recorded(["private one", "public", "private two"]) == [REDACTED, "public", REDACTED]
    assert len(caplog.records) == 1
    assert "private" not in caplog.text


@pytest.mark.parametrize(
    ("result", "shown"), [(None, REDACTED), (b"a", REDACTED), ("\ud83d", "\ufffd")], ids=range(3)
)
def test_a_rule_cannot_make_a_run_invalid(result, shown):
    runtree.configure(redact=lambda text: result)
    run = run_of(take, text="a")
    assert run.inputs == {"text": shown}
    assert_valid_json(run)


def test_masking_can_be_switched_off():
    with runtree.tracing(redact=False, tags=[KEY]):
        run = run_of(take, api_key=KEY)
    assert (run.inputs, run.tags) == ({"api_key": KEY}, [KEY])
    assert recorded(KEY) == REDACTED
