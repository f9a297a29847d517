"""An operation of runtree's API is declared once, and both its route and its description follow from that."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from starlette.requests import Request
from starlette.routing import Route

from runtree.model.options import shown
from runtree.server.routing import Handler, Needs, access_of, route
from runtree.store.filters import EVERYTHING, Filter


class Options(Struct, kw_only=True):
    """A query string. Its subclasses name the parameters, of which a list may be repeated."""


class FilterOptions(Options):
    """One that takes every filter too."""


class Operation(NamedTuple):
    method: str
    path: str
    handler: Handler
    summary: str
    reply: Any
    options: type[Options] = Options
    body: Any = None
    needs: Needs = "read"
    body_type: str = "application/json"
    reply_type: str = "application/json"

    def as_route(self) -> Route:
        return route(self.method, self.path, self.handler, needs=self.needs)


class Operations(list[Operation]):
    def add(self, method: str, path: str, summary: str, **details: Any) -> Callable[[Handler], Handler]:
        def declare(handler: Handler) -> Handler:
            self.append(Operation(method, path, handler, summary, **details))
            return handler

        return declare


def options_of[T: Options](request: Request, kind: type[T]) -> T:
    lists: dict[str, list[str]] = defaultdict(list)
    for name, value in request.query_params.multi_items():
        if name in kind.__struct_fields__:
            lists[name].append(value)
        elif not issubclass(kind, FilterOptions):
            raise ValueError(f"{shown(name)} is no parameter here; use {', '.join(kind.__struct_fields__)}")
    # An empty field of a form is as good as left out.
    values = {
        name: texts if name in _repeatable(kind) else texts[-1]
        for name, texts in lists.items()
        if name in _repeatable(kind) or texts[-1]
    }
    return msgspec.convert(values, kind, strict=False)


def filter_of(request: Request, beside: type[FilterOptions]) -> Filter:
    """Kept to the token's project."""
    pairs = [pair for pair in request.query_params.multi_items() if pair[0] not in beside.__struct_fields__]
    return access_of(request).within(Filter.from_pairs(pairs) if pairs else EVERYTHING)


@cache
def _repeatable(kind: type[Options]) -> frozenset[str]:
    return frozenset(field.name for field in msgspec.structs.fields(kind) if field.default_factory is list)
