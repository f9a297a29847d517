"""The part of runtree's API that reads."""

from collections.abc import Callable
from typing import Literal

from msgspec import field
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from runtree.model.options import check_trace_id, shown
from runtree.server.access import Access
from runtree.server.operations import FilterOptions, Operations, Options, filter_of, options_of
from runtree.server.replies import json_reply
from runtree.server.routing import access_of, read
from runtree.store import api_bodies
from runtree.store.base import Store
from runtree.store.filters import Filter
from runtree.store.results import Changes, Tree

OPERATIONS = Operations()


class Paging(FilterOptions):
    limit: int = 50
    cursor: str | None = None


class FeedbackOptions(Paging):
    run_id: list[str] = field(default_factory=list)


class StatsOptions(Paging):
    by: list[str] = field(default_factory=list)
    of: Literal["traces", "runs"] | None = None


class BodiesOptions(Options):
    span_id: list[str] = field(default_factory=list)


class LocateOptions(Options):
    prefix: str = ""
    project: str | None = None
    limit: int = 5


class ChangesOptions(Options):
    cursor: str | None = None
    project: str | None = None


@OPERATIONS.add("GET", "/api/traces", "List traces, newest first", reply=api_bodies.TracePage, options=Paging)
async def list_traces(request: Request) -> Response:
    where, paging = filter_of(request, Paging), options_of(request, Paging)
    page = await read(request, lambda store: store.traces(where, limit=paging.limit, cursor=paging.cursor))
    return json_reply(api_bodies.TracePage(page.items, page.next))


@OPERATIONS.add("GET", "/api/traces/{trace_id}", "A trace's runs in tree order, without bodies", reply=Tree)
async def get_tree(request: Request) -> Response:
    trace_id = trace_id_in(request)
    return await answer(request, lambda store: visible_tree(store, access_of(request), trace_id))


@OPERATIONS.add(
    "GET",
    "/api/traces/{trace_id}/bodies",
    "Whole runs: those named, or else all",
    reply=api_bodies.Bodies,
    options=BodiesOptions,
)
async def get_bodies(request: Request) -> Response:
    trace_id, span_ids = trace_id_in(request), options_of(request, BodiesOptions).span_id or None
    return await answer(
        request,
        lambda store: api_bodies.Bodies(
            store.bodies(trace_id, span_ids) if is_visible(store, access_of(request), trace_id) else []
        ),
    )


@OPERATIONS.add(
    "GET",
    "/api/traces/{trace_id}/texts",
    "What each open model run has said, by span id",
    reply=dict[str, str],
)
async def get_texts(request: Request) -> Response:
    trace_id = trace_id_in(request)
    return await answer(
        request,
        lambda store: store.texts(trace_id) if is_visible(store, access_of(request), trace_id) else {},
    )


@OPERATIONS.add("GET", "/api/runs", "List runs, newest first", reply=api_bodies.RunPage, options=Paging)
async def list_runs(request: Request) -> Response:
    where, paging = filter_of(request, Paging), options_of(request, Paging)
    page = await read(request, lambda store: store.runs(where, limit=paging.limit, cursor=paging.cursor))
    return json_reply(api_bodies.RunPage(page.items, page.next))


@OPERATIONS.add("GET", "/api/threads", "List conversations", reply=api_bodies.ThreadPage, options=Paging)
async def list_threads(request: Request) -> Response:
    where, paging = filter_of(request, Paging), options_of(request, Paging)
    page = await read(request, lambda store: store.threads(where, limit=paging.limit, cursor=paging.cursor))
    return json_reply(api_bodies.ThreadPage(page.items, page.next))


@OPERATIONS.add(
    "GET",
    "/api/feedback",
    "List feedback, newest first",
    reply=api_bodies.FeedbackPage,
    options=FeedbackOptions,
)
async def list_feedback(request: Request) -> Response:
    where, asked = filter_of(request, FeedbackOptions), options_of(request, FeedbackOptions)
    page = await read(
        request, lambda store: store.feedback(asked.run_id, where, limit=asked.limit, cursor=asked.cursor)
    )
    return json_reply(api_bodies.FeedbackPage(page.items, page.next))


@OPERATIONS.add(
    "GET",
    "/api/stats",
    "Statistics, by up to two of model, name, user, project, metadata.KEY and time or time:1h",
    reply=api_bodies.GroupPage,
    options=StatsOptions,
)
async def get_stats(request: Request) -> Response:
    where, asked = filter_of(request, StatsOptions), options_of(request, StatsOptions)
    by = list(filter(None, asked.by))
    page = await read(
        request, lambda store: store.stats(where, by=by, of=asked.of, limit=asked.limit, cursor=asked.cursor)
    )
    return json_reply(api_bodies.GroupPage(page.items, page.next))


@OPERATIONS.add("GET", "/api/projects", "List projects", reply=api_bodies.Projects)
async def list_projects(request: Request) -> Response:
    projects = await read(request, lambda store: store.projects())
    return json_reply(api_bodies.Projects([each for each in projects if access_of(request).sees(each.name)]))


@OPERATIONS.add(
    "GET", "/api/locate", "Find ids by how they start", reply=api_bodies.Found, options=LocateOptions
)
async def locate(request: Request) -> Response:
    asked = options_of(request, LocateOptions)
    project = access_of(request).narrowed(asked.project)
    return await answer(
        request,
        lambda store: api_bodies.Found(store.locate(asked.prefix, project=project, limit=asked.limit)),
    )


@OPERATIONS.add("GET", "/api/changes", "What changed since a cursor", reply=Changes, options=ChangesOptions)
async def get_changes(request: Request) -> Response:
    asked = options_of(request, ChangesOptions)
    project = access_of(request).narrowed(asked.project)
    return await answer(request, lambda store: store.changes(asked.cursor, project=project))


def trace_id_in(request: Request) -> str:
    given = request.path_params["trace_id"]
    try:
        return check_trace_id(given)
    except ValueError:
        raise no_trace(f"{shown(given)}; give a trace's whole id") from None


def is_visible(store: Store, access: Access, trace_id: str) -> bool:
    """Another project's trace looks like one that does not exist."""
    return access.project is None or bool(store.traces(access.within(Filter(trace_id=(trace_id,)))).items)


def visible_tree(store: Store, access: Access, trace_id: str) -> Tree:
    tree = store.tree(trace_id)
    if tree is None or not access.sees(tree.trace.project):
        raise no_trace(trace_id)
    return tree


def no_trace(trace_id: str) -> HTTPException:
    return HTTPException(404, f"{api_bodies.NO_TRACE} {trace_id}")


async def answer(request: Request, query: Callable[[Store], object]) -> Response:
    """Encodes off the loop too, since the answer may be large."""
    return await read(request, lambda store: json_reply(query(store)))
