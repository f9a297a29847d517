"""Statistics, threads and projects."""

from collections.abc import Iterator
from itertools import batched
from typing import Any

from runtree.model.ids import to_datetime
from runtree.store.filters import Filter
from runtree.store.grouping import Key, Subject, p50_and_p95_ms_of_counts
from runtree.store.opensearch import conditions
from runtree.store.opensearch.clauses import descending, every, exists, no, starts, term, terms, within
from runtree.store.opensearch.connection import Body
from runtree.store.opensearch.documents import label_prefix, thread_key
from runtree.store.opensearch.layout import Indices
from runtree.store.paging import SortKey, key_of, page_of
from runtree.store.results import Group, Page, Project, Thread

type Values = list[Any]  # of a group's keys

_FIELDS = {"model": "model", "name": "name", "user": "user_id", "project": "project"}
_LABEL_VALUE = """
for (def label : doc['labels']) {
    if (label.startsWith(params.prefix)) return label.substring(params.prefix.length());
}
return null;
"""
_MOST_BINS = 2000  # of one duration in one group
_MOST_BUCKETS = 50_000  # in one reply
_MOST_GROUPS = 100


def _sum(field: str) -> Body:
    return {"stats": {"field": field}}


def _total(bucket: Body, name: str) -> float | None:
    return round(bucket[name]["sum"], 12) if bucket[name]["count"] else None


def _bins(name: str) -> Body:
    """OpenSearch's own percentiles can be far off for a small group, and these are within about 3%."""
    mean = {"mean": {"avg": {"field": f"{name}_ms"}}}
    return {"terms": {"field": f"{name}_bin", "size": _MOST_BINS}, "aggs": mean}


_MEASURES = {
    "errors": {"filter": term("status", "error")},
    **{name: _bins(name) for name in ("duration", "first_token")},
    **{name: _sum(name) for name in ("input_tokens", "output_tokens", "counted_cost", "unpriced_calls")},
}


def stats(
    indices: Indices, where: Filter, keys: list[Key], of: Subject, limit: int, cursor: str | None
) -> Page[Group]:
    """Counts every group to put them in order, and then measures only those of the page."""
    [skipped] = key_of(cursor, int) or [0]
    query = (conditions.of_runs if of == "runs" else conditions.of_traces)(indices, where)
    query = every(query, exists("model") if Key("model") in keys else None)
    indices.refresh(indices.partitions)
    sizes = _sizes(indices, query, keys)[skipped:] if keys else [([], _MOST_BINS)][skipped:]
    page = page_of((((place,), size) for place, size in enumerate(sizes, skipped + 1)), limit)
    groups = []
    for some in _portions(page.items):
        filters = [every(*map(_has_value, keys, values, strict=True)) for values in some]
        reply = indices.aggregate(
            indices.partitions, query, {"filters": {"filters": filters}, "aggs": _MEASURES}
        )
        buckets = zip(some, reply.get("buckets", ()), strict=False)
        groups += [_group(keys, values, bucket) for values, bucket in buckets if bucket["doc_count"]]
    return Page(groups, page.next)


def _sizes(indices: Indices, query: Body, keys: list[Key]) -> list[tuple[Values, int]]:
    def order(group: tuple[Values, int]) -> Any:
        values, size = group
        return [value for value in values if isinstance(value, int)], -size

    buckets = indices.buckets(indices.partitions, query, [_source(key) for key in keys])
    sizes = [
        ([int(value) if isinstance(value, float) else value for value in bucket["key"]], bucket["doc_count"])
        for bucket in buckets
    ]
    return sorted(sizes, key=order)  # they come in order of their values, which settles ties


def _portions(sizes: list[tuple[Values, int]]) -> Iterator[list[Values]]:
    portion: list[Values] = []
    buckets = 0
    for values, size in sizes:
        portion.append(values)
        buckets += 2 * min(size, _MOST_BINS)
        if buckets > _MOST_BUCKETS or len(portion) == _MOST_GROUPS:
            yield portion
            portion, buckets = [], 0
    if portion:
        yield portion


def _source(key: Key) -> Body:
    if key.kind == "time":
        return {"histogram": {"field": "start_us", "interval": key.interval_us}}
    if key.kind == "metadata":
        script = {"source": _LABEL_VALUE, "params": {"prefix": label_prefix(key.metadata_key)}}
        return {"terms": {"script": script, "value_type": "string", "missing_bucket": True}}
    return {"terms": {"field": _FIELDS[key.kind], "missing_bucket": True}}


def _has_value(key: Key, value: Any) -> Body | None:
    if key.kind == "time":
        return within("start_us", gte=value, lt=value + key.interval_us)
    if key.kind == "metadata":
        prefix = label_prefix(key.metadata_key)
        return no(starts("labels", prefix)) if value is None else term("labels", prefix + value)
    return no(exists(_FIELDS[key.kind])) if value is None else term(_FIELDS[key.kind], value)


def _percentiles(bins: Body) -> tuple[float | None, float | None]:
    counts = {round(each["mean"]["value"] * 1000): each["doc_count"] for each in bins["buckets"]}
    return p50_and_p95_ms_of_counts(counts)


def _group(keys: list[Key], values: Values, bucket: Body) -> Group:
    count, errors = bucket["doc_count"], bucket["errors"]["doc_count"]
    p50_ms, p95_ms = _percentiles(bucket["duration"])
    first_token_p50_ms, first_token_p95_ms = _percentiles(bucket["first_token"])
    return Group(
        keys=[key.text(value) for key, value in zip(keys, values, strict=True)],
        count=count,
        errors=errors,
        error_rate=errors / count,
        p50_ms=p50_ms,
        p95_ms=p95_ms,
        first_token_p50_ms=first_token_p50_ms,
        first_token_p95_ms=first_token_p95_ms,
        input_tokens=int(bucket["input_tokens"]["sum"]),
        output_tokens=int(bucket["output_tokens"]["sum"]),
        cost=_total(bucket, "counted_cost"),
        unpriced_calls=int(bucket["unpriced_calls"]["sum"]),
    )


_OF_THREAD = {
    "errors": {"filter": term("has_error", True)},
    "any_user": {"terms": {"field": "user_id", "size": 1, "order": {"_key": "desc"}}},
    **{name: _sum(name) for name in ("start_us", "total_tokens", "cost")},
}


def threads(indices: Indices, where: Filter, limit: int, cursor: str | None) -> Page[Thread]:
    after = key_of(cursor, int, str, str)
    query = every(conditions.of_traces(indices, where), exists("thread_id"))
    indices.refresh(indices.partitions)
    return page_of(_threads(indices, query, after, min(4 * (limit + 1), 1000)), limit)


def _threads(
    indices: Indices, query: Body, after: SortKey | None, size: int
) -> Iterator[tuple[SortKey, Thread]]:
    """Goes back through the traces, and stops at each that is the latest of its thread."""
    order = descending("start_us", "thread_id", "project", "trace_id")
    start = {"search_after": [*after, ""]} if after else {}
    fields = ["kept.row.user_id", "kept.row.input_preview"]
    seen: set[str] = set()
    for hits in batched(
        indices.scan(indices.partitions, query, order, size, _source=fields, **start), size, strict=False
    ):
        latest: dict[str, Body] = {}
        for hit in hits:
            if (key := thread_key(hit["sort"][2], hit["sort"][1])) not in seen:
                seen.add(key)
                latest[key] = hit
        by_thread = {"terms": {"field": "thread_key", "size": size}, "aggs": _OF_THREAD}
        reply = indices.aggregate(indices.partitions, every(query, terms("thread_key", latest)), by_thread)
        buckets = {bucket["key"]: bucket for bucket in reply.get("buckets", ())}
        for key, hit in latest.items():
            # One that has a later trace than the cursor's was on an earlier page.
            place = (int(buckets[key]["start_us"]["max"]), *hit["sort"][1:3]) if key in buckets else None
            if place and (after is None or place < after):
                yield tuple(hit["sort"][:3]), _thread(hit, buckets[key])


def _thread(latest: Body, bucket: Body) -> Thread:
    last_us, thread_id, project, _ = latest["sort"]
    row, tokens = latest["_source"]["kept"]["row"], _total(bucket, "total_tokens")
    return Thread(
        thread_id=thread_id,
        project=project,
        user_id=row["user_id"] or next((user["key"] for user in bucket["any_user"]["buckets"]), None),
        trace_count=bucket["doc_count"],
        error_count=bucket["errors"]["doc_count"],
        start_time=to_datetime(int(bucket["start_us"]["min"])),
        last_time=to_datetime(last_us),
        total_tokens=None if tokens is None else int(tokens),
        cost=_total(bucket, "cost"),
        input_preview=row["input_preview"],
    )


def projects(indices: Indices) -> list[Project]:
    indices.refresh(indices.partitions)
    sources, last = [_source(Key("project"))], {"max": {"field": "start_us"}}
    return [
        Project(bucket["key"][0], bucket["doc_count"], to_datetime(int(bucket["last"]["value"])))
        for bucket in indices.buckets(indices.partitions, term("kind", "trace"), sources, last=last)
    ]
