"""Keeps other machines, and other sites' pages in the user's browser, away from the server."""

from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from runtree.model.options import shown
from runtree.server.replies import error_reply
from runtree.store.address import is_loopback


def host_name(address: str) -> str:
    """Without a scheme, a port or brackets, and empty if it is malformed."""
    with suppress(ValueError):
        return (urlsplit(address if "://" in address else f"//{address}").hostname or "").removesuffix(".")
    return ""


class OriginGuard:
    def __init__(self, app: ASGIApp, *, has_token: bool, allowed_hosts: Iterable[str]) -> None:
        self._app = app
        self._allowed = [host_name(host.strip()) for host in allowed_hosts]
        self._is_local = not has_token and not self._allowed
        # A page that points its own name at this machine still lacks the token.
        self._takes_any_host = has_token and not self._allowed

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        reason = self._objection(scope) if scope["type"] == "http" else None
        await (error_reply(403, reason) if reason else self._app)(scope, receive, send)

    def _objection(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if self._is_local and (client := scope.get("client")) and not is_loopback(client[0]):
            return "without a token, this server answers only its own machine"
        if not self._takes_any_host and not self._is_allowed(host_name(host)):
            return (
                f"the host {shown(host)} is not allowed; use localhost, "
                "or name it in --allow-host or allowed_hosts="
            )
        # The browser's own word counts too, since a proxy may have rewritten Host.
        is_own_page = origin is None or origin.lower().partition("://")[2] == host
        if not is_own_page and headers.get("sec-fetch-site") != "same-origin":
            return f"pages from {shown(origin)} may not use this server"
        return None

    def _is_allowed(self, name: str) -> bool:
        return is_loopback(name) or any(fnmatchcase(name, pattern) for pattern in self._allowed)
