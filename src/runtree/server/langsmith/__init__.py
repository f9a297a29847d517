"""LangSmith's routes, as its SDKs call them."""

from typing import Literal

from runtree.server.langsmith import feedback, ingest, projects, runs
from runtree.server.routing import Handler, route

_V1, _V2 = ("", "/api/v1"), ("/v2", "/api/v2")
_TABLE: list[tuple[tuple[str, str], Literal["read", "write", "nothing"], str, str, Handler]] = [
    (_V1, "nothing", "GET", "/info", ingest.info),
    (_V1, "write", "POST", "/runs/multipart", ingest.post_multipart),
    (_V1, "write", "POST", "/runs/batch", ingest.post_batch),
    (_V1, "write", "POST", "/runs", ingest.post_run),
    (_V1, "write", "PATCH", "/runs/{id}", ingest.patch_run),
    (_V1, "write", "POST", "/feedback", feedback.post),
    (_V1, "write", "POST", "/sessions", projects.post),
    (_V1, "write", "GET", "/sessions", projects.get_list),
    (_V1, "read", "GET", "/sessions/{id}", projects.get),
    (_V1, "read", "POST", "/runs/query", runs.query_v1),
    (_V1, "read", "GET", "/runs/{id}", runs.get_v1),
    (_V1, "read", "GET", "/feedback", feedback.get_list),
    (_V1, "read", "GET", "/feedback/{id}", feedback.get),
    (_V1, "read", "PATCH", "/feedback/{id}", feedback.patch),
    (_V1, "read", "DELETE", "/feedback/{id}", feedback.delete),
    (_V2, "read", "POST", "/runs/query", runs.query_v2),
    (_V2, "read", "GET", "/runs/{id}", runs.get_v2),
    (_V2, "read", "POST", "/traces/query", runs.query_traces),
    (_V2, "read", "GET", "/traces/{id}/runs", runs.list_trace),
]

ROUTES = [
    route(method, prefix + path, handler, needs=needs)
    for prefixes, needs, method, path, handler in _TABLE
    for prefix in prefixes
]
