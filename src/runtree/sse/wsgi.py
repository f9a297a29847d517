"""`wsgi_response`, for Flask, Django and any other WSGI framework."""

from collections.abc import Iterable, Mapping
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from runtree.sse.django import django_response
from runtree.sse.responder import OnDisconnect, Responder
from runtree.sse.resuming import Streams
from runtree.sse.selection import Select
from runtree.stream.api import Stream


def wsgi_response(
    stream: Stream[Any],
    *,
    request: object = None,
    select: Select | None = None,
    full: bool = False,
    on_disconnect: OnDisconnect = "cancel",
    resume: Streams | None = None,
    heartbeat_seconds: float = 1.0,
    headers: Mapping[str, str] | None = None,
) -> Any:
    """The twin of `EventSourceResponse`, as a WSGI application, which a Flask view can return.

    A Django view passes its `request`, and gets one of Django's responses, under ASGI too.
    Heartbeats are frequent because WSGI shows that a client has left only when a write fails.
    """
    responder = Responder(
        stream,
        select=select,
        full=full,
        on_disconnect=on_disconnect,
        resume=resume,
        heartbeat_seconds=heartbeat_seconds,
        headers=headers,
    )
    return _Application(responder) if request is None else django_response(responder, request)


class _Application:
    def __init__(self, responder: Responder) -> None:
        self._responder = responder

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        answer = self._responder.answer(environ.get("REQUEST_METHOD"), environ.get("HTTP_LAST_EVENT_ID"))
        start_response(f"{answer.status} {answer.status.phrase}", answer.headers(self._responder.headers))
        return [answer.body] if isinstance(answer.body, bytes) else answer.body.chunks()

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"a WSGI application has no {name!r}; in Django, pass the view's request, as "
            "wsgi_response(stream, request=request), and in Flask, wrap it in make_response()"
        )
