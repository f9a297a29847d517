"""The routes for those who run the server: liveness, readiness and metrics."""

from starlette.requests import Request
from starlette.responses import Response

from runtree.server import metrics
from runtree.server.operations import Operations
from runtree.server.replies import json_reply, text_reply
from runtree.server.routing import backend_of, unavailable

OPERATIONS = Operations()


@OPERATIONS.add("GET", "/healthz", "Whether the process is alive", reply=dict[str, str], needs="nothing")
async def get_health(request: Request) -> Response:
    return json_reply({"status": "ok"})


@OPERATIONS.add(
    "GET",
    "/readyz",
    "Whether the store answers and the server is not stopping",
    reply=dict[str, str],
    needs="nothing",
)
async def get_readiness(request: Request) -> Response:
    if obstacle := await backend_of(request).readiness.obstacle():
        raise unavailable(obstacle)
    return json_reply({"status": "ok"})


@OPERATIONS.add(
    "GET", "/metrics", "Metrics for Prometheus", reply=str, reply_type="text/plain", needs="watch"
)
async def get_metrics(request: Request) -> Response:
    return text_reply(backend_of(request).metrics.text(), metrics.CONTENT_TYPE)
