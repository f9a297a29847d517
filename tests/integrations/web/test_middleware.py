import io
from wsgiref.util import FileWrapper

import fastapi
import flask
import httpx
import pytest
from fastapi.responses import StreamingResponse
from websockets.sync.client import connect

import runtree
from runtree import ASGIMiddleware, WSGIMiddleware, span
from runtree.sse import EventSourceResponse, wsgi_response
from tests.core.recording import leaf
from tests.integrations.web.serving import asgi_server, wsgi_server

SPAN = "00f067aa0ba902b7"
TRACEPARENT = f"00-4bf92f3577b34da6a3ce929d0e0e4736-{SPAN}-01"
ENVIRON = {"HTTP_TRACEPARENT": TRACEPARENT, "HTTP_BAGGAGE": "langsmith-project=theirs"}


def chunks():
    for word in ("a", "b"):
        yield leaf(word)


def with_fastapi():
    app = fastapi.FastAPI()
    app.add_middleware(ASGIMiddleware)
    app.get("/plain")(lambda: "".join(chunks()))
    app.get("/streamed")(lambda: StreamingResponse(chunks()))
    app.get("/events")(lambda: EventSourceResponse(runtree.stream_events(chunks)))

    @app.websocket("/socket")
    async def talk(socket: fastapi.WebSocket):
        await socket.accept()
        await socket.send_text(leaf("hello"))

    return asgi_server(app)


def with_flask():
    app = flask.Flask(__name__)
    app.wsgi_app = WSGIMiddleware(app.wsgi_app)
    app.add_url_rule("/plain", "plain", lambda: "".join(chunks()))
    app.add_url_rule("/streamed", "streamed", lambda: flask.Response(chunks()))
    app.add_url_rule("/events", "events", lambda: wsgi_response(runtree.stream_events(chunks)))
    return wsgi_server(app)


@pytest.mark.parametrize("path", ["/plain", "/streamed", "/events"])
@pytest.mark.parametrize("serve", [with_fastapi, with_flask])
def test_each_request_joins_its_own_caller(serve, path, collector):
    requests = [
        ({"traceparent": TRACEPARENT}, SPAN),
        ({}, None),
        ({"traceparent": b"\xfe\xff", "langsmith-trace": "x." * 5000, "baggage": "%"}, None),
    ]
    with serve() as url, httpx.Client(base_url=url) as client:
        for headers, parent in requests:
            collector.traced_runs.clear()
            assert client.get(path, headers=headers).status_code == 200
            assert {root.parent_span_id for root in collector.traced_runs} == {parent}
            assert len(collector.find(name="leaf")) == 2


def test_a_websocket_joins_its_caller(collector):
    with with_fastapi() as url:
        address = url.replace("http", "ws") + "/socket"
        with connect(address, additional_headers={"traceparent": TRACEPARENT}, proxy=None) as socket:
            assert socket.recv() == "hello"
    assert collector.traced_runs[0].parent_span_id == SPAN


async def test_headers_that_can_be_read_only_once_still_reach_the_application(collector):
    async def app(scope, receive, send):
        leaf(dict(scope["headers"])[b"traceparent"].decode())

    await ASGIMiddleware(app)(
        {"type": "http", "headers": iter([(b"traceparent", TRACEPARENT.encode())])}, 0, 0
    )
    assert collector.traced_runs[0].parent_span_id == SPAN


def test_a_streamed_body_is_current_only_while_its_code_runs(collector):
    def app(environ, start_response):
        try:
            with span("body"):
                yield b"one"
                yield leaf(b"two")
        finally:
            leaf("closing")

    body = WSGIMiddleware(app)(ENVIRON, None)
    assert next(iter(body)) == b"one"
    assert (runtree.current_run(), runtree.headers()) == (None, {})
    assert next(body) == b"two"
    body.close()
    roots = [
        (root.name, root.status, len(root.child_runs), root.parent_span_id) for root in collector.traced_runs
    ]
    assert roots == [("body", "cancelled", 1, SPAN), ("leaf", "ok", 0, SPAN)]


def test_a_body_that_is_never_read_is_still_closed():
    file = io.BytesIO(b"text")
    WSGIMiddleware(lambda *request: file)(ENVIRON, None).close()
    assert file.closed


@pytest.mark.parametrize("body", [[b"text"], FileWrapper(io.BytesIO())])
def test_bodies_that_a_server_treats_specially_pass_through(body):
    assert WSGIMiddleware(lambda *request: body)(ENVIRON | {"wsgi.file_wrapper": FileWrapper}, None) is body


def test_the_servers_own_environment_names_no_parent(collector):
    WSGIMiddleware(lambda *request: [leaf(b"")])({"TRACEPARENT": TRACEPARENT}, None)
    assert collector.traced_runs[0].parent_span_id is None


@pytest.mark.parametrize(
    ("options", "project"),
    [
        ({}, None),
        ({"trust": True}, "theirs"),
        ({"trust": lambda environ: "HTTP_BAGGAGE" in environ}, "theirs"),
        ({"trust": lambda environ: environ["absent"]}, None),
    ],
)
def test_trust(options, project, collector):
    WSGIMiddleware(lambda *request: [leaf(b"")], **options)(ENVIRON, None)
    assert [(root.project, root.parent_span_id) for root in collector.traced_runs] == [(project, SPAN)]


@pytest.mark.parametrize("middleware", [ASGIMiddleware, WSGIMiddleware])
def test_bad_options(middleware):
    async def always_truthy(request):
        return False

    for trust in ("no", always_truthy):
        with pytest.raises(TypeError, match="pass True, False or a plain function"):
            middleware(print, trust=trust)
    with pytest.raises(TypeError, match="pass the application"):
        middleware("app:app")
