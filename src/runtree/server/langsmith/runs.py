"""LangSmith's routes that read runs, in both versions of its API."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Literal

import msgspec
from msgspec import Struct
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from runtree.model.fields import Json
from runtree.server.langsmith.bodies import object_in
from runtree.server.langsmith.parameters import PAGE_ITEMS, count_of
from runtree.server.langsmith.projects import Projects
from runtree.server.langsmith.searching import Search
from runtree.server.langsmith.shapes import v1_run, v2_names, v2_run, v2_runs
from runtree.server.langsmith.views import Reading, RunView
from runtree.server.replies import json_reply
from runtree.server.routing import access_of, read, read_body
from runtree.store.base import MOST_PAGE_ITEMS
from runtree.wire.langsmith_values import read_id

type _Time = str | float | None

_DEFAULT_WINDOW = timedelta(days=1)


class _Query(Struct, forbid_unknown_fields=True):
    """A condition that is not known is refused, since leaving it out would give wrong runs."""

    filter: str | None = None
    trace_filter: str | None = None
    tree_filter: str | None = None
    is_root: bool | None = None
    run_type: str | None = None
    cursor: str | None = None


class _V1Query(_Query):
    session: list[str] = []
    session_id: str | None = None
    id: list[str] | None = None
    trace: str | None = None
    parent_run: str | None = None
    reference_example: list[str] = []
    execution_order: Literal[1] | None = None  # an older way to ask for roots
    error: bool | None = None
    start_time: _Time = None
    end_time: _Time = None
    query: str | None = None
    select: list[str] = []
    limit: int | None = None
    order: Literal["asc", "desc"] = "desc"


class _V2Query(_Query):
    project_ids: list[str] = []
    project_id: str | None = None
    ids: list[str] | None = None
    trace_id: str | None = None
    trace_ids: list[str] = []
    reference_examples: list[str] = []
    has_error: bool | None = None
    min_start_time: _Time = None
    max_start_time: _Time = None
    include_subtree_usage: bool = False
    selects: list[str] = []
    page_size: int = PAGE_ITEMS


async def query_v1(request: Request) -> Response:
    body = await read_body(request)

    def answer(reading: Reading) -> Json:
        query = _query_in(body, _V1Query)
        search = _search(request, reading, query, [*query.session, query.session_id], query.id)
        search.require("eq", "trace_id", query.trace)
        search.require("eq", "parent_run_id", query.parent_run)
        search.require("eq", "is_root", query.execution_order and True)
        search.require("in", "reference_example_id", query.reference_example or None)
        search.require("eq" if query.error else "neq", "status", None if query.error is None else "error")
        search.require("gte", "start_time", query.start_time)
        search.require("lte", "end_time", query.end_time)
        search.require("search", "", query.query)
        is_ascending = query.order == "asc"
        # Each page reads its traces' trees again, so a long listing gets large pages.
        usual_size = MOST_PAGE_ITEMS if query.trace or query.cursor or is_ascending else PAGE_ITEMS
        page = search.page(query.limit or usual_size, query.cursor, oldest_first=is_ascending)
        reading.load_bodies(page.items)
        return {"runs": [v1_run(view, query.select) for view in page.items], "cursors": {"next": page.next}}

    return await _answer(request, answer)


async def get_v1(request: Request) -> Response:
    return await _answer(request, lambda reading: v1_run(_named_run(request, reading)))


async def query_v2(request: Request) -> Response:
    body = await read_body(request)

    def answer(reading: Reading) -> Json:
        query = _query_in(body, _V2Query)
        names = v2_names(query.selects)
        page = _v2_search(request, reading, query).page(query.page_size, query.cursor)
        items = v2_runs(page.items, names, with_totals=query.include_subtree_usage)
        return {"items": items, "next_cursor": page.next}

    return await _answer(request, answer)


async def get_v2(request: Request) -> Response:
    names = v2_names(request.query_params.getlist("selects"))
    return await _answer(
        request, lambda reading: v2_run(_named_run(request, reading), names, with_totals=True)
    )


async def query_traces(request: Request) -> Response:
    body = await read_body(request)

    def answer(reading: Reading) -> Json:
        query = _query_in(body, _V2Query)
        query.is_root, names = True, v2_names(query.selects)
        page = _v2_search(request, reading, query).page(query.page_size, query.cursor)
        items = [
            {"root_run": v2_run(view, names, with_totals=True), "trace_aggregates": _aggregates(view)}
            for view in page.items
        ]
        return {"items": items, "next_cursor": page.next}

    return await _answer(request, answer)


async def list_trace(request: Request) -> Response:
    """All of a trace's runs at once, unless a page is asked for."""
    given = request.query_params
    names, size = v2_names(given.getlist("selects")), count_of(request, "page_size", MOST_PAGE_ITEMS)
    is_paged = "page_size" in given or "cursor" in given
    query = _V2Query(trace_id=read_id("trace_id", request.path_params["id"]), filter=given.get("filter"))
    query.min_start_time, query.max_start_time = given.get("min_start_time"), given.get("max_start_time")

    def answer(reading: Reading) -> Json:
        search, cursor, items = _v2_search(request, reading, query), given.get("cursor"), []
        while True:
            page = search.page(size, cursor, oldest_first=True)
            items += v2_runs(page.items, names, with_totals=False)
            if not (cursor := page.next) or is_paged:
                return {"items": items, "next_cursor": cursor}

    return await _answer(request, answer)


async def _answer(request: Request, answer: Callable[[Reading], Json]) -> Response:
    project = access_of(request).project
    return await read(request, lambda store: json_reply(answer(Reading(store, project))))


def _query_in[Q: _Query](body: bytes, shape: type[Q]) -> Q:
    given = {name: value for name, value in object_in(body or b"{}").items() if value is not None}
    try:
        return msgspec.convert(given, shape)
    except msgspec.ValidationError as error:
        raise ValueError(f"the query is not supported: {error}") from None


def _search(
    request: Request,
    reading: Reading,
    query: _Query,
    project_ids: list[str | None],
    run_ids: list[str] | None,
) -> Search:
    search, projects = Search(reading), Projects(request)
    if names := [projects.name_of(read_id("project id", each)) for each in project_ids if each]:
        search.in_projects(names)
    if run_ids is not None:
        search.among(run_ids)
    search.require("eq", "is_root", query.is_root)
    search.require("eq", "run_type", query.run_type)
    search.filter(query.filter, query.trace_filter, query.tree_filter)
    return search


def _v2_search(request: Request, reading: Reading, query: _V2Query) -> Search:
    search = _search(request, reading, query, [*query.project_ids, query.project_id], query.ids)
    since = query.min_start_time
    if not (since or query.ids or query.trace_id or query.trace_ids):
        since = (datetime.now(UTC) - _DEFAULT_WINDOW).isoformat()
    search.require("gte", "start_time", since)
    search.require("lt", "start_time", query.max_start_time)
    search.require("eq", "trace_id", query.trace_id)
    search.require("in", "trace_id", query.trace_ids or None)
    search.require("in", "reference_example_id", query.reference_examples or None)
    search.require("eq" if query.has_error else "neq", "status", None if query.has_error is None else "error")
    return search


def _named_run(request: Request, reading: Reading) -> RunView:
    run_id = read_id("id", request.path_params["id"])
    if (view := reading.run(run_id)) is None:
        raise HTTPException(404, f"no run has the id {run_id}")
    return view


def _aggregates(root: RunView) -> dict[str, Json]:
    if not root.trace:
        return {}
    trace = root.trace.summary
    delay_ms = trace.time_to_first_token_ms
    first_token = None if delay_ms is None else trace.start_time + timedelta(milliseconds=delay_ms)
    return {
        "total_tokens": trace.total_tokens or 0,
        "total_cost": trace.cost,
        "first_token_time": first_token,
    }
