"""Token usage: its one shape, its sum over a model's chunks, and its totals over a tree."""

from collections.abc import Iterator
from typing import Any

type Usage = dict[str, Any]
type _Path = tuple[str, ...]

_SYNONYMS = {"prompt_tokens": "input_tokens", "completion_tokens": "output_tokens", "total_cost": "cost"}


def to_usage(reported: object) -> Usage | None:
    """The numbers in recorded data, under runtree's names; None where there are none."""
    if not isinstance(reported, dict):
        return None
    usage = _nest({(_SYNONYMS.get(path[0], path[0]), *path[1:]): n for path, n in _numbers(reported)})
    counts = [usage.get("input_tokens"), usage.get("output_tokens")]
    if "total_tokens" not in usage and counts != [None, None]:
        usage["total_tokens"] = sum(count for count in counts if type(count) in (int, float))
    return usage or None


class Totals:
    """A sum of usages from which one can be taken out again."""

    def __init__(self) -> None:
        self._sums: dict[_Path, tuple[float, int]] = {}

    def add(self, usage: Usage | None, sign: int = 1) -> None:
        for path, number in _numbers(usage or {}):
            total, terms = self._sums.get(path, (0, 0))
            self._sums[path] = total + sign * number, terms + sign

    def result(self) -> Usage | None:
        sums = self._sums.copy().items()
        return _nest({path: round(total, 12) for path, (total, terms) in sums if terms}) or None


class StreamedUsage:
    """The usage of one reply, from its chunks.

    Some providers send deltas and some running totals. Running totals repeat a non-zero input
    count and never fall.
    """

    def __init__(self) -> None:
        self._deltas = Totals()
        self._last: Usage | None = None
        self._running = True

    def add(self, usage: Usage) -> None:
        counts = dict(_numbers(usage))
        if self._last is not None and not any(counts.values()):
            return
        if self._last is not None and any(number for _, number in _numbers(self._last)):
            earlier = dict(_numbers(self._last))
            inputs, outputs = ("input_tokens",), ("output_tokens",)
            repeats = counts.get(inputs, 0) == earlier.get(inputs, 0) != 0
            self._running &= repeats and counts.get(outputs, 0) >= earlier.get(outputs, 0)
            usage_so_far = self._last | usage
        else:
            usage_so_far = usage
        self._deltas.add(usage)
        self._last = usage_so_far

    def result(self) -> Usage | None:
        return self._last if self._running else self._deltas.result()


def _numbers(usage: dict[str, Any], path: _Path = ()) -> Iterator[tuple[_Path, float]]:
    for key, value in usage.items():
        if type(value) in (int, float):
            yield (*path, key), value
        elif isinstance(value, dict):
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
