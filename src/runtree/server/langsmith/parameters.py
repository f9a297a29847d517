"""Numbers in a query string."""

from starlette.requests import Request

from runtree.store.base import MOST_PAGE_ITEMS
from runtree.wire.langsmith_values import quoted

PAGE_ITEMS = 100


def count_of(request: Request, name: str, default: int) -> int:
    text = request.query_params.get(name) or str(default)
    if not (text.isdecimal() and len(text) < 10):
        raise ValueError(f"{name}={quoted(text)} is not understood; give a whole number")
    return int(text)


def window(request: Request) -> slice[int, int]:
    offset = count_of(request, "offset", 0)
    return slice(offset, offset + min(count_of(request, "limit", PAGE_ITEMS), MOST_PAGE_ITEMS))
