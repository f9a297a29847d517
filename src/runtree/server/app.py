"""Puts the app together."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute

from runtree.model.options import check_texts
from runtree.server import api, langsmith, otlp, viewer
from runtree.server.backend import Backend
from runtree.server.origins import OriginGuard
from runtree.server.replies import error_reply
from runtree.server.retention import Pruner, read_retention
from runtree.store.address import Db, token_of
from runtree.store.base import Store
from runtree.store.engine import Engine
from runtree.store.opening import open_store

# The first that matches answers.
_ROUTES: list[BaseRoute] = [
    *api.ROUTES,
    *langsmith.ROUTES,
    *otlp.ROUTES,
    *viewer.ROUTES,
]


def create_app(
    db: Db | Store = None,
    token: str | None = None,
    *,
    allowed_hosts: Sequence[str] = (),
    retention: str | None = None,
    keep_failed: bool = False,
) -> Starlette:
    """An ASGI app, to run by itself or to mount under any prefix.

    `token` is by default RUNTREE_TOKEN. Without one, the app answers only its own machine, unless
    `allowed_hosts` names the hosts by which it is reached. `retention` is an age or a size, as in
    "30d,10GB". A `Store` that is passed in stays open.
    """
    token = token_of(token)
    hosts = check_texts("allowed_hosts", allowed_hosts)
    kept = None if retention is None else read_retention(retention, keep_failed)
    if keep_failed and not kept:
        raise ValueError("keeping failed traces needs a retention, such as 30d")
    store = db if isinstance(db, Store) else open_store(db)
    if not isinstance(store, Engine):  # RUNTREE_DB may well name this very server
        raise ValueError("the store to serve is itself a server; give a file or a cluster as --db or db=")
    backend = Backend(store, token)
    pruner = kept and Pruner(store, kept)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        yield
        if pruner:
            pruner.stop()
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


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    response = error_reply(error.status_code, f"{error.detail}: {request.method} {request.scope['path']}")
    response.headers.update(error.headers or {})
    return response
