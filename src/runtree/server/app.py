"""Puts the app together."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute

from runtree.model import variables
from runtree.model.options import check_texts
from runtree.server import api
from runtree.server.backend import Backend
from runtree.server.origins import OriginGuard
from runtree.server.replies import error_reply
from runtree.store.address import Db, address_of
from runtree.store.base import Store
lazy from runtree.store.opening import open_store

# The first that matches answers.
_ROUTES: list[BaseRoute] = [
    *api.ROUTES,
]


def create_app(
    db: Db | Store = None, token: str | None = None, *, allowed_hosts: Sequence[str] = ()
) -> Starlette:
    """An ASGI app, to run by itself or to mount under any prefix.

    `token` is by default RUNTREE_TOKEN. Without one, the app answers only its own machine, unless
    `allowed_hosts` names the hosts by which it is reached. A `Store` that is passed in stays open.
    """
    token = own_token(token)
    hosts = check_texts("allowed_hosts", allowed_hosts)
    is_file = isinstance(db, Store) or address_of(db).kind == "file"
    store = db if isinstance(db, Store) else open_store(db)
    backend = Backend(store, token, writers=1 if is_file else 4)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        yield
        backend.close()
        if store is not db:
            store.close()

    app = Starlette(
        routes=_ROUTES,
        middleware=[Middleware(OriginGuard, has_token=bool(token), allowed_hosts=hosts)],
        exception_handlers={HTTPException: _no_route},
        lifespan=lifespan,
    )
    app.state.backend = backend
    return app


def own_token(given: str | None) -> str | None:
    token = variables.text("RUNTREE_TOKEN") if given is None else given.strip()
    if given is not None and not token:
        raise ValueError("the token is empty; give a long random one, or leave the option out")
    if not (token.isascii() and token.isprintable()):
        raise ValueError("the token cannot be sent in a header; use ASCII letters, digits and punctuation")
    return token or None


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    response = error_reply(error.status_code, f"{error.detail}: {request.method} {request.scope['path']}")
    response.headers.update(error.headers or {})
    return response
