"""Token usage: its one shape, its sum over a model's chunks, and its totals over a tree."""

import math
from collections.abc import Iterator
from typing import Any

type Usage = dict[str, Any]
type _Path = tuple[str, ...]

_SYNONYMS = {"prompt_tokens": "input_tokens", "completion_tokens": "output_tokens", "total_cost": "cost"}
_COUNTS = frozenset({"input_tokens", "output_tokens", "total_tokens", "cost", *_SYNONYMS})
_USUAL = frozenset({"input_tokens", "output_tokens", "total_tokens"})
_DETAILS = ("input_token_details", "output_token_details")
_DEEPEST_DETAIL = 3

ADVISORS = "advisors"  # by name, the usage of other models that one call consulted
CACHE_LIFETIMES = ("ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")  # `cache_creation`, itemised
UNPRICED = "unpriced_calls"  # in a total, how many calls its cost leaves out


def to_usage(reported: object) -> Usage | None:
    """The numbers in a provider's usage, under runtree's names; None where there are none."""
    if type(reported) is dict and (copy := _copy_if_usual(reported)):
        return copy
    usage = _nest({(_SYNONYMS.get(path[0], path[0]), *path[1:]): n for path, n in _numbers(reported)})
    if "total_tokens" not in usage and ("input_tokens" in usage or "output_tokens" in usage):
        usage["total_tokens"] = usage.get("input_tokens", 0) + usage.get("output_tokens", 0)
    return usage or None


def counted_usage(reported: object) -> Usage | None:
    """As `to_usage`, for a server's reply: one that counts no tokens sends zeros, which say nothing."""
    usage = to_usage(reported)
    if usage and (usage.get("total_tokens") or "cost" in usage or any(map(usage.get, _USUAL))):
        return usage
    return None


def itemised_cache_writes(usage: Usage) -> float:
    """LangChain and LangSmith's SDK give these in place of `cache_creation`, and Anthropic beside it."""
    details = usage.get("input_token_details")
    counts = map(details.get, CACHE_LIFETIMES) if type(details) is dict else ()
    return sum(count for count in counts if type(count) is int)


class Totals:
    """A sum of usages from which one can be taken out again."""

    def __init__(self) -> None:
        self._sums: dict[_Path, tuple[float, int]] = {}

    def add(self, usage: Usage | None, sign: int = 1) -> None:
        for path, number in _numbers(usage):
            total, terms = self._sums.get(path, (0, 0))
            self._sums[path] = total + sign * number, terms + sign

    def copy(self) -> Totals:
        copy = Totals()
        copy._sums = self._sums.copy()
        return copy

    def result(self) -> Usage | None:
        sums = self._sums.copy().items()
        return _nest({path: round(total, 12) for path, (total, terms) in sums if terms}) or None


class StreamedUsage:
    """The usage of one reply, from its chunks.

    Some providers send deltas and some running totals. Running totals repeat a non-zero input
    count and never fall.
    """

    def __init__(self) -> None:
        self._sum = Totals()
        self._latest: Usage = {}
        self._is_running: bool | None = None  # unknown until two chunks have counted tokens

    def add(self, usage: Usage) -> None:
        self._sum.add(usage)
        inputs, outputs = _token_counts(usage)
        earlier_inputs, earlier_outputs = _token_counts(self._latest)
        if (inputs or outputs) and (earlier_inputs or earlier_outputs) and self._is_running is not False:
            self._is_running = inputs == earlier_inputs != 0 and outputs >= earlier_outputs
        self._latest |= {key: value for key, value in usage.items() if value or key not in self._latest}

    def result(self) -> Usage | None:
        return dict(self._latest) if self._is_running else self._sum.result()


def _copy_if_usual(reported: Usage) -> Usage | None:
    """Most usage has runtree's shape already, as in each reply of a LangChain history."""
    copy = reported.copy()
    for key, value in copy.items():
        if type(key) is not str:
            return None
        if type(value) is dict and value and key in _DETAILS:
            copy[key] = details = value.copy()
            for name, count in details.items():
                if type(name) is not str or type(count) is not int or not 0 <= count < 1 << 63:
                    return None
        elif type(value) is not int or key not in _USUAL or not 0 <= value < 1 << 63:
            return None
    return copy if "total_tokens" in copy else None


def _is_count(value: object) -> bool:
    return type(value) is int and abs(value) < 1 << 63


def _token_counts(usage: Usage) -> tuple[float, float]:
    return usage.get("input_tokens", 0), usage.get("output_tokens", 0)


def _numbers(usage: Any, path: _Path = ()) -> Iterator[tuple[_Path, float]]:
    """`usage` may be the program's own object, so only plain dicts and numbers are read."""
    if not issubclass(type(usage), dict):
        return
    for key, value in dict.items(usage):
        if type(key) is not str:
            continue
        if _is_count(value) or (type(value) is float and math.isfinite(value)):
            yield (*path, key), value
        elif len(path) < _DEEPEST_DETAIL and (path or key not in _COUNTS):
            yield from _numbers(value, (*path, key))


def _nest(numbers: dict[_Path, float]) -> Usage:
    usage: Usage = {}
    for (*groups, key), number in numbers.items():
        level = usage
        for group in groups:
            if not isinstance(level.get(group), dict):
                level[group] = {}
            level = level[group]
        level[key] = number
    return usage
