"""Pieces of OpenSearch's query language. Users' values are only ever terms, never syntax."""

from collections.abc import Iterable
from itertools import batched

from runtree.store.opensearch.connection import Body

_MOST_TERMS = 65_536


def term(field: str, value: object) -> Body:
    return {"term": {field: value}}


def terms(field: str, values: Iterable[str]) -> Body:
    return either(*({"terms": {field: some}} for some in batched(values, _MOST_TERMS, strict=False)))


def starts(field: str, text: str) -> Body:
    return {"prefix": {field: text}}


def exists(field: str) -> Body:
    return {"exists": {"field": field}}


def within(field: str, **bounds: object) -> Body | None:
    given = {name: bound for name, bound in bounds.items() if bound is not None}
    return {"range": {field: given}} if given else None


def every(*clauses: Body | None) -> Body:
    return {"bool": {"filter": [clause for clause in clauses if clause]}}


def either(*clauses: Body) -> Body:
    return {"bool": {"should": clauses}} if clauses else {"match_none": {}}


def no(clause: Body) -> Body:
    return {"bool": {"must_not": clause}}


def descending(*fields: str) -> list[Body]:
    return [{field: "desc"} for field in fields]
