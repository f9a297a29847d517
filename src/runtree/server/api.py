"""runtree's own API."""

from starlette.requests import Request
from starlette.responses import Response

from runtree.server.replies import json_reply
from runtree.server.routing import route


async def _health(request: Request) -> Response:
    return json_reply({"status": "ok"})


ROUTES = [route("GET", "/healthz", _health, needs="nothing")]
