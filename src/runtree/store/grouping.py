"""What statistics are grouped by, and their percentiles."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from datetime import timedelta
from itertools import accumulate
from typing import Literal, NamedTuple

from runtree.model.ids import to_datetime
from runtree.model.options import shown
from runtree.store import quantities

type Subject = Literal["traces", "runs"]

_MICROSECOND = timedelta(microseconds=1)
_PLAIN = ("model", "name", "user", "project")


class Key(NamedTuple):
    kind: str  # `time`, `metadata`, or one of the plain ones
    metadata_key: str = ""
    interval_us: int = 0

    def text(self, value: str | int | None) -> str | None:
        return to_datetime(value).isoformat() if isinstance(value, int) else value


def grouping(by: Sequence[str], of: str | None) -> tuple[list[Key], Subject]:
    keys = [_key(str(text).strip()) for text in ([by] if isinstance(by, str) else by)]
    if len(keys) > 2:
        raise ValueError(f"by={shown(by)} is too many; group by one or two")
    by_model = Key("model") in keys
    subject = str(of or ("runs" if by_model else "traces")).strip().lower()
    if subject not in ("traces", "runs"):
        raise ValueError(f"of={shown(of)} is unknown; use traces or runs")
    if by_model and subject == "traces":
        raise ValueError("a trace can use several models, so by=model needs of=runs")
    return keys, "runs" if subject == "runs" else "traces"


def _key(text: str) -> Key:
    lowered = text.lower()
    if lowered in _PLAIN:
        return Key(lowered)
    if lowered.startswith("metadata.") and (key := text.partition(".")[2]):
        return Key("metadata", metadata_key=key)
    kind, _, given = lowered.partition(":")
    if kind != "time":
        raise ValueError(
            f"by={shown(text)} is unknown; use {', '.join(_PLAIN)}, metadata.KEY, time or time:1h"
        )
    interval = quantities.duration("by=time:INTERVAL", given or "1d")
    if not timedelta(seconds=1) <= interval <= timedelta(days=36_500):
        raise ValueError(f"by={shown(text)} is not allowed; give an interval from 1s to 100y")
    return Key("time", interval_us=interval // _MICROSECOND)


def p50_and_p95_ms(microseconds: list[int]) -> tuple[float | None, float | None]:
    return _p50_and_p95_ms(sorted(microseconds).__getitem__, len(microseconds))


def p50_and_p95_ms_of_counts(counts: dict[int, int]) -> tuple[float | None, float | None]:
    """From how often each number of microseconds occurs."""
    values = sorted(counts)
    ends = list(accumulate(counts[value] for value in values))
    return _p50_and_p95_ms(lambda place: values[bisect_right(ends, place)], sum(counts.values()))


def _p50_and_p95_ms(value_at: Callable[[int], int], count: int) -> tuple[float | None, float | None]:
    return (_percentile(value_at, count, 50), _percentile(value_at, count, 95)) if count else (None, None)


def _percentile(value_at: Callable[[int], int], count: int, percent: int) -> float:
    """Between two values, it lies on the line that joins them."""
    place, part = divmod((count - 1) * percent, 100)
    step = value_at(place + 1) - value_at(place) if part else 0
    return (value_at(place) * 100 + step * part) / 100_000
