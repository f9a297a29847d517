"""Pages of traces, runs and feedback, newest first."""

from collections.abc import Sequence
from itertools import pairwise

from runtree.model import ids
from runtree.store.filters import Filter
from runtree.store.opensearch import conditions, reading
from runtree.store.opensearch.clauses import descending, every, term, terms, within
from runtree.store.opensearch.connection import Body
from runtree.store.opensearch.documents import feedback_of, merged_of
from runtree.store.opensearch.layout import DAY_US, Indices
from runtree.store.paging import SortKey, key_of, page_of
from runtree.store.results import Feedback, Page, RunRow, Trace
from runtree.store.searching import match_in, words_of

_TRACE_ORDER = descending("start_us", "trace_id")
_NEWEST_PAGES = 8
_FEW_RUNS = 500
_MOST_PROBES = 3
_REACHES_US = (DAY_US // 144, DAY_US // 4)
_ALL_TIME = (None,)


def traces(indices: Indices, where: Filter, limit: int, cursor: str | None) -> Page[Trace]:
    page = _page_of_traces(indices, where, limit, key_of(cursor, int, str))
    rows = reading.traces(indices, [hit["_source"] for hit in page.items])
    if rows and (words := words_of(where.q)):
        by_id = {row.trace_id: row for row in rows}
        for hit in indices.hits(
            ",".join({hit["_index"] for hit in page.items}),
            every(terms("trace_id", by_id), conditions.has_word(words[0])),
            sort=["start_us", "span_id"],
            collapse={"field": "trace_id"},
            size=len(rows),
        ):
            by_id[hit["_routing"]].match = match_in(merged_of(hit["_source"]).run, words[0])
    return Page(rows, page.next)


def _page_of_traces(indices: Indices, where: Filter, limit: int, after: SortKey | None) -> Page[Body]:
    """A join reads every trace and every run that matches, so it is the last resort.

    Where few runs match, they name their traces. Where most do, the newest traces alone fill the page.
    """
    own, of_runs = conditions.own_of_traces(indices, where), conditions.of_some_runs(where)
    indices.refresh(indices.partitions)

    def page(names: str, among: Body | None) -> Page[Body]:
        query = every(own, among, *(conditions.in_some_run(every(clause, among)) for clause in of_runs))
        spans = _spans(indices, after) if not (among or of_runs) else _ALL_TIME
        return _page(indices, names, query, _TRACE_ORDER, reading.TRACE_FIELDS, limit, after, spans)

    for clause in of_runs[:_MOST_PROBES]:
        if (trace_ids := _few_traces_with(indices, clause)) is not None:
            of_runs.remove(clause)
            return page(indices.partitions, terms("trace_id", trace_ids))
    if of_runs:
        size, spans = _NEWEST_PAGES * limit, _spans(indices, after)
        newest = _page(indices, indices.partitions, own, _TRACE_ORDER, [], size, after, spans)
        if not newest.items:
            return newest
        among = terms("trace_id", (hit["sort"][1] for hit in newest.items))
        found = page(",".join({hit["_index"] for hit in newest.items}), among)
        if found.next or not newest.next:
            return found
    return page(indices.partitions, None)


def _few_traces_with(indices: Indices, clause: Body) -> list[str] | None:
    """None unless few runs match. Each shard stops counting at the limit."""
    by_trace = {"terms": {"field": "trace_id", "size": _FEW_RUNS, "execution_hint": "map"}}
    query = every(term("kind", "run"), clause)
    found = indices.aggregate(indices.partitions, query, by_trace, terminate_after=_FEW_RUNS)
    buckets = found.get("buckets", [])
    runs = sum(bucket["doc_count"] for bucket in buckets) + found.get("sum_other_doc_count", 0)
    return [bucket["key"] for bucket in buckets] if runs < _FEW_RUNS else None


def runs(indices: Indices, where: Filter, limit: int, cursor: str | None) -> Page[RunRow]:
    after, query, words = key_of(cursor, int, str, str), conditions.of_runs(indices, where), words_of(where.q)
    order, fields = descending("start_us", "span_id", "trace_id"), ["kept"] if words else reading.RUN_FIELDS
    indices.refresh(indices.partitions)
    page = _page(indices, indices.partitions, query, order, fields, limit, after, _spans(indices, after))
    rows = reading.runs(indices, page.items)
    for row, hit in zip(rows, page.items, strict=True):
        row.match = match_in(merged_of(hit["_source"]).run, words[0]) if words else None
    return Page(rows, page.next)


def feedback(
    indices: Indices, run_ids: Sequence[str], where: Filter, limit: int, cursor: str | None
) -> Page[Feedback]:
    after, names = key_of(cursor, int, str), f"{indices.partitions},{indices.catalog}"
    query = every(conditions.of_feedback(where), terms("run_id", run_ids) if run_ids else None)
    indices.refresh(names)
    page = _page(indices, names, query, descending("time_us", "feedback_id"), ["kept"], limit, after)
    found: dict[str, Feedback] = {}  # one that is on its way to its trace is in both for a moment
    for hit in page.items:
        entry = feedback_of(hit["_source"])
        found.setdefault(entry.id, reading.feedback(entry, hit.get("_routing")))
    return Page(list(found.values()), page.next)


def _spans(indices: Indices, after: SortKey | None) -> list[Body | None]:
    """All time, latest part first. Sorting reads all that matches, and a small part often fills a page."""
    latest = {"max": {"field": "start_us"}}
    top_us = (
        after[0] if after else indices.aggregate(indices.partitions, {"match_all": {}}, latest).get("value")
    )
    top_us = min(int(top_us or 0), ids.now_us())
    edges = [None, *(top_us - reach_us for reach_us in _REACHES_US), None]
    return [within("start_us", gte=start, lt=end) for end, start in pairwise(edges)]


def _page(
    indices: Indices,
    names: str,
    query: Body,
    order: list[Body],
    fields: list[str],
    limit: int,
    after: SortKey | None,
    spans: Sequence[Body | None] = _ALL_TIME,
) -> Page[Body]:
    body: Body = {"_source": fields} if fields else {"stored_fields": "_none_"}
    if after:
        body["search_after"] = after
    hits: list[Body] = []
    for span in spans:
        if len(hits) <= limit:
            hits += indices.hits(names, every(query, span), sort=order, size=limit + 1 - len(hits), **body)
    return page_of(((tuple(hit["sort"]), hit) for hit in hits), limit)
