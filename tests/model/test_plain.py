"""The quick copy must give what the full one does."""

from dataclasses import dataclass
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from pydantic import BaseModel

from runtree import register_serializer
from runtree.model import limits
from runtree.model.fields import Message
from runtree.model.plain import MOST_ITEMS, copy_plain
from runtree.model.snapshot import full_snapshot, snapshot


class Text(str):
    pass


@dataclass
class Setting:
    name: object
    value: object


class Row(BaseModel):
    content: object


USAGE = {"input_tokens": 2, "output_tokens": 1, "total_tokens": 3}
words = st.sampled_from(
    ["role", "content", "name", "value", "password", "--token", "好", "a\0", "\ud83d", ""]
)
leaves = st.none() | st.booleans() | st.integers() | st.floats() | words | st.sampled_from([b"", b"cookie"])
leaves |= st.sampled_from([date(2027, 1, 1), {"a"}, object()])
values = st.recursive(
    leaves | st.builds(HumanMessage, words) | st.builds(Document, words) | words.map(Text),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(words | st.integers(0, 1), inner, max_size=3)
        | st.dictionaries(words, inner, max_size=3).map(Message)
        | st.builds(Setting, inner, inner)
        | st.builds(Row, content=inner)
        | inner.map(lambda item: [item] * 8)
    ),
    max_leaves=6,
)


def facts(taken):
    return repr(taken.data), type(taken.data), taken.size, sorted(taken.texts), taken.suspect


@given(values, st.sampled_from([10, limits.TEXT_BYTES]))
def test_both_copies_agree(value, text_bytes):
    full_snapshot(value, limits.TEXT_BYTES)  # from which keys are known to be plain
    assert facts(snapshot(value, text_bytes)) == facts(full_snapshot(value, text_bytes))


@pytest.mark.parametrize(
    "odd",
    [
        {"name": "password", "value": "letmein"},
        {"name": Text("password"), "value": "letmein"},
        {"password": "letmein"},
        {Text("name"): "a"},
        {"name": float("nan"), "value": 2**70},
        {"name": ["--token", "letmein"]},
        "text",
    ],
    ids=range(7),
)
def test_one_odd_item_in_a_long_list_is_noticed(odd):
    value = [{"name": "size", "value": 1}] * 20 + [odd]
    expected = facts(full_snapshot(value, limits.TEXT_BYTES))
    assert facts(snapshot(value)) == expected


@pytest.mark.parametrize("odd", [float("nan"), float("-inf"), 1, None])
def test_one_odd_number_in_a_vector_is_noticed(odd):
    value = [0.5] * 20 + [odd]
    assert facts(snapshot(value)) == facts(full_snapshot(value, limits.TEXT_BYTES))


def test_a_users_serializer_runs_once_for_each_item_of_a_long_list():
    class Counted(Setting):
        pass

    seen = []
    register_serializer(Counted, lambda item: seen.append(item) or {"password": item.value})
    assert snapshot([Counted("a", 1)] * 10).data == [{"password": 1}] * 10
    assert len(seen) == 10


def test_records_take_the_quick_way_and_share_no_container():
    value = [[Setting("size", [1])] * 10, [Row(content=[1])] * 10]
    expected = full_snapshot(value, limits.TEXT_BYTES).data
    copy = copy_plain(value, [], [MOST_ITEMS])
    value[0][0].value.clear()
    value[1][0].content.clear()
    assert copy == expected


histories = st.lists(
    st.builds(HumanMessage, words)
    | st.builds(ToolMessage, words, tool_call_id=words, artifact=values)
    | st.builds(
        AIMessage,
        words | st.just([{"type": "tool_use", "id": "c", "name": "search", "input": {"name": "x"}}]),
        tool_calls=st.lists(
            st.fixed_dictionaries({"id": st.none(), "name": words, "args": st.dictionaries(words, words)}),
            max_size=1,
        ),
        usage_metadata=st.sampled_from([None, USAGE, USAGE | {"input_token_details": {"cache_read": 1}}]),
    ),
    min_size=1,
    max_size=2,
)


@given(histories)
def test_both_copies_agree_on_a_history(messages):
    value = {"messages": messages * 8}
    full_snapshot(value, limits.TEXT_BYTES)
    assert facts(snapshot(value)) == facts(full_snapshot(value, limits.TEXT_BYTES))


def test_a_history_is_recorded_as_it_was():
    call = {"id": "c", "name": "search", "args": {"queries": ["rain"]}}
    reply = AIMessage("", tool_calls=[call], usage_metadata=USAGE | {"input_token_details": {"audio": 1}})
    expected = full_snapshot([reply] * 8, limits.TEXT_BYTES).data
    copy = copy_plain([reply] * 8, [], [MOST_ITEMS])
    reply.tool_calls[0]["args"]["queries"].clear()
    reply.usage_metadata["input_token_details"].clear()
    assert copy == expected != snapshot([reply] * 8).data


def test_a_conversation_takes_the_quick_way_and_shares_no_container():
    call = {"id": "c", "name": "search", "args": {"queries": ["rain"]}}
    value = {"messages": [{"role": "user", "content": "好"}, AIMessage("", tool_calls=[call])]}
    expected = full_snapshot(value, limits.TEXT_BYTES).data
    copy = copy_plain(value, [], [MOST_ITEMS])
    value["messages"][0]["content"] = "changed"
    value["messages"][1].tool_calls[0]["args"]["queries"].clear()
    assert copy == expected
