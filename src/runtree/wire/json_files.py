"""Splits a file of JSON into records, each with its line, holding little more than one in memory.

It takes JSON Lines, arrays and indented documents alike. A streaming parser would know no lines, and
would stop at the first fault, so this walks the outer lists itself and leaves each record to `json`.
"""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from compression import zstd
from typing import Any, NamedTuple

from runtree.model.fields import Json
from runtree.model.limits import MIB
from runtree.model.options import shown

MOST_RECORD_CHARACTERS = 128 * MIB
CHUNK_CHARACTERS = 1 << 16

# By the list that an object is in, its keys that lead to records.
_INNER_LISTS = {"": ("resourceSpans", "runs"), "resourceSpans": ("scopeSpans",), "scopeSpans": ("spans",)}
# What describes the records in such an object. If it has not come yet, some of them wait for it.
_DESCRIPTIONS = {"resourceSpans": "resource", "scopeSpans": "scope"}
_OWN_ENTRY = '{"kind":'  # has no such key, and is read faster whole
_MOST_WAITING = 10_000
_MOST_FIRST_FAULTS = 10
_QUOTED_CHARACTERS = 8  # too few to give a secret away
_LONGEST_TOKEN = 16  # as far as a cut number, literal or escape can be from the end of what was read

_SPACE = re.compile(r"[\s\ufeff]*")  # files that were joined keep their byte-order marks
_BETWEEN = re.compile(r"[\s\ufeff,]*")
_BAD_BYTE = re.compile("[\udc80-\udcff]")
_decode = json.JSONDecoder().raw_decode


class Record(NamedTuple):
    line: int
    value: Json
    within: tuple[tuple[str, dict[str, Json]], ...] = ()  # each outer object's other fields, after its key


class Fault(NamedTuple):
    line: int
    cause: str


def read(file: io.BufferedReader) -> Iterator[Record | Fault]:
    """The file may be compressed with gzip or zstd, and in UTF-8 or UTF-16."""
    reader = None
    try:
        start = file.peek(4)[:4]
        plain: Any = (
            gzip.open(file)  # noqa: SIM115
            if start.startswith(b"\x1f\x8b")
            else zstd.open(file)
            if start == b"\x28\xb5\x2f\xfd"
            else file
        )
        text = io.TextIOWrapper(plain, json.detect_encoding(plain.peek(4)[:4]), "surrogateescape")
        try:
            yield from (reader := _Reader(text)).records()
        finally:
            text.detach()  # the file is the caller's to close
    except (EOFError, UnicodeError, gzip.BadGzipFile, zlib.error, zstd.ZstdError) as error:
        yield Fault(reader.line() if reader else 1, f"the rest of the file cannot be read: {error}")


class _Broken(Exception):
    """What is at the reader's place is no JSON."""


class _Ended(Exception):
    """A fault was passed over up to the end of the file."""


class _Reader:
    def __init__(self, file: io.TextIOBase) -> None:
        self._file = file
        self._text = ""
        self._at = 0
        self._mark = 0  # where the current record began; the text before it is dropped
        self._line = 1  # of the mark
        self._indent: int | None = 0  # of the mark, where nothing else is before it on its line

    def line(self) -> int:
        return self._line

    def records(self) -> Iterator[Record | Fault]:
        if not self._next(_SPACE):
            yield Fault(1, "the file is empty")
        first_faults: int | None = 0
        try:
            for item in self._items("", (), is_list=False):
                yield item
                first_faults = None if first_faults is None or isinstance(item, Record) else first_faults + 1
                if first_faults == _MOST_FIRST_FAULTS:
                    yield Fault(self._line, "this is no file of JSON, so the rest is not read")
                    return
        except _Ended:
            pass

    def _items(self, key: str, within: Any, *, is_list: bool) -> Iterator[Record | Fault]:
        """Of a list that was just opened, or of the whole file."""
        while (first := self._next(_BETWEEN)) != ("]" if is_list else ""):
            self._move_mark()
            indent = self._indent
            try:
                if first == "[" and not is_list:
                    self._at += 1
                    yield from self._items(key, within, is_list=True)
                elif first == "{" and key in _INNER_LISTS and not self._text.startswith(_OWN_ENTRY, self._at):
                    yield from self._object(key, within)
                else:
                    yield self._record(self._value(), within)
            except _Broken as error:
                if is_list and indent is None and first:
                    raise  # only a line's start shows where to go on
                yield Fault(self._line, str(error))
                if not self._skip_to(r"[{\]]" if is_list else r"[^\s}\]]", indent or 0):
                    raise _Ended from None
        self._at += 1

    def _object(self, key: str, within: Any) -> Iterator[Record | Fault]:
        fields: dict[str, Json] = {}
        waiting: list[Record | Fault] = []
        is_record = not key
        self._at += 1
        try:
            while (first := self._next(_BETWEEN)) != "}":
                name = self._value() if first == '"' else self._fail("a name in double quotes", self._at)
                if self._next(_SPACE) != ":":
                    self._fail("':'", self._at)
                self._at += 1
                if self._next(_SPACE) != "[" or name not in _INNER_LISTS[key]:
                    fields[name] = self._value()
                    continue
                self._at, is_record = self._at + 1, False
                for item in self._items(name, (*within, (name, fields)), is_list=True):
                    waiting.append(item)
                    if not key or _DESCRIPTIONS[key] in fields or len(waiting) >= _MOST_WAITING:
                        yield from waiting
                        waiting.clear()
        except _Broken, _Ended:
            yield from waiting
            raise
        self._at += 1
        yield from waiting
        if is_record:
            yield self._record(fields, within)
        elif key and (lost := [name for name in fields if name.lower().endswith("spans") and fields[name]]):
            yield Fault(self._line, f"`{lost[0]}` is no list of OTLP's; it has `{_INNER_LISTS[key][0]}` here")

    def _record(self, value: Json, within: Any) -> Record | Fault:
        if not self._text.isascii() and _BAD_BYTE.search(self._text, self._mark, self._at):
            return Fault(self._line, "it is not UTF-8; save the file in that encoding")
        return Record(self._line, value, within)

    def _value(self) -> Json:
        while True:
            try:
                value, end = _decode(self._text, self._at)
            except json.JSONDecodeError as error:
                is_cut = len(self._text) - error.pos < _LONGEST_TOKEN or error.msg.startswith("Unterminated")
                if not (is_cut and self._read_more()):
                    self._fail(error.msg, len(self._text) if error.msg.startswith("Unterm") else error.pos)
            except RecursionError:
                raise _Broken("it is nested too deeply") from None
            except ValueError:
                raise _Broken("it has a number with too many digits") from None
            else:
                if len(self._text) - end >= _LONGEST_TOKEN or not self._read_more():
                    self._at = end
                    return value

    def _fail(self, expected: str, at: int) -> Any:
        if at >= len(self._text):
            raise _Broken("it is no JSON: the file ends in the middle of it")
        if expected.startswith("Invalid control") and self._text[at] == "\n":
            expected = "the line ends in the middle of a string"
        elif expected == "Expecting value":
            found = self._text[at : at + _QUOTED_CHARACTERS].partition("\n")[0]
            expected = f"expecting a value, and found {shown(found)}"
        elif expected[0].islower() or expected[0] == "'":
            expected = f"expecting {expected}"
        line = self._line + self._text.count("\n", self._mark, at)
        place = "" if line == self._line else f" on line {line}"
        problem = expected[0].lower() + expected[1:].removesuffix(" at")
        raise _Broken(f"it is no JSON: {problem}{place}")

    def _next(self, passed_over: re.Pattern[str]) -> str:
        """The next character that matters, or none at the end of the file."""
        while True:
            self._at = passed_over.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _move_mark(self) -> None:
        passed = self._text[self._mark : self._at]
        self._line += passed.count("\n")
        _, has_break, before = passed.rpartition("\n")
        is_first = bool(has_break) or (self._mark == 0 and self._line == 1 and self._indent == 0)
        self._indent = len(before) if is_first and not before.strip() else None
        self._mark = self._at

    def _skip_to(self, start: str, indent: int) -> bool:
        """To the next line that begins so, and is indented no further."""
        pattern = re.compile(rf"\n[ \t]{{0,{indent}}}(?={start})")
        while not (found := pattern.search(self._text, self._mark)):
            self._at = max(self._mark, len(self._text) - indent - 2)
            self._move_mark()
            if not self._read_more():
                return False
        self._at = found.end()
        return True

    def _read_more(self) -> bool:
        """Twice as much each time, so that a long record is parsed only a few times over."""
        kept = len(self._text) - self._mark
        if kept > MOST_RECORD_CHARACTERS:
            raise _Broken(f"it is longer than the limit of {MOST_RECORD_CHARACTERS // MIB} MiB")
        if more := self._file.read(max(CHUNK_CHARACTERS, min(kept, MOST_RECORD_CHARACTERS + 1 - kept))):
            self._text, self._at, self._mark = self._text[self._mark :] + more, self._at - self._mark, 0
        return bool(more)
