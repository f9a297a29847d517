"""Projects, which LangSmith calls sessions. A project's id is derived from its name."""

import uuid
from functools import cached_property, lru_cache

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from runtree.model.fields import Json
from runtree.model.foreign import masked_label
from runtree.server.langsmith.bodies import object_in
from runtree.server.langsmith.parameters import window
from runtree.server.replies import json_reply
from runtree.server.routing import access_of, backend_of, off_loop, read, read_body
from runtree.store.base import Store
from runtree.store.filters import Filter
from runtree.wire.langsmith_values import read_id

TENANT_ID = uuid.UUID("6f1d2c0e-5b7a-4c39-9d52-72756e747265")


@lru_cache(4096)
def project_id(name: str) -> str:
    """A project that runs named by its id alone has that id for its name."""
    try:
        return read_id("name", name) if len(name) == len(str(TENANT_ID)) else _derived_id(name)
    except ValueError:
        return _derived_id(name)


class Projects:
    """Those that one request's token may see. It blocks when first asked."""

    def __init__(self, request: Request) -> None:
        self._backend, self._access = backend_of(request), access_of(request)

    @cached_property
    def names(self) -> dict[str, str]:
        """By id."""
        names = [project.name for project in self._backend.store.projects()]
        names += self._backend.store.declared_projects()
        return {project_id(name): name for name in names if self._access.sees(name)}

    def name_of(self, own_id: str) -> str:
        return self.names.get(own_id, own_id)


async def post(request: Request) -> Response:
    fields = await off_loop(request, object_in, await read_body(request))
    if not (name := fields.get("name")) or type(name) is not str:
        raise ValueError("a project needs a name")
    name = masked_label(name)
    access_of(request).narrowed(name)
    await read(request, lambda store: store.declare_project(name))
    return json_reply(_session(name))


async def get_list(request: Request) -> Response:
    query, page = request.query_params, window(request)
    wanted = {read_id("id", own_id) for own_id in query.getlist("id")}
    name, part = query.get("name"), query.get("name_contains", "").casefold()
    if not access_of(request).may_read:
        # A sender of feedback first asks for its project's id. That tells nothing of the store.
        if not name:
            raise HTTPException(403, "this token may only write")
        return json_reply([_session(access_of(request).narrowed(name) or name)])
    if query.keys() & {"reference_dataset", "metadata"} or query.get("reference_free", "").lower() == "false":
        return json_reply([])

    def sessions(store: Store) -> list[Json]:
        names = sorted(
            each
            for own_id, each in Projects(request).names.items()
            if name in (None, each) and part in each.casefold() and (not wanted or own_id in wanted)
        )
        return [_session(each) | _statistics(request, store, each) for each in names[page]]

    return json_reply(await read(request, sessions))


async def get(request: Request) -> Response:
    own_id = read_id("id", request.path_params["id"])

    def session(store: Store) -> Json:
        if (name := Projects(request).names.get(own_id)) is None:
            raise HTTPException(404, f"no project has the id {own_id}")
        return _session(name) | _statistics(request, store, name)

    return json_reply(await read(request, session))


def _derived_id(name: str) -> str:
    return str(uuid.uuid5(TENANT_ID, name))


def _session(name: str) -> dict[str, Json]:
    return {"id": project_id(name), "name": name, "tenant_id": TENANT_ID, "reference_dataset_id": None}


def _statistics(request: Request, store: Store, name: str) -> dict[str, Json]:
    if request.query_params.get("include_stats", "").lower() != "true":
        return {}
    groups, latest = (
        store.stats(Filter(project=name)).items,
        store.traces(Filter(project=name), limit=1).items,
    )
    if not (groups and latest):
        return {"run_count": 0}
    totals = groups[0]
    return {
        "run_count": totals.count,
        "error_rate": totals.error_rate,
        "latency_p50": totals.p50_ms and totals.p50_ms / 1000,
        "first_token_p50": totals.first_token_p50_ms and totals.first_token_p50_ms / 1000,
        "prompt_tokens": totals.input_tokens,
        "completion_tokens": totals.output_tokens,
        "total_tokens": totals.input_tokens + totals.output_tokens,
        "total_cost": totals.cost,
        "last_run_start_time": latest[0].start_time,
    }
