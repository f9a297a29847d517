"""The wire format: frames, and the ids with which a client says where it was."""

import re
import secrets
from typing import NamedTuple

import msgspec

from runtree.model.snapshot import whole_snapshot

HEARTBEAT = b": ping\n\n"

_ID = re.compile(r"([\w-]{22}):(0|[1-9]\d{0,17}|end)", re.ASCII)
# JSON allows these in a string, but clients that use `str.splitlines` would break the line there.
_LINE_BREAKS = {character.encode(): b"\\u%04x" % ord(character) for character in "\x85\u2028\u2029"}
_encode = msgspec.json.Encoder().encode


class Position(NamedTuple):
    """The last frame that a client has. `end` has no number, so that any process can recognise it."""

    stream_id: str
    number: int | None


def new_stream_id() -> str:
    return secrets.token_urlsafe(16)


def read_position(last_event_id: str) -> Position | None:
    if (match := _ID.fullmatch(last_event_id)) is None:
        return None
    return Position(match[1], None if match[2] == "end" else int(match[2]))


def frame(kind: bytes, data: bytes, stream_id: bytes, number: int) -> bytes:
    return b"event: %b\ndata: %b\nid: %b:%d\n\n" % (kind, data, stream_id, number)


def first_frame(data: bytes, stream_id: bytes) -> bytes:
    """Without `retry`, a browser would spend several seconds of the grace period before it came back."""
    return b"event: metadata\ndata: %b\nid: %b:0\nretry: 1000\n\n" % (data, stream_id)


def end_frame(data: bytes, stream_id: bytes) -> bytes:
    """It has data, since a browser drops a frame without any."""
    return b"event: end\ndata: %b\nid: %b:end\n\n" % (data, stream_id)


def json_line(value: object) -> bytes:
    try:
        line = _encode(value)
    except TypeError, ValueError, RecursionError:  # `select` may return anything
        line = _encode(whole_snapshot(value).data)
    if not line.isascii():
        for character, escaped in _LINE_BREAKS.items():
            line = line.replace(character, escaped)
    return line
