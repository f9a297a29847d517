"""What a request's token allows."""

import asyncio
import hashlib
import hmac
import secrets
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException

from runtree.model.options import shown
from runtree.store.errors import StoreError
from runtree.store.filters import Filter
from runtree.store.results import Token

TOKEN_PREFIX = "rt_"
REVOCATION_SECONDS = 1.0


class Access(NamedTuple):
    """Every token may write."""

    may_read: bool = True
    project: str | None = None  # the only one that it may touch
    is_owner: bool = False  # who alone may prune and manage tokens

    def sees(self, project: str) -> bool:
        return self.project in (None, project)

    def narrowed(self, project: str | None) -> str | None:
        """The project that a query for `project`, or for all, is limited to."""
        if project and not self.sees(project):
            raise HTTPException(403, f"this token is limited to the project {shown(self.project)}")
        return project or self.project

    def within(self, where: Filter) -> Filter:
        project = self.narrowed(where.project)
        return where if project == where.project else where.but(project=project)


def new_token() -> str:
    return TOKEN_PREFIX + secrets.token_urlsafe(32)


def digest_of(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


class Tokens:
    """The server's own token, if it has one, and the further ones that its store keeps."""

    def __init__(self, own: str | None, fetch: Callable[[], Awaitable[list[Token]]]) -> None:
        self._own = own and digest_of(own)
        self._fetch = fetch
        self._further: dict[str, Access] = {}
        self._fetched_at = float("-inf")
        self._fetching = asyncio.Lock()
        self._failure = float("-inf"), StoreError()

    async def access(self, headers: Headers, *, may_be_stale: bool = False) -> Access:
        """With `may_be_stale`, the tokens that were last read hold while the store cannot be."""
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        offered = [headers.get("x-api-key", "").strip(), bearer.strip() if scheme.lower() == "bearer" else ""]
        for token in filter(None, offered):
            digest = digest_of(token)
            if self._own and hmac.compare_digest(digest, self._own):
                return Access(is_owner=True)
            if token.startswith(TOKEN_PREFIX) and (access := await self._look_up(digest, may_be_stale)):
                return access
        if not self._own:  # LangSmith's SDKs send a key whether or not one is needed
            return Access(is_owner=True)
        reason = (
            "the token is wrong or has been revoked"
            if any(offered)
            else "this server needs a token; send it as `x-api-key` or as `Authorization: Bearer`"
        )
        raise HTTPException(401, reason, {"WWW-Authenticate": "Bearer"})

    async def _look_up(self, digest: str, may_be_stale: bool) -> Access | None:
        """A new token works at once."""
        needed_since = time.monotonic() - (REVOCATION_SECONDS if digest in self._further else 0)
        try:
            if self._fetched_at <= needed_since:
                await self._refresh(needed_since)
        except StoreError:
            if not (may_be_stale and digest in self._further):
                raise
        return self._further.get(digest)

    async def _refresh(self, needed_since: float) -> None:
        """Requests that wait together share one read, and its failure, which may be a long timeout."""
        asked = time.monotonic()
        async with self._fetching:
            failed_at, failure = self._failure
            if self._fetched_at > needed_since:
                return
            if failed_at > asked:
                raise type(failure)(*failure.args)
            try:
                began, tokens = time.monotonic(), await self._fetch()
            except StoreError as error:
                self._failure = time.monotonic(), error
                raise
            self._further = {token.digest: Access(token.can_read, token.project) for token in tokens}
            self._fetched_at = began
