import asyncio
import threading

import pytest

import runtree
from runtree.sse import EventSourceResponse, Streams, wsgi_response
from tests.sse.direct import Call
from tests.support import run_python


@pytest.mark.parametrize("respond", [EventSourceResponse, wsgi_response])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stream": iter([])}, "cannot send <list_iterator.*pass runtree.stream_events"),
        ({"select": "text"}, "select='text' is not allowed"),
        ({"select": asyncio.sleep}, "pass a sync function"),
        ({"select": str, "full": True}, "pass one of them"),
        ({"full": "false"}, "full='false' is not allowed"),
        ({"on_disconnect": "continue"}, "'continue' is unknown; use 'cancel' or 'finish'"),
        ({"resume": True}, r"resume=True is not allowed; pass .* Streams\(\)"),
        ({"heartbeat_seconds": 0}, "heartbeat_seconds=0 is not allowed"),
        ({"heartbeat_seconds": float("nan")}, "heartbeat_seconds=nan is not allowed"),
        ({"headers": [("a", "b")]}, "pass a dict"),
        ({"headers": {"a": "b\r\nset-cookie: c"}}, "the header 'a' is not allowed"),
    ],
)
def test_a_bad_option_raises_at_once(respond, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        respond(**{"stream": runtree.stream_events(int)} | options)


@pytest.mark.parametrize("option", ["grace_seconds", "buffer_bytes", "max_waiting"])
@pytest.mark.parametrize("value", [-1, "30", None, True])
def test_a_bad_limit_raises_at_once(option, value):
    with pytest.raises(ValueError, match=f"{option}={value!r} is not allowed"):
        Streams(**{option: value})


def test_a_request_is_for_django_alone():
    with pytest.raises(TypeError, match="is not Django's"):
        wsgi_response(runtree.stream_events(int), request={})
    with pytest.raises(AttributeError, match="request=request"):
        wsgi_response(runtree.stream_events(int)).get("Content-Type")


def test_a_process_that_is_out_of_threads_says_so(monkeypatch, caplog):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    frames = Call(runtree.stream_events(int), resume=Streams()).read()
    assert [frame.event for frame in frames] == ["metadata", "error", "end"]
    assert "can't start new thread" in caplog.text


def test_frameworks_are_loaded_only_by_their_users():
    source = """
import sys, runtree
assert "runtree.sse" not in sys.modules
from runtree.sse import Streams, wsgi_response
wsgi_response(runtree.stream_events(int), resume=Streams())
print({"starlette", "django", "flask"} & sys.modules.keys())
"""
    assert run_python("-c", source).stdout == "set()\n"
