import pytest

from runtree.chains import ChatPrompt


def pairs(prompt, value):
    return [(message.role, message.content) for message in prompt.invoke(value).messages]


def test_variables_are_filled_in_once():
    prompt = ChatPrompt([("System", "{{json}} for {user}"), ("ai", "{n:>2}"), ("human", "{user}?")])
    assert prompt.variables == ["user", "n"]
    assert pairs(prompt, {"user": "{n}", "n": 1, "extra": 0}) == [
        ("system", "{json} for {n}"),
        ("assistant", " 1"),
        ("user", "{n}?"),
    ]


def test_a_placeholder_takes_messages_or_nothing():
    prompt = ChatPrompt([("placeholder", "{history}"), ("user", "{q}")])
    history = [("human", "a"), {"role": "assistant", "content": "b"}]
    assert pairs(prompt, {"history": history, "q": "c"}) == [("user", "a"), ("assistant", "b"), ("user", "c")]
    assert pairs(prompt, "c") == [("user", "c")]


def test_a_wrong_input_says_what_is_needed():
    prompt = ChatPrompt([("user", "{a} {b}")])
    with pytest.raises(KeyError, match=r"missing \['b'\] and got \['a'\]"):
        prompt.invoke({"a": 1})
    with pytest.raises(TypeError, match=r"got a str; pass a dict with \['a', 'b'\]"):
        prompt.invoke("text")


@pytest.mark.parametrize(
    ("messages", "message"),
    [
        ("hello", r"'hello' is one string; pass \[\('user'"),
        (None, r"messages=None.*pass pairs"),
        ([], r"messages=\[\].*pass pairs"),
        (["hi"], r"'hi' is no message.*pair"),
        ([("robot", "a")], r"'robot' is unknown; use system"),
        ([("user", '{"a": 1}')], r"\"a\".*write it twice"),
        ([("user", "{")], r"'\{'.*write it twice"),
        ([("user", "{a.b}")], r"a\.b.*write it twice"),
        ([("placeholder", "a {b}")], r"'a \{b\}' must be one variable"),
    ],
)
def test_a_wrong_template_raises_at_once(messages, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ChatPrompt.from_messages(messages)
