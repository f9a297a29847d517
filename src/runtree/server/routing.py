"""How a module adds routes, and what their handlers call.

    async def post_things(request):
        entries = await off_loop(request, decode, await read_body(request))
        return json_reply({"refused": await write(request, entries)}, 202)

    ROUTES = [route("POST", "/things", post_things, needs="write")]

A handler refuses a request by raising `HTTPException`, or `ValueError` for a 400. One that reads
must keep to the token's project, with `access_of(request).within(where)` or `.sees(project)`.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from runtree.model.entries import Entry
from runtree.server import limits
from runtree.server.access import Access
from runtree.server.backend import Backend
from runtree.server.compression import decompress
from runtree.server.replies import error_reply
from runtree.store.engine import Engine
from runtree.store.errors import StoreBusyError, StoreError
from runtree.store.results import Refusal

type Handler = Callable[[Request], Awaitable[Response]]
type Needs = Literal["nothing", "watch", "write", "read", "own"]
type ErrorWriter = Callable[[Request, int, str], Response]

_VISIT = "runtree.visit"
_log = logging.getLogger("runtree.server")


@dataclass(slots=True)
class _Visit:
    access: Access
    held_bytes: int = 0


def route(
    method: str,
    path: str,
    handler: Handler,
    *,
    needs: Needs = "read",
    errors: ErrorWriter = lambda request, status, message: error_reply(status, message),
) -> Route:
    """Any valid token may "write", and "watch" even while the store is down; "nothing" needs none.

    `errors` words a refusal for its protocol.
    """

    async def endpoint(request: Request) -> Response:
        began, response = time.monotonic(), await answer(request)
        backend_of(request).metrics.count_request(
            method, path, response.status_code, time.monotonic() - began
        )
        return response

    async def answer(request: Request) -> Response:
        visit = request.scope[_VISIT] = _Visit(Access(may_read=False))
        try:
            if needs != "nothing":
                visit.access = await backend_of(request).tokens.access(
                    request.headers, may_be_stale=needs == "watch"
                )
            if needs == "read" and not visit.access.may_read:
                raise HTTPException(403, "this token may only write")
            if needs == "own" and not visit.access.is_owner:
                raise HTTPException(403, "only the server's own token may do this")
            return await handler(request)
        except Exception as error:
            refusal = _refusal_for(error)
            response = errors(request, refusal.status_code, refusal.detail)
            response.headers.update(refusal.headers or {})
            return response
        finally:
            backend_of(request).release(visit.held_bytes)

    return Route(
        path, answer if needs == "nothing" else endpoint, methods=[method], name=f"runtree {method} {path}"
    )


def backend_of(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


def access_of(request: Request) -> Access:
    visit: _Visit = request.scope[_VISIT]
    return visit.access


async def read_body(request: Request) -> bytes:
    """Whole and decompressed, or else a 400, 408, 413, 415 or 429."""
    if (declared := request.headers.get("content-length", "")).isdecimal():
        limits.check_size(int(declared))
    pieces, size = [], 0
    try:
        async with asyncio.timeout(limits.UPLOAD_SECONDS):
            async for piece in request.stream():
                size += len(piece)
                limits.check_size(size)
                _hold(request, len(piece))
                pieces.append(piece)
    except TimeoutError:
        raise HTTPException(408, f"the body took over {limits.UPLOAD_SECONDS:g} s to arrive") from None
    body = b"".join(pieces)
    encoding = request.headers.get("content-encoding", "").strip().lower()
    if not body or encoding in ("", "identity"):
        return body
    return await off_loop(request, _expand, request, body, encoding)


async def off_loop[**P, T](request: Request, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """For decoding and masking."""
    return await backend_of(request).decode(partial(work, *args, **kwargs))


async def read[T](request: Request, query: Callable[[Engine], T]) -> T:
    """Calls `query` off the loop. It may build the whole response there."""
    backend = backend_of(request)
    return await backend.read(partial(query, backend.store))


async def write(request: Request, entries: Sequence[Entry], *, project: str | None = None) -> list[Refusal]:
    """Returns after the commit. The entries are masked already, and go to `project` or the token's."""
    limits.check_length(len(entries))
    project = access_of(request).narrowed(project)
    backend = backend_of(request)
    refusals = await backend.writer.write(entries, project) if entries else []
    backend.metrics.count_entries(stored=len(entries) - len(refusals), refused=len(refusals))
    return refusals


def unavailable(cause: str) -> HTTPException:
    return HTTPException(503, cause, {"Retry-After": "5"})


def _hold(request: Request, size: int) -> None:
    backend_of(request).hold(size)
    request.scope[_VISIT].held_bytes += size


def _expand(request: Request, body: bytes, encoding: str) -> bytes:
    plain = decompress(body, encoding)
    _hold(request, len(plain))
    return plain


def _refusal_for(error: Exception) -> HTTPException:
    match error:
        case HTTPException():
            return error
        case StoreBusyError():
            return HTTPException(429, str(error), {"Retry-After": "1"})
        case StoreError():
            _log.error("%s", error)
            return unavailable(str(error))
        case ValueError():
            return HTTPException(400, str(error))
        case RecursionError():
            return HTTPException(400, f"the body is nested more than {limits.NESTING} levels deep")
        case ClientDisconnect():
            return HTTPException(400, "the body ends too soon")
    _log.error("A request failed", exc_info=error)
    return HTTPException(500, f"the server failed with {type(error).__name__}; its log has the details")
