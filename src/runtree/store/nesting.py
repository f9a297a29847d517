"""Joins a stored tree with its runs' bodies, in the shape that `Run.to_dict()` has."""

from collections.abc import Iterator, Sequence
from itertools import batched, dropwhile, takewhile
from operator import itemgetter
from typing import Any

from runtree.model import ids
from runtree.model.entries import RunEntry
from runtree.model.usage import UNPRICED, Usage
from runtree.store.base import Store
from runtree.store.results import RunRow, Trace, Tree
lazy from runtree.wire.exports import PLACEHOLDER_MARK

type Bodies = dict[str, RunEntry]
"""By span id."""

BODIES_AT_ONCE = 100


def entries_of(store: Store, rows: Sequence[RunRow]) -> Iterator[RunEntry]:
    """The whole runs behind some rows of one trace, a few at a time."""
    for some in batched(rows, BODIES_AT_ONCE, strict=False):
        yield from store.bodies(some[0].trace_id, [row.span_id for row in some])


def bodies_of(store: Store, rows: Sequence[RunRow]) -> Bodies:
    """A run that was deleted since its row was read has an empty body."""
    entries = store.bodies(rows[0].trace_id, [row.span_id for row in rows]) if rows else []
    found = {entry.span_id: entry for entry in entries}
    return {row.span_id: found.get(row.span_id) or RunEntry(row.trace_id, row.span_id) for row in rows}


def branch(tree: Tree, span_id: str | None) -> Tree:
    """One run with all below it. Without a span id, the whole tree."""
    rest = list(dropwhile(lambda row: row.span_id != span_id, tree.runs))
    if not rest:
        return tree
    runs = [rest[0], *takewhile(lambda row: row.depth > rest[0].depth, rest[1:])]
    run_ids = {row.id for row in runs}
    return Tree(tree.trace, runs, [item for item in tree.feedback if item.run_id in run_ids])


def nested(tree: Tree, bodies: Bodies) -> dict[str, Any]:
    """The root with nested `child_runs`. Where several runs lack a parent, a placeholder holds them."""
    by_start = sorted(tree.runs, key=lambda row: row.start_time)
    orders = {row.span_id: order for order, row in enumerate(by_start, 1)}
    tops: list[dict[str, Any]] = []
    path: list[dict[str, Any]] = []
    runs = []
    for row in tree.runs:
        del path[row.depth - tree.runs[0].depth :]
        parent = path[-1] if path else None
        run = _fields(row, bodies[row.span_id], parent, orders[row.span_id])
        (parent["child_runs"] if parent else tops).append(run)
        path.append(run)
        runs.append(run)
    for run in reversed(runs):
        below = (child["child_execution_order"] for child in run["child_runs"])
        run["child_execution_order"] = max([run["execution_order"], *below])
    return tops[0] if len(tops) == 1 else _placeholder(tree.trace, tops)


def totals_of(trace: Trace) -> Usage:
    totals = {
        "input_tokens": trace.input_tokens,
        "output_tokens": trace.output_tokens,
        "total_tokens": trace.total_tokens,
        "cost": trace.cost,
        UNPRICED: trace.unpriced_calls or None,
    }
    return {name: number for name, number in totals.items() if number is not None}


def _fields(row: RunRow, body: RunEntry, parent: dict[str, Any] | None, order: int) -> dict[str, Any]:
    start_us = ids.from_datetime(row.start_time)
    segment = ids.dotted_segment(start_us, row.id)
    return {
        "id": row.id,
        "trace_id": row.trace_id,
        "parent_run_id": parent["id"] if parent else body.parent_run_id,
        "name": row.name,
        "run_type": row.run_type,
        "status": row.status,
        "start_time": ids.to_iso(start_us),
        "end_time": None if body.end_us is None else ids.to_iso(body.end_us),
        "inputs": body.inputs or {},
        "outputs": body.outputs,
        "error": body.error and {"origin": row.is_error_origin} | body.error,
        "tags": row.tags,
        "metadata": body.metadata or {},
        "events": _events(row, body, start_us),
        "usage": row.usage,
        "total_usage": row.total_usage,
        "model": row.model,
        "project": row.project,
        "dotted_order": body.dotted_order or (f"{parent['dotted_order']}.{segment}" if parent else segment),
        "execution_order": body.execution_order or order,
        "child_execution_order": None,
        "reference_example_id": body.reference_example_id,
        "child_runs": [],
    }


def _events(row: RunRow, body: RunEntry, start_us: int) -> list[dict[str, Any]]:
    events = [{"name": "start", "time": ids.to_iso(start_us)}, *(body.events or ())]
    if body.first_token_us is not None:
        time = ids.to_iso(body.first_token_us)
        earlier = sum(str(event.get("time")) <= time for event in events[1:])
        events.insert(1 + earlier, {"name": "new_token", "time": time})
    if body.end_us is not None:
        events.append({"name": "error" if row.status == "error" else "end", "time": ids.to_iso(body.end_us)})
    return events


def _placeholder(trace: Trace, tops: list[dict[str, Any]]) -> dict[str, Any]:
    row = RunRow(
        trace_id=trace.trace_id,
        span_id="",
        id=trace.trace_id,
        name=trace.name,
        run_type="chain",
        status=trace.status,
        project=trace.project,
        start_time=trace.start_time,
        total_usage=totals_of(trace) or None,
    )
    last_order = max(map(itemgetter("child_execution_order"), tops), default=0)
    root = _fields(row, RunEntry(trace.trace_id, "", metadata={PLACEHOLDER_MARK: True}), None, 0)
    return root | {"child_execution_order": last_order, "child_runs": tops}
