"""An answer as one of Django's responses, which are neither WSGI nor ASGI applications."""

from collections.abc import AsyncIterator
from typing import Any

lazy from django.http import HttpResponse, StreamingHttpResponse  # type: ignore[import-untyped]

from runtree.model.options import shown
from runtree.sse.connection import Connection
from runtree.sse.responder import Responder


def django_response(responder: Responder, request: Any) -> Any:
    if not hasattr(request, "META"):
        raise TypeError(f"request={shown(request)} is not Django's; other frameworks leave it out")
    answer = responder.answer(request.method, request.META.get("HTTP_LAST_EVENT_ID"))
    headers = answer.headers(responder.headers)
    if isinstance(answer.body, bytes):
        return HttpResponse(answer.body, status=answer.status, headers=headers)
    # Given the other kind of iterator, Django would read it to its end before sending anything.
    chunks = _AsyncBody(answer.body) if hasattr(request, "scope") else answer.body.chunks()
    return StreamingHttpResponse(chunks, headers=headers)


class _AsyncBody:
    """Django calls a body's `close`, but leaves an async generator to the garbage collector."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._connection.achunks()

    def close(self) -> None:
        self._connection.close()
