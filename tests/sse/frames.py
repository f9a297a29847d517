"""Reads server-sent events as a client does."""

import json
import re
import time
from typing import NamedTuple

PATIENCE = 20.0


class Frame(NamedTuple):
    event: str
    data: object
    id: str | None


PING = Frame("ping", None, None)


def read_frames(chunks):
    """Whole frames only, as a browser drops one that is cut short."""
    pending = b""
    for chunk in chunks:
        *blocks, pending = (pending + chunk).split(b"\n\n")
        for block in blocks:
            if block.startswith(b":"):
                yield PING
                continue
            lines = [line.split(": ", 1) for line in block.decode().splitlines()]
            fields = dict(lines)
            assert len(fields) == len(lines)
            assert re.fullmatch(r"[\w-]{22}:(\d+|end)", fields["id"])
            yield Frame(fields["event"], json.loads(fields["data"]), fields["id"])


def without_pings(frames):
    return [frame for frame in frames if frame is not PING]


def chunk_of(frame):
    return frame.data["data"].get("chunk") if frame.event == "data" else None


def chunks_of(frames):
    return [chunk for frame in frames if (chunk := chunk_of(frame)) is not None]


def up_to_chunk(frames, chunk):
    read = []
    for frame in frames:
        read.append(frame)
        if chunk_of(frame) == chunk:
            return without_pings(read)
    raise AssertionError(f"{chunk!r} is not in {read}")


def eventually(read, expected):
    """For a state that gives no signal."""
    deadline = time.monotonic() + PATIENCE
    while read() != expected and time.monotonic() < deadline:
        time.sleep(0.01)
    assert read() == expected
