"""The six filters of a stream."""

import functools
import re
from collections.abc import Sequence
from typing import TypedDict, Unpack
lazy import difflib

from runtree.core.context import untraced_context
from runtree.model.faults import warn_once
from runtree.model.options import check_texts, shown
from runtree.model.state import RUN_TYPES


class FilterOptions(TypedDict, total=False):
    include_names: Sequence[str] | None
    include_types: Sequence[str] | None
    include_tags: Sequence[str] | None
    exclude_names: Sequence[str] | None
    exclude_types: Sequence[str] | None
    exclude_tags: Sequence[str] | None


FILTER_NAMES = tuple(FilterOptions.__annotations__)


class Filter:
    """With any include list, a run needs one match among them. Any exclude match wins."""

    def __init__(self, **options: Unpack[FilterOptions]) -> None:
        for option in options.keys() - FILTER_NAMES:
            raise TypeError(
                f"{option}={shown(options.get(option))} is no filter; use {', '.join(FILTER_NAMES)}"
            )
        lists = [frozenset(check_texts(name, options.get(name))) for name in FILTER_NAMES]
        self._include, self._exclude = lists[:3], lists[3:]
        self._includes_all = all(options.get(name) is None for name in FILTER_NAMES[:3])
        for verb, kinds in ("include", self._include[1]), ("exclude", self._exclude[1]):
            for kind in kinds.difference(RUN_TYPES):
                _check_event_type(verb, kind)
        named = self._include[1] | self._exclude[1]
        self._may_mean_chat = "llm" in named and "chat_model" not in named

    def passes(self, name: str, kind: str, tags: tuple[str, ...]) -> bool:
        if self._may_mean_chat and kind == "chat_model":
            _warn(
                "a stream's filter names the type 'llm', which is a text model, and a chat model ran; "
                "add 'chat_model' to include_types or exclude_types"
            )
        included = self._includes_all or _matches(self._include, name, kind, tags)
        return included and not _matches(self._exclude, name, kind, tags)


def _matches(lists: list[frozenset[str]], name: str, kind: str, tags: tuple[str, ...]) -> bool:
    return name in lists[0] or kind in lists[1] or not lists[2].isdisjoint(tags)


@functools.lru_cache(maxsize=256)
def _check_event_type(verb: str, kind: str) -> None:
    """A type that no run has can still be a custom event's name, so only a likely slip is refused."""
    word = re.sub("^on_|_(start|stream|end|error)$", "", kind.lower())
    meant: list[str] = [known for known in RUN_TYPES if word in known.split("_")]
    meant += difflib.get_close_matches(word, RUN_TYPES, cutoff=0.8)
    wrong, for_events = f"{shown(kind)} in {verb}_types is no run type", f"put custom events in {verb}_names"
    if meant:
        raise ValueError(f"{wrong}; use {meant[0]!r}, and {for_events}")
    _warn(
        f"{wrong}, and matches only a custom event of that name; use {', '.join(RUN_TYPES)}, and {for_events}"
    )


def _warn(message: str) -> None:
    """Outside the trace, so that a log handler which is itself traced adds nothing to the stream."""
    untraced_context().run(warn_once, message)
