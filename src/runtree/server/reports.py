"""The part of runtree's API that gives what `runtree show` and `runtree diff` print."""

from typing import Any

import msgspec
from msgspec import Struct
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from runtree.model.options import check_trace_id, shown
from runtree.server.operations import Operations, Options, options_of
from runtree.server.queries import trace_id_in, visible_tree
from runtree.server.replies import json_reply, text_reply
from runtree.server.routing import access_of, read
from runtree.store.base import Store
from runtree.store.comparing import Difference, Step, compare
from runtree.store.markdown import as_markdown
from runtree.store.nesting import bodies_of, nested
from runtree.store.results import Trace, Tree

OPERATIONS = Operations()


class TracePair(Options):
    a: str
    b: str


class RunPair(TracePair):
    a_span_id: str
    b_span_id: str


class Comparison(Struct):
    a: Trace
    b: Trace
    steps: list[Step]


class Differences(Struct):
    differences: list[Difference]


@OPERATIONS.add(
    "GET", "/api/traces/{trace_id}/json", "The whole trace, with nested child_runs", reply=dict[str, Any]
)
async def get_json(request: Request) -> Response:
    def report(store: Store) -> Response:
        tree = visible_tree(store, access_of(request), trace_id_in(request))
        return json_reply(nested(tree, bodies_of(store, tree.runs)))

    return await read(request, report)


@OPERATIONS.add(
    "GET",
    "/api/traces/{trace_id}/markdown",
    "The whole trace as Markdown",
    reply=str,
    reply_type="text/markdown",
)
async def get_markdown(request: Request) -> Response:
    def report(store: Store) -> Response:
        tree = visible_tree(store, access_of(request), trace_id_in(request))
        return text_reply(as_markdown(tree, bodies_of(store, tree.runs)), "text/markdown")

    return await read(request, report)


@OPERATIONS.add(
    "GET",
    "/api/compare",
    "The aligned steps of two traces, with the paths at which they differ",
    reply=Comparison,
    options=TracePair,
)
async def compare_traces(request: Request) -> Response:
    asked = options_of(request, TracePair)

    def report(store: Store) -> Response:
        a, b = (_tree(request, store, trace_id) for trace_id in (asked.a, asked.b))
        steps = _steps(store, a, b)
        for step in steps:  # with their values, they could be as large as both traces
            step.differences = [Difference(each.path) for each in step.differences]
        return json_reply(Comparison(a.trace, b.trace, steps))

    return await read(request, report)


@OPERATIONS.add(
    "GET",
    "/api/compare/runs",
    "Where a run of one trace differs from a run of another, with both values",
    reply=Differences,
    options=RunPair,
)
async def compare_runs(request: Request) -> Response:
    asked = options_of(request, RunPair)

    def report(store: Store) -> Response:
        a = _one_run(_tree(request, store, asked.a), asked.a_span_id)
        b = _one_run(_tree(request, store, asked.b), asked.b_span_id)
        return json_reply(Differences(_steps(store, a, b)[0].differences))

    return await read(request, report)


def _tree(request: Request, store: Store, trace_id: str) -> Tree:
    return visible_tree(store, access_of(request), check_trace_id(trace_id))


def _one_run(tree: Tree, span_id: str) -> Tree:
    if runs := [row for row in tree.runs if row.span_id == span_id]:
        return msgspec.structs.replace(tree, runs=runs)
    raise HTTPException(404, f"the trace {tree.trace.trace_id} has no run {shown(span_id)}")


def _steps(store: Store, a: Tree, b: Tree) -> list[Step]:
    return compare(a, bodies_of(store, a.runs), b, bodies_of(store, b.runs))
