"""Finds the JSON events in server-sent bytes, for a program that reads them without the SDK's stream."""

from collections.abc import Callable

from runtree.model.fields import Json
from runtree.model.messages import parse_json


class EventSource:
    def __init__(self, on_event: Callable[[Json], None]) -> None:
        self._on_event = on_event
        self._line = bytearray()
        self._data: list[bytearray] = []

    def feed(self, piece: bytes) -> None:
        """A piece may end anywhere, even inside a character."""
        self._line += piece
        if b"\n" not in piece:
            return
        *lines, self._line = self._line.split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(line[5:])
            elif self._data and not line.strip():
                data, self._data = b"\n".join(self._data), []
                self._on_event(parse_json(data.decode(errors="replace")))
