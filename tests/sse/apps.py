"""The same routes in FastAPI, Flask and Django, for real servers to load."""

import asyncio
import json
import threading
from collections import defaultdict

import runtree
from runtree.sse import Streams, wsgi_response

AWKWARD = "a\n\ndata: x\r\nevent: end\r\r\u2028\x85你好"
STREAMS = {"patient": Streams(grace_seconds=60), "brief": Streams(grace_seconds=0.2)}


class Job:
    """What one test's function has done."""

    def __init__(self):
        self.calls = self.made = 0
        self.released = threading.Event()
        self.collector = runtree.RunCollector()

    def state(self):
        runs = {run.name: run.status for root in self.collector.traced_runs for _, run in root.walk()}
        return {"calls": self.calls, "made": self.made, "runs": runs}


jobs = defaultdict(Job)


@runtree.trace(run_type="tool")
async def wait_for_release(key):
    while not jobs[key].released.is_set():
        await asyncio.sleep(0.01)


async def gated(key):
    jobs[key].calls += 1
    yield "before"
    await wait_for_release(key)
    yield "after"


def counting(key):
    jobs[key].calls += 1
    yield from map(str, range(200))


def awkward(key):
    runtree.event(AWKWARD, AWKWARD)
    yield AWKWARD


def failing(key):
    yield "first"
    raise LookupError("no row in the table of salaries")


def endless(key):
    while True:
        jobs[key].made += 1
        yield "x" * 50_000


FUNCTIONS = {function.__name__: function for function in (gated, counting, awkward, failing, endless)}


def serve(respond, query, **options):
    key = query["key"]
    with runtree.tracing(handlers=[jobs[key].collector]):
        stream = runtree.stream_events(FUNCTIONS[query["function"]], key)
    return respond(
        stream,
        on_disconnect=query.get("on_disconnect", "cancel"),
        resume=STREAMS.get(query.get("resume")),
        **options | ({"heartbeat_seconds": float(query["heartbeat"])} if "heartbeat" in query else {}),
    )


def control(query):
    job = jobs[query.get("key")]
    if "release" in query:
        job.released.set()
    return json.dumps(job.state())


def fastapi_app():
    from fastapi import FastAPI, Request
    from fastapi.middleware.gzip import GZipMiddleware
    from fastapi.responses import HTMLResponse

    from runtree.sse import EventSourceResponse

    app = FastAPI()
    app.add_middleware(GZipMiddleware, minimum_size=1)

    @app.middleware("http")
    async def pass_on(request, call_next):
        return await call_next(request)

    @app.api_route("/stream", methods=["GET", "HEAD"])
    def stream(request: Request):
        return serve(EventSourceResponse, request.query_params)

    @app.get("/control")
    async def job(request: Request):
        return HTMLResponse(control(request.query_params))

    return app


def flask_app():
    from flask import Flask, request

    app = Flask(__name__)
    app.add_url_rule("/stream", "stream", lambda: serve(wsgi_response, request.args))
    app.add_url_rule("/control", "control", lambda: control(request.args))
    return app


urlpatterns = []


def set_up_django():
    from django.conf import settings
    from django.http import HttpResponse
    from django.urls import path

    middleware = ["django.middleware.gzip.GZipMiddleware", "django.middleware.common.CommonMiddleware"]
    settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["127.0.0.1"], MIDDLEWARE=middleware)
    urlpatterns.append(path("stream", lambda request: serve(wsgi_response, request.GET, request=request)))
    urlpatterns.append(path("control", lambda request: HttpResponse(control(request.GET))))


def django_wsgi_app():
    from django.core.wsgi import get_wsgi_application

    set_up_django()
    return get_wsgi_application()


def django_asgi_app():
    from django.core.asgi import get_asgi_application

    set_up_django()
    return get_asgi_application()
