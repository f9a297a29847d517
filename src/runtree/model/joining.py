"""Joins a stream's chunks into one value, in time proportional to their number."""

import sys
from collections.abc import Iterable
from typing import Any

from runtree.model import limits
from runtree.model.fields import Fields, Keyed, Message
from runtree.model.messages import parse_json, reasoning_part, to_message
from runtree.model.secrets import LONGEST_KEY
from runtree.model.snapshot import byte_size, cut_text
from runtree.model.usage import StreamedUsage, to_usage

_PIECES_PER_BLOCK = 1024
_MARK_BYTES = 1024  # room for the mark and a message's other keys


class Joiner:
    """Text joins, messages merge, and a parallel step's chunks merge by key.

    A lone chunk of another kind is the result, several make a list, and none gives None.
    Chunks beyond `limit_bytes` are counted and dropped.
    """

    __slots__ = ("_dropped_bytes", "_room", "_segments", "_text")

    def __init__(self, limit_bytes: int = sys.maxsize) -> None:
        self._segments: list[Any] = []
        self._text: _Text | None = None  # the last segment, while that is text
        self._room = limit_bytes - _MARK_BYTES
        self._dropped_bytes = 0

    def add(self, chunk: object, size: int = 0) -> None:
        self._room -= size
        if self._room < 0:
            self._drop(chunk, size)
        elif type(chunk) is str and (text := self._text) is not None:
            pieces = text.pieces
            pieces.append(chunk)
            if len(pieces) > _PIECES_PER_BLOCK:
                text.compact()
        else:
            self._add_to_segment(chunk)

    @property
    def is_list(self) -> bool:
        """Whether chunks stay apart in the result, as a list or under a parallel step's key."""
        return len(self._segments) > 1 or any(
            type(part) is _ByKey and part.is_list for part in self._segments
        )

    def result(self) -> Any:
        segments, dropped = self._segments, self._dropped_bytes
        values = [part.result() if type(part) in _MERGERS.values() else part for part in segments[:-1]]
        for last in segments[-1:]:
            if type(last) in (_Text, _Reply):
                values.append(last.result(dropped))
                dropped = 0
            else:
                values.append(last.result() if type(last) is _ByKey else last)
        if dropped:
            values.append(f"<cut: {dropped} more bytes>")
        return values[0] if len(values) == 1 else values or None

    def _add_to_segment(self, chunk: object) -> None:
        merger, segments = _MERGERS.get(type(chunk)), self._segments
        if merger is None or not segments or type(segments[-1]) is not merger:
            if segments:  # a number has no size of its own, and a stream of them may never end
                self._room -= limits.ITEM_BYTES
            segments.append(chunk if merger is None else merger())
        if merger is not None:
            segments[-1].add(chunk)
        self._text = segments[-1] if merger is _Text else None

    def _drop(self, chunk: Any, size: int) -> None:
        room = max(0, self._room + size)
        text = chunk.get("content") if type(chunk) is Message else chunk
        if type(text) is not str:
            self._dropped_bytes += size or limits.ITEM_BYTES
            return
        kept = text[:room].encode(errors="replace")[:room].decode(errors="ignore")
        has_more = type(chunk) is Message and ("tool_calls" in chunk or "parts" in chunk)
        self._dropped_bytes += (size if has_more else byte_size(text)) - byte_size(kept)
        if type(chunk) is Message:  # the usage comes last, and still counts
            self._add_to_segment(Message(chunk, content=kept, tool_calls=None, parts=None))
        elif kept:
            self._add_to_segment(kept)


def join(chunks: Iterable[object]) -> Any:
    joiner = Joiner()
    for chunk in chunks:
        joiner.add(chunk)
    return joiner.result()


class _Text:
    __slots__ = ("blocks", "pieces")

    def __init__(self) -> None:
        self.blocks: list[str] = []
        self.pieces: list[str] = []

    def add(self, piece: str) -> None:
        self.pieces.append(piece)
        if len(self.pieces) > _PIECES_PER_BLOCK:
            self.compact()

    def compact(self) -> None:
        """A string object outweighs a token's text many times over."""
        self.blocks.append("".join(self.pieces))
        self.pieces.clear()

    def result(self, dropped_bytes: int = 0) -> str:
        texts = self.blocks + self.pieces
        if dropped_bytes:  # only the end is cut, since each copy of the whole would be megabytes
            end = ""
            while texts and len(end) < LONGEST_KEY:
                end = texts.pop() + end
            texts.append(cut_text(end, sys.maxsize, dropped_bytes))
        return "".join(texts)


class _ByKey:
    def __init__(self) -> None:
        self._joiners: dict[str, Joiner] = {}

    def add(self, chunk: Keyed) -> None:
        for key, value in chunk.items():
            if key not in self._joiners:
                self._joiners[key] = Joiner()
            self._joiners[key].add(value)

    @property
    def is_list(self) -> bool:
        return any(joiner.is_list for joiner in self._joiners.values())

    def result(self) -> dict[str, Any]:
        return {key: joiner.result() for key, joiner in self._joiners.items()}


class _Reply:
    """A message that arrives in chunks."""

    def __init__(self) -> None:
        self._fields: dict[str, Any] = {}
        self._content = _Text()
        self._parts: list[Any] = []
        self._calls: list[_ToolCall] = []
        self._calls_by_index: dict[int, _ToolCall] = {}
        self._usage = StreamedUsage()

    def add(self, chunk: Message) -> None:
        if type(chunk.get("content")) is not str:  # a `Message` that the program built
            chunk = to_message({"content": None} | chunk) or Message(chunk, content="")
        self._content.add(chunk["content"])
        if len(chunk) == 2 and "role" in chunk and self._fields:
            return
        for key, value in chunk.items():
            if key == "parts" and type(value) is list:
                for part in value:
                    self._add_part(part)
            elif key == "tool_calls" and type(value) is list:
                for fragment in value:
                    self._call_for(fragment).add(fragment)
            elif key == "usage":
                if usage := to_usage(value):
                    self._usage.add(usage)
            elif value is not None:
                self._fields[key] = value

    def result(self, dropped_bytes: int = 0) -> Message:
        reply = Message(self._fields, content=self._content.result(dropped_bytes))
        if self._parts:
            reply["parts"] = [
                reasoning_part(part.result()) if type(part) is _Text else part for part in self._parts
            ]
        if self._calls:
            reply["tool_calls"] = [call.result() for call in self._calls]
        if usage := self._usage.result():
            reply["usage"] = usage
        return reply

    def _add_part(self, part: object) -> None:
        if not (
            isinstance(part, dict) and part.get("type") == "reasoning" and type(part.get("content")) is str
        ):
            self._parts.append(part)
            return
        if not self._parts or type(self._parts[-1]) is not _Text:
            self._parts.append(_Text())
        self._parts[-1].add(part["content"])

    def _call_for(self, fragment: dict[str, Any]) -> _ToolCall:
        """A fragment continues the call with its index, or else the last one, unless it starts another."""
        index = fragment["index"] if type(fragment.get("index")) is int else None
        if index is not None:
            call = self._calls_by_index.get(index)
        else:
            starts_another = fragment.get("name") and not fragment.get("id")
            call = self._calls[-1] if self._calls and not starts_another else None
        if call is None or (call.id and fragment.get("id") and call.id != fragment["id"]):
            call = _ToolCall()
            self._calls.append(call)
            if index is not None:
                self._calls_by_index[index] = call
        return call


class _ToolCall:
    def __init__(self) -> None:
        self.id: object = None
        self._name: object = None
        self._whole: object = None
        self._text = _Text()

    def add(self, fragment: dict[str, Any]) -> None:
        self.id = self.id or fragment.get("id")
        self._name = self._name or fragment.get("name")
        arguments = fragment.get("arguments")
        if type(arguments) is str:
            self._text.add(arguments)
        elif arguments is not None:
            self._whole = arguments

    def result(self) -> Fields:
        text = self._text.result()
        arguments = parse_json(text) if text else self._whole or {}
        return Fields(id=self.id, name=self._name, arguments=arguments)


_MERGERS: dict[type, Any] = {str: _Text, Message: _Reply, Keyed: _ByKey}
