import copy
import pickle

import pytest

import runtree
from runtree.model.messages import to_messages
from tests.model.helpers import run_of

CALL = {"id": "a", "name": "add", "arguments": {"x": 1}}


@pytest.mark.parametrize(
    ("result", "fields"),
    [
        ("hi", {"content": "hi"}),
        ({"role": "ai", "content": "hi"}, {"content": "hi"}),
        (runtree.Message(content="hi"), {"content": "hi"}),
        (
            {
                "content": None,
                "tool_calls": [{"id": "a", "function": {"name": "add", "arguments": '{"x": 1}'}}],
            },
            {"content": "", "tool_calls": [CALL]},
        ),
        (
            {"content": ["hi", {"type": "tool_use", "id": "a", "name": "add", "input": {"x": 1}}]},
            {"content": "hi", "tool_calls": [CALL]},
        ),
    ],
)
def test_a_chat_models_result_has_one_shape(result, fields):
    assert (
        run_of(runtree.trace(run_type="chat_model")(lambda: result)).outputs == {"role": "assistant"} | fields
    )


def test_a_result_that_is_no_message_stays_as_it_is():
    result = {"choices": [], "usage": {"prompt_tokens": 1}}
    assert run_of(runtree.trace(run_type="chat_model")(lambda: result)).outputs == result


def test_keys_read_as_attributes():
    message = runtree.Message(role="user", content="hi")
    assert (message.content, message.tool_calls, message.usage) == ("hi", [], None)
    assert pickle.loads(pickle.dumps(message)).role == copy.deepcopy(message).role == "user"
    with pytest.raises(AttributeError, match=r"no 'text'; its keys are \['role', 'content'\]"):
        _ = message.text


def test_a_chat_models_input_may_take_several_forms():
    expected = [{"role": "user", "content": "hi"}]
    assert (
        to_messages("hi") == to_messages([("human", "hi")]) == to_messages({"messages": expected}) == expected
    )
    with pytest.raises(TypeError, match="cannot read a int as a message"):
        to_messages([1])
