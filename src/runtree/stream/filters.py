"""The six filters of a stream."""

from collections.abc import Sequence
from typing import TypedDict, Unpack

from runtree.model.options import check_texts, shown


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

    def passes(self, name: str, kind: str, tags: tuple[str, ...]) -> bool:
        included = self._includes_all or _matches(self._include, name, kind, tags)
        return included and not _matches(self._exclude, name, kind, tags)


def _matches(lists: list[frozenset[str]], name: str, kind: str, tags: tuple[str, ...]) -> bool:
    return name in lists[0] or kind in lists[1] or not lists[2].isdisjoint(tags)
