import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtree.model import limits
from runtree.model.conversations import snapshot_conversation
from runtree.model.messages import message
from runtree.model.redaction import DEFAULT_REDACTOR
from runtree.model.snapshot import snapshot

KEY = "sk-proj-" + "a1B2c3D4" * 6
everyday = st.sampled_from(["", "Hello", "你好", KEY])
awkward = st.sampled_from(["a\0b", "a\ud83db"])
turns = st.builds(
    message,
    st.sampled_from(["user", "assistant", KEY]),
    everyday,
    tool_calls=st.sampled_from([None, None, [{"arguments": {"password": "hunter2"}}]]),
)


@given(
    st.lists(turns, min_size=6, max_size=14),
    st.lists(st.builds(message, st.just("user"), awkward), max_size=1),
)
def test_it_records_what_a_snapshot_does(messages, odd_ones):
    inputs = {"messages": messages + odd_ones, "tools": [{"name": "weather"}]}
    quick, usual = snapshot_conversation(inputs), snapshot(inputs)
    assert (quick.data, quick.size) == (usual.data, pytest.approx(usual.size, abs=100))
    assert DEFAULT_REDACTOR.view(quick) == DEFAULT_REDACTOR.view(usual)


@pytest.mark.parametrize("name", [None, "someone"])
def test_a_huge_conversation_is_cut_as_any_value_is(name):
    inputs = {"messages": [message("user", "word " * (limits.MIB // 5), name=name) for _ in range(40)]}
    assert snapshot_conversation(inputs).data == snapshot(inputs).data != inputs
