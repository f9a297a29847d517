"""The conditions of a query, the same from Python, the command line and HTTP."""

import math
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any, get_args

from msgspec import Struct, field, structs

from runtree.model import variables
from runtree.model.options import check_run_type, check_trace_id, shown
from runtree.store import quantities
from runtree.store.results import ShownStatus

STATUSES: tuple[str, ...] = get_args(ShownStatus.__value__)
MOST_VALUES = 100  # of tags, and of metadata keys


class Filter(Struct, kw_only=True, omit_defaults=True):
    """All that is given must hold. Each value may also be text as people type it, such as `since="2h"`.

    In a query of traces, `name`, `run_type`, `tag`, `metadata` and `model` must hold together for
    some one run, `q` must have each of its words in some run, and the rest are the trace's own.
    """

    q: str | None = None
    project: str | None = None
    since: datetime | None = None  # of the start
    until: datetime | None = None  # before which it started
    status: tuple[str, ...] = ()  # any of these
    has_error: bool | None = None
    name: str | None = None
    run_type: str | None = None
    tag: tuple[str, ...] = ()  # all of these
    metadata: dict[str, str] = field(default_factory=dict)  # top-level values, as `metadata_text` writes them
    model: str | None = None
    thread: str | None = None
    user: str | None = None
    min_duration_ms: float | None = None
    max_duration_ms: float | None = None
    min_tokens: float | None = None
    max_tokens: float | None = None
    min_cost: float | None = None
    max_cost: float | None = None
    feedback: str | None = None  # a key
    min_score: float | None = None
    max_score: float | None = None
    trace_id: tuple[str, ...] = ()  # any of these
    is_root: bool | None = None  # for runs

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            value = getattr(self, name)
            if value is None or value == "":
                setattr(self, name, {} if name == "metadata" else () if name in REPEATABLE else None)
            else:
                setattr(self, name, _READERS.get(name, _number)(name, value))

    @classmethod
    def from_pairs(cls, pairs: Iterable[tuple[str, str]]) -> Filter:
        """From a query string's names and values."""
        values: dict[str, Any] = {}
        for name, value in pairs:
            if name not in cls.__struct_fields__:
                raise ValueError(f"{shown(name)} is no filter; use {', '.join(cls.__struct_fields__)}")
            if value:
                values[name] = [*values.get(name, ()), value] if name in REPEATABLE else value
        return cls(**values)

    def pairs(self) -> list[tuple[str, str]]:
        pairs = []
        for name, value in structs.asdict(self).items():
            items = (
                map("=".join, value.items())
                if name == "metadata"
                else value
                if name in REPEATABLE
                else [value]
            )
            pairs += [(name, str(item)) for item in items if item is not None]
        return pairs

    def but(self, **changes: Any) -> Filter:
        return Filter(**structs.asdict(self) | changes)


def check_value_count(where: Filter) -> None:
    if max(len(where.tag), len(where.metadata)) > MOST_VALUES:
        raise ValueError(f"a filter takes at most {MOST_VALUES} tags, and as many metadata keys")


def metadata_text(value: object) -> str | None:
    """How a filter or a group names a metadata value. Lists and dicts have no name."""
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(value) if isinstance(value, str | int | float) else None


def _text(name: str, value: object) -> str:
    if isinstance(value, bool | bytes | Mapping | list | tuple | set):
        raise TypeError(f"{name}={shown(value)} is not allowed; pass a string")
    return str(value)


def _texts(name: str, value: Any) -> tuple[str, ...]:
    return tuple(_text(name, item) for item in (value if isinstance(value, list | tuple | set) else [value]))


def _statuses(name: str, value: object) -> tuple[str, ...]:
    statuses = tuple(word.strip().lower() for text in _texts(name, value) for word in text.split(","))
    for status in set(statuses).difference(STATUSES):
        raise ValueError(f"{name}={shown(status)} is unknown; use one of {', '.join(STATUSES)}")
    return statuses


def _metadata(name: str, value: Any) -> dict[str, str]:
    pairs: Iterable[Any] = (
        value.items() if isinstance(value, Mapping) else (text.split("=", 1) for text in _texts(name, value))
    )
    read = {}
    for key, *rest in pairs:
        if not rest or (text := metadata_text(rest[0])) is None:
            raise ValueError(f"{name}={shown(value)} is not allowed; give KEY=VALUE, with text or a number")
        read[str(key)] = text
    return read


def _flag(name: str, value: object) -> bool:
    word = str(value).strip().lower()
    if word not in variables.YES + variables.NO:
        raise ValueError(f"{name}={shown(value)} is not understood; give true or false")
    return word in variables.YES


def _number(name: str, value: Any) -> float:
    try:
        number = float(value.strip().removeprefix("$") if isinstance(value, str) else value)
    except ValueError, TypeError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{name}={shown(value)} is not understood; give a number, such as 1500 or 0.25")
    return number


REPEATABLE = ("status", "tag", "metadata", "trace_id")
_READERS: dict[str, Callable[[str, Any], object]] = {
    **dict.fromkeys(("q", "project", "name", "model", "thread", "user", "feedback"), _text),
    **dict.fromkeys(("since", "until"), quantities.moment),
    **dict.fromkeys(("min_duration_ms", "max_duration_ms"), quantities.milliseconds),
    **dict.fromkeys(("has_error", "is_root"), _flag),
    "status": _statuses,
    "run_type": lambda name, value: check_run_type(str(value).strip().lower()),
    "tag": _texts,
    "metadata": _metadata,
    "trace_id": lambda name, value: tuple(map(check_trace_id, _texts(name, value))),
}
EVERYTHING = Filter()
