"""The viewer's routes. Its pages and files hold no data, so only a saved trace needs a token."""

import re

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from runtree.model.options import shown
from runtree.server import viewer_page
from runtree.server.queries import trace_id_in, visible_tree
from runtree.server.routing import access_of, read, route
from runtree.store.base import Store

_PAGES = ("/", "/traces/{trace_id}", "/compare", "/threads", "/charts")
_GUARDS = {"Content-Security-Policy": viewer_page.SERVED_POLICY, "X-Content-Type-Options": "nosniff"}
_TAKES_GZIP = re.compile(r"\bgzip\b(?!\s*;\s*q=0(?:\.0*)?\s*(?:,|$))", re.IGNORECASE)


async def _page(request: Request) -> Response:
    page = viewer_page.served_page("../" if "trace_id" in request.path_params else "./")
    return HTMLResponse(page, headers=_GUARDS | {"Cache-Control": "no-cache"})


async def _asset(request: Request) -> Response:
    build, name = viewer_page.build(), request.path_params["name"]
    if (asset := build.assets.get(name)) is None:
        raise HTTPException(404, f"the viewer has no file {shown(name)}")
    # During an upgrade, the page may have come from a server of another version.
    is_current = request.path_params["version"] == build.version
    caching = "public, max-age=31536000, immutable" if is_current else "no-store"
    headers = _GUARDS | {"Cache-Control": caching, "Vary": "Accept-Encoding"}
    if asset.gzipped and _TAKES_GZIP.search(request.headers.get("accept-encoding", "")):
        return Response(asset.gzipped, 200, headers | {"Content-Encoding": "gzip"}, asset.media_type)
    return Response(asset.plain, 200, headers, asset.media_type)


async def _saved_trace(request: Request) -> Response:
    trace_id = trace_id_in(request)

    def save(store: Store) -> bytes:
        return viewer_page.saved_page(store, visible_tree(store, access_of(request), trace_id))

    download = f'attachment; filename="trace-{trace_id}.html"'
    headers = _GUARDS | {"Cache-Control": "no-store", "Content-Disposition": download}
    return HTMLResponse(await read(request, save), headers=headers)


ROUTES = [
    *(route("GET", path, _page, needs="nothing") for path in _PAGES),
    route("GET", "/assets/{version}/{name}", _asset, needs="nothing"),
    route("GET", "/api/traces/{trace_id}/html", _saved_trace),
]
