"""Times, durations and sizes as people type them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

from runtree.model.options import shown

_SECONDS = {
    spelling: seconds
    for spellings, seconds in [
        ("ms msec millisecond", 0.001),
        ("s sec second", 1),
        ("m min minute", 60),
        ("h hr hour", 3600),
        ("d day", 86_400),
        ("w week", 604_800),
        ("y year", 31_536_000),
    ]
    for word in spellings.split()
    for spelling in ([word, f"{word}s"] if len(word) > 1 else [word])
}
_PART = r"(\d+(?:\.\d+)?|\.\d+)\s*([a-z]+)\s*"
_SIZE = re.compile(r"(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?")
_YEAR_FIRST = re.compile(r"\A(\d{4})[/.-](\d\d?)[/.-](\d\d?)")


def duration(name: str, value: object) -> timedelta:
    if isinstance(value, timedelta):
        return value
    text = str(value).strip().lower()
    if len(text) < 64 and re.fullmatch(f"(?:{_PART})+", text):
        with suppress(KeyError, OverflowError):
            return timedelta(seconds=sum(float(n) * _SECONDS[unit] for n, unit in re.findall(_PART, text)))
    raise ValueError(
        f"{name}={shown(value)} is not understood; give a duration, such as 500ms, 90s, 2h or 30d"
    )


def milliseconds(name: str, value: object) -> float:
    """A bare number is in milliseconds."""
    if re.fullmatch(r"\d{1,15}(?:\.\d*)?(?:e-\d+)?", str(value).strip()):
        return float(str(value))
    return duration(name, value) / timedelta(milliseconds=1)


def moment(name: str, value: object) -> datetime:
    """A duration is that long ago, and a time with no zone is local."""
    text, today = str(value).strip().lower(), datetime.combine(date.today(), time())
    named = {"now": datetime.now(UTC), "today": today, "yesterday": today - timedelta(days=1)}
    with suppress(ValueError, OverflowError):
        return datetime.now(UTC) - duration(
            name, value if isinstance(value, timedelta) else text.removesuffix("ago")
        )
    with suppress(ValueError, OverflowError):
        iso = (
            _YEAR_FIRST.sub(lambda day: f"{day[1]}-{day[2]:0>2}-{day[3]:0>2}", text)
            .upper()
            .replace(" UTC", "Z")
        )
        return (named.get(text) or datetime.fromisoformat(iso)).astimezone(UTC)
    raise ValueError(
        f"{name}={shown(value)} is not understood; give a time with its year first, such as "
        "2027-01-31 or 2027-01-31T14:00Z, or an age, such as 2h"
    )


def size(name: str, value: object) -> int:
    """In bytes."""
    if match := _SIZE.fullmatch(str(value).strip().lower()):
        power = " kmgt".index(match[2] or " ")
        return int(float(match[1]) * (1024 if match[3] else 1000) ** power)
    raise ValueError(f"{name}={shown(value)} is not understood; give a size, such as 500MB or 2GiB")
