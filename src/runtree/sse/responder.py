"""What every kind of response shares: its options, and the answer to a request."""

import threading
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, Literal, NamedTuple
from weakref import WeakKeyDictionary

from runtree.model.faults import warn_once
from runtree.model.options import shown
from runtree.sse.connection import Connection
from runtree.sse.feed import Feed
from runtree.sse.frames import read_position
from runtree.sse.pump import Pump
from runtree.sse.resuming import Streams
from runtree.sse.selection import Select, choose_selection
from runtree.stream.api import Stream

type OnDisconnect = Literal["cancel", "finish"]

MEDIA_TYPE = "text/event-stream"
_HEADERS = {
    "content-type": f"{MEDIA_TYPE}; charset=utf-8",
    "cache-control": "no-cache, no-store, no-transform",
    "x-accel-buffering": "no",
}
_GONE = b"This stream cannot be continued from that Last-Event-ID. Start again without the header.\n"
_TAKEN = b"This stream has been sent already. It can be continued only with a Last-Event-ID.\n"
# An application may keep a stream for a later request, and that request may come twice.
_sent: WeakKeyDictionary[Stream[Any], object] = WeakKeyDictionary()


class Answer(NamedTuple):
    status: HTTPStatus
    body: Connection | bytes

    def headers(self, given: Mapping[str, str] | list[tuple[str, str]]) -> list[tuple[str, str]]:
        """The response's headers, less the type of a stream where this is none."""
        pairs = list(given.items()) if isinstance(given, Mapping) else given
        if self.status is HTTPStatus.OK:
            return pairs
        pairs = [(name, value) for name, value in pairs if name != "content-type"]
        return [*pairs, ("content-type", "text/plain; charset=utf-8")] if self.body else pairs


class Responder:
    def __init__(
        self,
        stream: Stream[Any],
        *,
        select: Select | None,
        full: bool,
        on_disconnect: OnDisconnect,
        resume: Streams | None,
        heartbeat_seconds: float,
        headers: Mapping[str, str] | None,
    ) -> None:
        if not isinstance(stream, Stream):
            raise TypeError(f"cannot send {shown(stream)}; pass runtree.stream_events(function, *arguments)")
        if on_disconnect not in ("cancel", "finish"):
            raise ValueError(f"on_disconnect={shown(on_disconnect)} is unknown; use 'cancel' or 'finish'")
        if not isinstance(resume, Streams | None):
            raise TypeError(f"resume={shown(resume)} is not allowed; pass the application's one Streams()")
        self._stream = stream
        self._select = choose_selection(stream, select, full)
        self._must_finish = on_disconnect == "finish"
        self._resume = resume
        self._heartbeat_seconds = _check_heartbeat(heartbeat_seconds)
        self.headers = _HEADERS | _check_headers(headers)

    def answer(self, method: str | None, last_event_id: str | None) -> Answer:
        """Only a request that has no `Last-Event-ID`, and wants a body, runs the function."""
        if method == "HEAD":
            return Answer(HTTPStatus.OK, b"")
        if not last_event_id:
            return Answer(HTTPStatus.OK, self._begin()) if self._claim() else Answer(HTTPStatus.GONE, _TAKEN)
        if (position := read_position(last_event_id)) is not None:
            if position.number is None:
                return Answer(HTTPStatus.NO_CONTENT, b"")
            streams, wanted = self._resume, position.number + 1
            if streams is not None and (feed := streams._find(position.stream_id)) and feed.holds(wanted):
                return Answer(HTTPStatus.OK, Connection(streams, feed, wanted, self._heartbeat_seconds))
        return Answer(HTTPStatus.GONE, _GONE)

    def _claim(self) -> bool:
        stream = self._stream
        if _sent.setdefault(stream, claim := object()) is not claim:
            return False
        if was_read := stream._drained and not stream._was_cut_short:
            warn_once(
                "a stream that the program had already read to its end was sent, so its client gets 410; "
                "send a stream unread, and use select= to see its events on the way"
            )
        return not was_read

    def _begin(self) -> Connection:
        stream, resume = self._stream, self._resume
        feed = Feed(
            stream.run_id,
            replay_bytes=0 if resume is None else resume.buffer_bytes,
            cancel=None if self._must_finish else stream.cancel,
        )
        pump = Pump(stream, self._select, feed, must_finish=self._must_finish)
        return Connection(resume or Streams(grace_seconds=0), feed, 0, self._heartbeat_seconds, pump)


def _check_heartbeat(seconds: object) -> float:
    if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not seconds > 0:
        raise ValueError(
            f"heartbeat_seconds={shown(seconds)} is not allowed; pass a number of seconds above 0"
        )
    return min(seconds, threading.TIMEOUT_MAX)


def _check_headers(headers: object) -> dict[str, str]:
    if headers is None:
        return {}
    if not isinstance(headers, Mapping):
        raise TypeError(f"headers= cannot be a {type(headers).__name__}; pass a dict of strings")
    for name, value in headers.items():
        if not all(isinstance(text, str) and text.isascii() and text.isprintable() for text in (name, value)):
            raise ValueError(f"the header {shown(name)} is not allowed; use ASCII strings of one line")
    return {name.lower(): value for name, value in headers.items()}
