"""The quick copy must give what the full one does."""

from hypothesis import given
from hypothesis import strategies as st
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage

from runtree.model import limits
from runtree.model.fields import Message
from runtree.model.plain import MOST_ITEMS, copy_plain
from runtree.model.snapshot import full_snapshot, snapshot


class Text(str):
    pass


words = st.sampled_from(
    ["role", "content", "name", "value", "password", "--token", "好", "a\0", "\ud83d", ""]
)
leaves = st.none() | st.booleans() | st.integers() | st.floats() | words | st.binary(max_size=1)
values = st.recursive(
    leaves | st.builds(HumanMessage, words) | st.builds(Document, words) | words.map(Text),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(words | st.integers(0, 1), inner, max_size=3)
        | st.dictionaries(words, inner, max_size=3).map(Message)
    ),
    max_leaves=6,
)


def facts(taken):
    return repr(taken.data), type(taken.data), taken.size, sorted(taken.texts), taken.suspect


@given(values, st.sampled_from([10, limits.TEXT_BYTES]))
def test_both_copies_agree(value, text_bytes):
    full_snapshot(value, limits.TEXT_BYTES)  # from which keys are known to be plain
    assert facts(snapshot(value, text_bytes)) == facts(full_snapshot(value, text_bytes))


def test_a_conversation_takes_the_quick_way_and_shares_no_container():
    call = {"id": "c", "name": "search", "args": {"queries": ["rain"]}}
    value = {"messages": [{"role": "user", "content": "好"}, AIMessage("", tool_calls=[call])]}
    expected = full_snapshot(value, limits.TEXT_BYTES).data
    copy = copy_plain(value, [], [MOST_ITEMS])
    value["messages"][0]["content"] = "changed"
    value["messages"][1].tool_calls[0]["args"]["queries"].clear()
    assert copy == expected
