"""Puts a trace's runs in order, with their depths, totals and the origins of errors."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from operator import attrgetter

from runtree.model.usage import UNPRICED, Totals, Usage
from runtree.store.facts import Facts, row_of
from runtree.store.results import RunRow

type Parents = Mapping[str, str | None]


def descent(parents: Parents) -> dict[str, str | None]:
    """Each run and its parent, depth first, with siblings in their given order.

    A run whose parent is missing has None. So has the run with the least id in a cycle.
    """
    children: dict[str | None, list[str]] = defaultdict(list)
    for span_id, parent in reversed(list(parents.items())):
        children[parent if parent in parents else None].append(span_id)
    order: dict[str, str | None] = {}
    pending: list[tuple[str, str | None]] = [(span_id, None) for span_id in children[None]]
    while pending:
        span_id, order[span_id] = pending.pop()
        if span_id in children:
            pending += [(child, span_id) for child in children[span_id]]
    if len(order) == len(parents):
        return order
    return descent({**parents, **dict.fromkeys(_cycle_heads(parents))})


def _cycle_heads(parents: Parents) -> list[str]:
    heads, seen = [], set()
    for start in parents:
        path = []
        span_id: str | None = start
        while span_id is not None and span_id in parents and span_id not in seen:
            seen.add(span_id)
            path.append(span_id)
            span_id = parents[span_id]
        if span_id is not None and span_id in path:
            heads.append(min(path[path.index(span_id) :]))
    return heads


def tree_rows(runs: Sequence[Facts], trace_id: str, project: str, dead_writers: set[str]) -> list[RunRow]:
    by_id = {facts.span_id: facts for facts in sorted(runs, key=attrgetter("start_us", "span_id"))}
    parents = descent({span_id: facts.parent_span_id for span_id, facts in by_id.items()})
    rows: dict[str | None, RunRow] = {}
    for span_id, parent in parents.items():
        facts = by_id[span_id]
        row = rows[span_id] = row_of(facts, trace_id, project, facts.writer in dead_writers)
        if parent is not None:
            row.depth = rows[parent].depth + 1

    usage_below: dict[str | None, Totals] = defaultdict(Totals)
    silent_below: dict[str | None, int] = defaultdict(int)
    above_failures = set()
    for span_id, parent in reversed(parents.items()):
        row, facts = rows[span_id], by_id[span_id]
        if row.status == "error":
            row.is_error_origin = (
                span_id not in above_failures if facts.origin is None else bool(facts.origin)
            )
            above_failures.add(parent)
        if span_id in usage_below:
            total = usage_below.pop(span_id).result() or {}
            usage_below[parent].add(total)
            silent = silent_below.get(span_id, 0)
            row.total_usage = _with_unpriced(total, silent)
        elif row.usage:
            usage_below[parent].add(row.usage if "cost" in row.usage else row.usage | {UNPRICED: 1})
            row.total_usage, silent = row.usage, 0
        else:
            silent = silent_below.get(span_id, 0) or facts.is_answer
        if silent:
            silent_below[parent] += silent
    return list(rows.values())


def _with_unpriced(total: Usage, silent_calls: int) -> Usage | None:
    unpriced = total.pop(UNPRICED, 0) + silent_calls
    if unpriced and "cost" in total:
        total[UNPRICED] = unpriced
    return total or None
