"""How runs' values read in a terminal or a page."""

import math
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
lazy import json
lazy from json.encoder import encode_basestring

from runtree.model.fields import Json
from runtree.model.usage import UNPRICED, Usage

_CONTROLS = [*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029, *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_ESCAPED = {code: f"\\u{code:04x}" for code in _CONTROLS} | {9: "\\t", 10: "\\n", 13: "\\r"}
_NOT_ASCII = re.compile(r"[^\0-\x7f]")


def printable(text: str) -> str:
    """One line that cannot move the cursor, change colours or reorder what is around it."""
    return text if text.isprintable() else text.translate(_ESCAPED)


def printable_lines(text: str) -> list[str]:
    """As `printable`, for text that keeps its lines and tabs."""
    return ["\t".join(map(printable, line.split("\t"))) for line in text.replace("\r\n", "\n").split("\n")]


def shorten(text: str, columns: int) -> str:
    """A printable line of at most this width. Chinese characters and emoji take two columns."""
    text = printable(text[: columns + 1])
    if (needed := width(text)) <= columns:
        return text
    if needed == len(text):
        return text[: max(columns - 3, 0)] + "..."
    used = 3
    for index, character in enumerate(text):
        used += _character_width(character)
        if used > columns:
            return text[:index] + "..."
    return text


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    others = _NOT_ASCII.findall(text)
    return len(text) - len(others) + sum(map(_character_width, others))


@lru_cache(8192)
def _character_width(character: str) -> int:
    return 1 + (unicodedata.east_asian_width(character) in ("W", "F"))


def one_line(data: Json, columns: int) -> str:
    """The start of the data's JSON, at a cost that does not depend on its size."""
    text = ""
    for _, line in json_lines(data, columns):
        text += f"{line} " if line.endswith(",") else line
        if len(text) > columns:
            break
    return shorten(text, columns)


def json_lines(
    data: Json, columns: int, depth: int = 0, label: str = "", end: str = ""
) -> Iterator[tuple[int, str]]:
    """The lines of indented JSON, each with its depth, made only as they are read."""
    if not (data and isinstance(data, dict | list)):
        yield depth, label + _json_start(data, columns) + end
        return
    opening, closing = "{}" if isinstance(data, dict) else "[]"
    yield depth, label + opening
    for number, item in enumerate(data, 1):
        comma = "," if number < len(data) else ""
        if isinstance(data, dict):
            yield from json_lines(data[item], columns, depth + 1, f"{_json_start(item, columns)}: ", comma)
        else:
            yield from json_lines(item, columns, depth + 1, "", comma)
    yield depth, closing + end


def duration(milliseconds: float) -> str:
    return f"{milliseconds:.0f}ms" if milliseconds < 999.5 else f"{milliseconds / 1000:.2f}s"


def counted(number: float, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def tokens(usage: Usage | None) -> str:
    return counted(usage["total_tokens"], "token") if usage and "total_tokens" in usage else ""


def cost(usage: Usage | None) -> str:
    if not usage or "cost" not in usage:
        return ""
    dollars, unpriced = usage["cost"], usage.get(UNPRICED)
    # Two significant digits, since one call often costs a small part of a cent.
    places = 2 if dollars <= 0 else max(2, 1 - math.floor(math.log10(dollars)))
    return f"${dollars:,.{places}f}" + (f" + {counted(unpriced, 'unpriced call')}" if unpriced else "")


def _json_start(value: Json, columns: int) -> str:
    return encode_basestring(value[: columns + 1]) if isinstance(value, str) else json.dumps(value)
