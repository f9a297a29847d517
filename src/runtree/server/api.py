"""runtree's own API."""

from functools import cache
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from runtree.server import blocks, health, live, queries, reports, updates
from runtree.server.operations import Operations
from runtree.server.replies import json_reply
lazy from runtree.server.openapi import describe

OPERATIONS = Operations(
    operation
    for module in (queries, blocks, reports, updates, live, health)
    for operation in module.OPERATIONS
)


@OPERATIONS.add("GET", "/api/openapi.json", "This description", reply=dict[str, Any], needs="nothing")
async def get_description(request: Request) -> Response:
    return json_reply(_description() | {"servers": [{"url": request.scope.get("root_path") or "/"}]})


@cache
def _description() -> dict[str, Any]:
    return describe(OPERATIONS)


ROUTES = [operation.as_route() for operation in OPERATIONS]
