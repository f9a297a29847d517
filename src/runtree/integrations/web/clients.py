"""Adds trace headers to requests for the hosts that the user names.

It works below the clients, in `http.client` and `httpcore`, where each hop of a redirect is a
request of its own. A client never sees these headers, and so cannot copy them to another host.
"""

import copy
import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
lazy from urllib.parse import urlsplit

from runtree.core import handover, propagation
from runtree.core.imports import when_imported
from runtree.core.trace_headers import BAGGAGE, LANGSMITH_TRACE, TRACEPARENT, TRACESTATE
from runtree.integrations.web.hosts import Host
from runtree.model.faults import contain
from runtree.model.options import check_texts

_DEFAULT_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443}

_named: tuple[tuple[Host, ...], tuple[str, ...]] = (), ()


def propagate(hosts: Sequence[str], *, metadata: Sequence[str] | None = None) -> None:
    """From now on, add `headers(metadata=metadata)` to this process's requests for these hosts alone.

    It covers httpx, httpx2, requests, urllib3 and the standard library. A host is `name`,
    `name:port` or `*.domain`. Each call replaces the one before, so an empty list stops it.
    """
    global _named
    names, keys = check_texts("hosts", hosts), check_texts("metadata", metadata)
    _named = tuple(map(Host.parse, names)), keys
    handover.repeated_in_children["propagate"] = functools.partial(propagate, names, metadata=keys)
    if names:
        _install()


@functools.cache
def _install() -> None:
    when_imported("http.client", _patch_http_client)
    when_imported("httpcore", _patch_httpcore)
    when_imported("httpcore2", _patch_httpcore)


def _headers_for(host: str, port: int | None, own_names: set[str]) -> dict[str, str]:
    """A header that the program set stays, and a second line of `baggage` adds to its first."""
    hosts, keys = _named
    if LANGSMITH_TRACE in own_names or not any(named.matches(host, port) for named in hosts):
        return {}
    taken = own_names - {BAGGAGE} | ({TRACESTATE} if TRACEPARENT in own_names else set())
    return {name: value for name, value in propagation.headers(metadata=keys).items() if name not in taken}


@contextmanager
def _contained() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        contain(error, "a request was sent without trace headers")


def _lower(name: str | bytes) -> str:
    return (name.decode("latin-1") if isinstance(name, bytes) else name).lower()


def _destination(connection: Any, target: str) -> tuple[str, int | None]:
    """Through a proxy, the host is in the tunnel or in the request's first line."""
    if connection._tunnel_host:
        return connection._tunnel_host, connection._tunnel_port
    if target.lower().startswith(("http://", "https://")):
        parts = urlsplit(target)
        return parts.hostname or "", parts.port or _DEFAULT_PORTS[parts.scheme]
    return connection.host, connection.port


def _patch_http_client(module: Any) -> None:
    connection = module.HTTPConnection
    put_request, put_header, end_headers = connection.putrequest, connection.putheader, connection.endheaders

    @functools.wraps(put_request)
    def putrequest(self: Any, method: str, url: str, *args: Any, **kwargs: Any) -> None:
        put_request(self, method, url, *args, **kwargs)
        self._runtree_request = url or "/", set()

    @functools.wraps(put_header)
    def putheader(self: Any, header: str | bytes, *values: Any) -> None:
        put_header(self, header, *values)
        if request := getattr(self, "_runtree_request", None):
            with _contained():
                request[1].add(_lower(header))

    @functools.wraps(end_headers)
    def endheaders(self: Any, *args: Any, **kwargs: Any) -> None:
        if request := vars(self).pop("_runtree_request", None):
            with _contained():
                for name, value in _headers_for(*_destination(self, request[0]), request[1]).items():
                    put_header(self, name, value)
        end_headers(self, *args, **kwargs)

    connection.putrequest, connection.putheader, connection.endheaders = putrequest, putheader, endheaders


def _with_headers(request: Any) -> Any:
    with _contained():
        url, own = request.url, request.headers
        port = url.port or _DEFAULT_PORTS.get(_lower(url.scheme))
        if added := _headers_for(_lower(url.host), port, {_lower(name) for name, _ in own}):
            request = copy.copy(request)
            request.headers = [*own, *((name.encode(), value.encode()) for name, value in added.items())]
    return request


def _patch_httpcore(module: Any) -> None:
    send, asend = module.ConnectionPool.handle_request, module.AsyncConnectionPool.handle_async_request

    @functools.wraps(send)
    def handle_request(self: Any, request: Any) -> Any:
        return send(self, _with_headers(request))

    @functools.wraps(asend)
    async def handle_async_request(self: Any, request: Any) -> Any:
        return await asend(self, _with_headers(request))

    module.ConnectionPool.handle_request = handle_request
    module.AsyncConnectionPool.handle_async_request = handle_async_request
