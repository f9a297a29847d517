import io
import threading
from collections import defaultdict, deque
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import runtree
from runtree.model import limits
from tests.model.helpers import KEY, assert_valid_json, recorded, run_of, take

BYSTANDER = {"messages": [{"role": "user", "content": "whole " * 100}], "numbers": list(range(100))}


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


def repeated(width, depth):
    """Few objects, but width ** depth values."""
    value = "leaf"
    for _ in range(depth):
        value = [value] * width
    return value


def test_iterators_files_and_generators_are_not_advanced_at_any_depth():
    numbers, file, squares = iter([1, 2]), io.StringIO("line"), (n * n for n in [3])
    assert recorded({"a": numbers, "b": [{"c": (file, deque([squares]))}]}) == {
        "a": "<builtins.list_iterator>",
        "b": [{"c": ["<_io.StringIO>", ["<builtins.generator>"]]}],
    }
    assert (list(numbers), file.read(), list(squares)) == ([1, 2], "line", [9])


def test_only_the_back_reference_of_a_cycle_is_replaced():
    shared = [1]
    value = {"keep": "me", "twice": [shared, shared]}
    value["loop"] = value
    assert recorded(value) == {"keep": "me", "twice": [[1], [1]], "loop": "<cycle>"}


def test_dataclasses_that_refer_to_each_other():
    @dataclass
    class Person:
        name: str
        friend: object = None

    ann = Person("Ann")
    ann.friend = Person("Bo", ann)
    assert recorded(ann) == {"name": "Ann", "friend": {"name": "Bo", "friend": "<cycle>"}}


@pytest.mark.parametrize(
    ("value", "stand_in"),
    [
        ([float("nan"), float("inf"), -float("inf")], ["NaN", "Infinity", "-Infinity"]),
        ([2**80, 2**63, -(2**63) - 1], [str(2**80), 2**63, str(-(2**63) - 1)]),
        ([1 << 20_000], ["<int: 20001 bits>"]),
        ("a\ud83db", "a\ufffdb"),
        ("\ud83d\ude00", "😀"),
        ("a\0b", "a␀b"),
        (b"\xff\x00", "<bytes: 2 bytes>"),
        (
            {1: "a", None: "b", (1, 2): "c", "\ud83d": "d"},
            {"1": "a", "None": "b", "[1, 2]": "c", "\ufffd": "d"},
        ),
        ({1: "a", "1 (3)": "b", "1": "c"}, {"1": "a", "1 (3)": "b", "1 (3) (3)": "c"}),
        ({3, 1, 2}, [1, 2, 3]),
        (np.zeros((3000, 3000)), "<numpy.ndarray>"),
    ],
    ids=range(11),
)
def test_what_json_cannot_hold_has_a_stand_in(value, stand_in):
    run = run_of(take, odd=value, other=BYSTANDER)
    assert run.inputs == {"odd": stand_in, "other": BYSTANDER}
    assert_valid_json(run)


@pytest.mark.parametrize(
    "make",
    [
        lambda: nested(5000),
        lambda: "x " * limits.TEXT_BYTES,
        lambda: "中" * (limits.TEXT_BYTES // 2),
        lambda: ["some text " * 10_000] * 1000,
        lambda: ["short " * 10 + "\ud83d"] * 240_000,
        lambda: [0.5] * 2_000_000,
        lambda: [[0] * 1000] * 1000,
        lambda: dict.fromkeys(range(300_000)),
        lambda: repeated(30, 6),
        lambda: repeated(2, 60),
    ],
    ids=["deep", "text", "chinese", "texts", "short texts", "list", "matrix", "dict", "wide", "doubling"],
)
def test_a_huge_value_is_cut_with_a_mark_and_the_others_are_whole(make):
    encoded = (run := run_of(take, before=BYSTANDER, huge=make(), after=BYSTANDER)).to_json()
    inputs = run.inputs
    assert inputs["before"] == inputs["after"] == BYSTANDER
    assert b"<cut: " in encoded
    assert len(encoded) < limits.TEXT_BYTES + 2 * limits.SPARE_TEXT_BYTES


@pytest.mark.parametrize("kind", [list, deque, set])
def test_the_mark_counts_the_items_left_out(kind):
    *kept, mark = recorded(kind(range(600_000)))
    assert mark == f"<cut: {600_000 - len(kept)} more items>"


def test_the_mark_counts_the_bytes_left_out():
    kept, mark = recorded("中" * limits.TEXT_BYTES).split("<")
    assert mark == f"cut: {3 * (limits.TEXT_BYTES - len(kept))} more bytes>"


def test_a_cut_leaves_no_start_of_a_key():
    assert "sk-" not in recorded(" " * (limits.TEXT_BYTES - 16) + KEY)


def test_a_long_conversation_goes_on_after_one_huge_message():
    messages = [{"content": f"message {number}"} for number in range(100)]
    messages[3] = {"content": "x " * limits.TEXT_BYTES}
    assert recorded(messages)[4:] == messages[4:]


def test_a_message_list_shows_as_it_was_at_the_call():
    @runtree.trace
    def chat(messages):
        messages[0]["content"] = "changed"
        messages.append({"role": "assistant", "content": "hello"})
        return messages

    messages = [{"role": "user", "content": "hi"}]
    run = run_of(chat, messages)
    messages.clear()
    assert run.inputs == {"messages": [{"role": "user", "content": "hi"}]}
    assert len(run.outputs["output"]) == 2


def test_chinese_and_emoji_are_stored_as_text():
    assert "你好，世界 🌍".encode() in run_of(take, "你好，世界 🌍").to_json()


@pytest.mark.parametrize("kind", [dict, defaultdict])
def test_another_thread_may_change_a_value_meanwhile(kind):
    shared, done = kind(), threading.Event()
    shared.update({f"item {number}": [number] for number in range(2000)})

    def churn():
        while not done.is_set():
            if shared.pop("extra", None) is None:
                shared["extra"] = 1

    thread = threading.Thread(target=churn)
    thread.start()
    try:
        sizes = {len(recorded(shared)) for _ in range(30)}
    finally:
        done.set()
        thread.join()
    assert sizes <= {2000, 2001}


any_text = st.text(st.characters(exclude_categories=()))
hashable = st.none() | st.booleans() | st.integers() | st.floats() | any_text | st.binary() | st.uuids()
anything = st.recursive(
    hashable | st.datetimes() | st.decimals() | st.complex_numbers() | st.builds(object),
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner, inner)
        | st.sets(hashable)
        | st.dictionaries(hashable | st.tuples(hashable), inner)
    ),
    max_leaves=15,
)


@given(anything)
def test_any_value_becomes_valid_json(value):
    assert_valid_json(run_of(runtree.trace(lambda value: value), value))


@given(st.dictionaries(hashable, st.booleans()))
def test_no_key_replaces_another(value):
    assert list(recorded(value).values()) == list(value.values())
