"""Options of a stream that are likely to be slips."""

import pytest

import runtree
from runtree.chains import FakeChatModel
from runtree.model import faults

STREAMS = pytest.mark.parametrize("stream", [runtree.stream_events, runtree.stream_log])


@pytest.fixture(autouse=True)
def _nothing_reported_yet(monkeypatch):
    monkeypatch.setattr(faults, "_reported", set())


@STREAMS
@pytest.mark.parametrize("verb", ["include", "exclude"])
@pytest.mark.parametrize(
    ("slip", "meant"),
    [("chat", "chat_model"), ("ChatModel", "chat_model"), ("tools", "tool"), ("on_tool_end", "tool")],
)
def test_a_misspelt_type_raises_at_once(stream, verb, slip, meant):
    with pytest.raises(ValueError, match=f"'{slip}' in {verb}_types is no run type; use '{meant}'"):
        stream(print, **{f"{verb}_types": [slip]})


def test_any_other_type_matches_custom_events_with_one_warning(caplog):
    for _ in range(2):
        [event] = runtree.stream_events(lambda: runtree.event("milestone", 1), include_types=["milestone"])
        assert event["name"] == "milestone"
    [message] = caplog.messages
    assert "'milestone' in include_types is no run type" in message


@STREAMS
@pytest.mark.parametrize(
    ("filters", "warnings"),
    [
        ({"include_types": ["llm"]}, 1),
        ({"exclude_types": ["llm"]}, 1),
        ({"include_types": ["llm"], "exclude_types": ["chat_model"]}, 0),
    ],
)
def test_llm_warns_when_a_chat_model_runs(caplog, stream, filters, warnings):
    list(stream(lambda: FakeChatModel(["a"]).invoke("q"), **filters))
    assert ["add 'chat_model'" in message for message in caplog.messages] == [True] * warnings


def test_the_log_takes_a_version_too():
    *_, state = runtree.stream_log(lambda: 1, diff=False, version="v2")
    assert state["final_output"] == 1
    with pytest.raises(ValueError, match="version='v1' is not supported"):
        runtree.stream_log(lambda: 1, version="v1")
