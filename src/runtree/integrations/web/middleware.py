"""Middleware that puts a request's runs under the caller that its headers name. It records no run itself."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import Any

from runtree.core.blocks import tracing
from runtree.core.callables import kind_of
from runtree.core.context import Frame, current
from runtree.model.faults import contain
from runtree.model.options import shown

type Trust = bool | Callable[[Any], bool]


class _Middleware[App: Callable[..., Any]]:
    def __init__(self, app: App, *, trust: Trust = False) -> None:
        if not callable(app):
            raise TypeError(f"app={shown(app)} is not allowed; pass the application to wrap")
        if not isinstance(trust, bool) and (not callable(trust) or kind_of(trust)):
            raise TypeError(
                f"trust={shown(trust)} is not allowed; pass True, False or a plain function of the request"
            )
        self.app = app
        self._trust = trust

    def _trusts(self, request: object) -> bool:
        try:
            return self._trust if isinstance(self._trust, bool) else bool(self._trust(request))
        except Exception as error:
            contain(error, "a trust function raised, so its request was not trusted")
            return False


class ASGIMiddleware(_Middleware[Callable[..., Awaitable[None]]]):
    """For HTTP and WebSocket requests. `trust` is as in `tracing`, or a function of the ASGI scope."""

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] not in ("http", "websocket"):
            return await self.app(scope, receive, send)
        if iter(headers := scope.get("headers", ())) is headers:  # ASGI allows what can be read only once
            headers = scope["headers"] = list(headers)
        with tracing(parent=headers, trust=self._trusts(scope)):
            return await self.app(scope, receive, send)


class WSGIMiddleware(_Middleware[Callable[..., Iterable[bytes]]]):
    """`trust` is as in `tracing`, or a function of the WSGI environ."""

    def __call__(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        # Some servers copy their own environment in, whose TRACEPARENT is not this request's.
        headers = {key: value for key, value in environ.items() if key.startswith("HTTP_")}
        request = _Request(tracing(parent=headers, trust=self._trusts(environ)).frame())
        body: Iterable[bytes] = request.run(self.app, environ, start_response)
        # A server sends these two in its own way, and they run none of the application's code.
        if type(body) in (list, tuple) or type(body) is environ.get("wsgi.file_wrapper"):
            return body
        return _Body(body, request)


class _Request:
    """Current only while the application's code runs: the server may serve others between two chunks."""

    def __init__(self, frame: Frame) -> None:
        self._frame: Frame | None = frame

    def run(self, function: Callable[..., Any], *args: Any) -> Any:
        token = current.set(self._frame)
        try:
            return function(*args)
        finally:
            self._frame = current.get()  # a block may still be open inside a generator
            current.reset(token)


class _Body:
    def __init__(self, body: Iterable[bytes], request: _Request) -> None:
        self._body = body
        self._request = request
        self._chunks: Iterator[bytes] | None = None

    def __iter__(self) -> Iterator[bytes]:
        return self

    def __next__(self) -> bytes:
        if self._chunks is None:
            self._chunks = self._request.run(iter, self._body)
        chunk: bytes = self._request.run(next, self._chunks)
        return chunk

    def close(self) -> None:
        if close := getattr(self._body, "close", None):
            self._request.run(close)
