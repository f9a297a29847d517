"""The start of an id, as people type it."""

import re
from typing import NamedTuple


class Prefix(NamedTuple):
    digits: str  # as a span id starts
    dashed: str  # as a UUID starts


def prefix_of(text: str) -> Prefix | None:
    """None for text that starts no id."""
    digits = text.strip().lower().replace("-", "")
    if not re.fullmatch(r"[0-9a-f]{1,32}", digits):
        return None
    parts = digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]
    return Prefix(digits, "-".join(filter(None, parts)))


def whole_id(given: object) -> str:
    """A UUID as it is stored, from one in either case, with or without dashes."""
    prefix = prefix_of(str(given))
    return prefix.dashed if prefix else ""
