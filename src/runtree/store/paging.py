"""Limits and cursors. A cursor holds the sort key of a page's last item."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import msgspec

from runtree.model.options import shown
from runtree.store.base import MOST_PAGE_ITEMS
from runtree.store.results import Page

type SortKey = tuple[Any, ...]


def checked_limit(limit: object) -> int:
    """A page holds no more than `MOST_PAGE_ITEMS`, and the rest follow by its cursor."""
    if isinstance(limit, bool) or not isinstance(limit, int) or limit < 1:
        raise ValueError(f"limit={shown(limit)} is not allowed; give a whole number from 1 up")
    return min(limit, MOST_PAGE_ITEMS)


def cursor_of(key: SortKey) -> str:
    return msgspec.msgpack.encode(key).hex()


def key_of(cursor: str | None, *kinds: type) -> SortKey | None:
    if not cursor:
        return None
    try:
        key = tuple(msgspec.msgpack.decode(bytes.fromhex(cursor)))
    except msgspec.DecodeError, ValueError, TypeError, RecursionError:
        key = ()
    if tuple(map(type, key)) != kinds or not all(0 <= part < 1 << 62 for part in key if type(part) is int):
        raise ValueError(f"cursor={shown(cursor)} is not one that this kind of query gave")
    return key


def page_of[T](items: Iterable[tuple[SortKey, T]], limit: int) -> Page[T]:
    """Reads one item past the limit, to learn whether there is another page."""
    taken = list(islice(items, limit + 1))
    cursor = cursor_of(taken[limit - 1][0]) if len(taken) > limit else None
    return Page([item for _, item in taken[:limit]], cursor)


def pages[T](
    query: Callable[..., Page[T]], *, limit: int | None = None, cursor: str | None = None
) -> Iterator[Page[T]]:
    """Up to `limit` items in all. `query` takes `limit` and `cursor`, as a store's methods do."""
    while limit is None or limit > 0:
        page = query(limit=min(limit or MOST_PAGE_ITEMS, MOST_PAGE_ITEMS), cursor=cursor)
        yield page
        if (cursor := page.next) is None:
            return
        if limit is not None:
            limit -= len(page.items)


def items[T](query: Callable[..., Page[T]]) -> Iterator[T]:
    for page in pages(query):
        yield from page.items
