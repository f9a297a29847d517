"""The store behind a runtree server."""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from http import HTTPStatus
from itertools import batched
from typing import Literal
from urllib.parse import urlencode
lazy from compression import zstd

import msgspec
import urllib3

from runtree.model.entries import Entry, RunEntry
from runtree.model.limits import MIB
from runtree.store import api_bodies
from runtree.store.address import address_of, token_of
from runtree.store.base import Progress, Store
from runtree.store.errors import StoreBusyError, StoreError
from runtree.store.filters import EVERYTHING, Filter
from runtree.store.prefixes import whole_id
from runtree.store.results import (
    Changes,
    Feedback,
    Group,
    Located,
    Page,
    Project,
    Refusal,
    RunRow,
    Thread,
    Token,
    Trace,
    Tree,
)
from runtree.wire import records
from runtree.wire.connections import login_headers, pool_for

type _Query = Iterable[tuple[str, object]]
type _Line = tuple[int, bytes]  # an entry, with its index

_REQUEST_BYTES = 8 * MIB
_REQUEST_ENTRIES = 5_000
_IDS_IN_A_QUERY = 250  # proxies refuse addresses above 8 KB
_BUSY_SECONDS = 30.0
_TIMEOUT = urllib3.Timeout(connect=10, read=120)
_UNTIL_DONE = urllib3.Timeout(connect=10, read=None)


class _UnknownTraceError(StoreError):
    pass


class RemoteStore(Store):
    """`token` is by default RUNTREE_TOKEN. While the server is busy, a call tries again for half a minute."""

    def __init__(self, url: str, token: str | None = None) -> None:
        address = address_of(url)
        if address.kind != "server":
            raise ValueError(f"{address} is no server; give an address that starts with http:// or https://")
        self._url = str(address)
        token = token_of(token)
        self._headers = login_headers(address.text) | ({"x-api-key": token} if token else {})
        self._pool = pool_for(self._url, retries=False, maxsize=8)

    def write(self, entries: Sequence[Entry], *, project: str | None = None) -> list[Refusal]:
        refusals = []
        lines: list[_Line] = []
        size = 0
        for index, entry in enumerate(entries):
            try:
                lines.append((index, line := records.encode(entry)))
            except (TypeError, ValueError, RecursionError) as error:
                refusals.append(Refusal(index, f"it is not JSON: {error}"))
                continue
            size += len(line)
            if size >= _REQUEST_BYTES or len(lines) >= _REQUEST_ENTRIES:
                refusals += self._send(lines, project)
                lines, size = [], 0
        if lines:
            refusals += self._send(lines, project)
        return sorted(refusals, key=lambda refusal: refusal.index)

    def traces(
        self, where: Filter = EVERYTHING, *, limit: int = 50, cursor: str | None = None
    ) -> Page[Trace]:
        page = self._call(api_bodies.TracePage, "GET", "traces", _paged(where, limit, cursor))
        return Page(page.traces, page.next)

    def runs(self, where: Filter = EVERYTHING, *, limit: int = 50, cursor: str | None = None) -> Page[RunRow]:
        page = self._call(api_bodies.RunPage, "GET", "runs", _paged(where, limit, cursor))
        return Page(page.runs, page.next)

    def tree(self, trace_id: str) -> Tree | None:
        with suppress(_UnknownTraceError):
            return self._call(Tree, "GET", _trace_path(trace_id))
        return None

    def bodies(self, trace_id: str, span_ids: Sequence[str] | None = None) -> list[RunEntry]:
        path = f"{_trace_path(trace_id)}/bodies"
        wanted = [span_ids] if isinstance(span_ids, str) else span_ids
        parts = [()] if wanted is None else batched(dict.fromkeys(wanted), _IDS_IN_A_QUERY, strict=False)
        runs = []
        with suppress(_UnknownTraceError):
            for part in parts:
                runs += self._call(api_bodies.Bodies, "GET", path, [("span_id", each) for each in part]).runs
        return runs

    def texts(self, trace_id: str) -> dict[str, str]:
        with suppress(_UnknownTraceError):
            return self._call(dict[str, str], "GET", f"{_trace_path(trace_id)}/texts")
        return {}

    def locate(self, prefix: str, *, project: str | None = None, limit: int = 5) -> list[Located]:
        query = {"prefix": prefix, "project": project, "limit": limit}
        return self._call(api_bodies.Found, "GET", "locate", query.items()).found

    def feedback(
        self,
        run_ids: Sequence[str] = (),
        where: Filter = EVERYTHING,
        *,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Page[Feedback]:
        wanted = [run_ids] if isinstance(run_ids, str) else run_ids
        query = [*_paged(where, limit, cursor), *(("run_id", run_id) for run_id in wanted)]
        page = self._call(api_bodies.FeedbackPage, "GET", "feedback", query)
        return Page(page.feedback, page.next)

    def stats(
        self,
        where: Filter = EVERYTHING,
        *,
        by: Sequence[str] = (),
        of: Literal["traces", "runs"] | None = None,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Page[Group]:
        keys = [by] if isinstance(by, str) else by
        query = [*_paged(where, limit, cursor), ("of", of), *(("by", key) for key in keys)]
        page = self._call(api_bodies.GroupPage, "GET", "stats", query)
        return Page(page.groups, page.next)

    def threads(
        self, where: Filter = EVERYTHING, *, limit: int = 50, cursor: str | None = None
    ) -> Page[Thread]:
        page = self._call(api_bodies.ThreadPage, "GET", "threads", _paged(where, limit, cursor))
        return Page(page.threads, page.next)

    def projects(self) -> list[Project]:
        return self._call(api_bodies.Projects, "GET", "projects").projects

    def changes(self, cursor: str | None = None, *, project: str | None = None) -> Changes:
        return self._call(Changes, "GET", "changes", [("cursor", cursor), ("project", project)])

    def delete(self, where: Filter, *, progress: Progress | None = None) -> int:
        return self._erase("DELETE", "traces", where.pairs() or [("all", "true")], None, progress)

    def prune(
        self,
        *,
        before: datetime | None = None,
        most_bytes: int | None = None,
        keep_failed: bool = False,
        progress: Progress | None = None,
    ) -> int:
        pruning = api_bodies.Pruning(before and before.astimezone(), most_bytes, keep_failed)
        return self._erase("POST", "prune", (), msgspec.json.encode(pruning), progress)

    def tokens(self) -> list[Token]:
        return self._call(api_bodies.TokenList, "GET", "tokens").tokens

    def set_token(self, name: str, token: Token | None) -> None:
        change = msgspec.json.encode(api_bodies.TokenChange(name, token))
        self._call(api_bodies.TokenList, "POST", "tokens", body=change)

    def close(self) -> None:
        self._pool.clear()

    def _send(self, lines: list[_Line], project: str | None) -> list[Refusal]:
        body = records.body_of(line for _, line in lines)
        try:
            written = self._call(
                api_bodies.Written, "POST", "entries", [("project", project)], body, records.CONTENT_TYPE
            )
        except ValueError as error:  # some entry is past a limit
            if len(lines) == 1:
                return [Refusal(lines[0][0], str(error))]
            half = len(lines) // 2
            return self._send(lines[:half], project) + self._send(lines[half:], project)
        return [Refusal(lines[refusal.index][0], refusal.reason) for refusal in written.refused]

    def _erase(
        self, method: str, path: str, query: _Query, body: bytes | None, progress: Progress | None
    ) -> int:
        count = self._call(api_bodies.Deleted, method, path, query, body, timeout=_UNTIL_DONE).deleted
        if progress and count:
            progress(count)
        return count

    def _call[T](
        self,
        answer: type[T],
        method: str,
        path: str,
        query: _Query = (),
        body: bytes | None = None,
        content_type: str = "application/json",
        timeout: urllib3.Timeout = _TIMEOUT,
    ) -> T:
        url = f"{self._url}/api/{path}?{urlencode([pair for pair in query if pair[1] is not None])}"
        headers = self._headers
        if body is not None:
            body = zstd.compress(body, 1)
            headers = headers | {"content-type": content_type, "content-encoding": "zstd"}
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                response = self._pool.request(
                    method, url, body=body, headers=headers, redirect=False, timeout=timeout
                )
            except urllib3.exceptions.HTTPError as error:
                raise StoreError(f"no answer from {self._url}: {error.__cause__ or error}") from None
            if response.status != HTTPStatus.TOO_MANY_REQUESTS or time.monotonic() > deadline:
                return self._read(answer, response.status, response.data)
            time.sleep(1)

    def _read[T](self, answer: type[T], status: int, body: bytes) -> T:
        try:
            if status == HTTPStatus.OK:
                return msgspec.json.decode(body, type=answer)
            message = msgspec.json.decode(body, type=api_bodies.Failure).error
        except msgspec.DecodeError, UnicodeDecodeError:
            # Not quoted: another kind of server may repeat the token.
            message = "the answer is not a runtree server's; check the address"
        match status:
            case HTTPStatus.BAD_REQUEST if message.startswith("no handler found"):
                message = "it seems to be OpenSearch; put opensearch+ before the address"
            case HTTPStatus.BAD_REQUEST | HTTPStatus.CONTENT_TOO_LARGE:
                raise ValueError(message)
            case HTTPStatus.NOT_FOUND if message.startswith(api_bodies.NO_TRACE):
                raise _UnknownTraceError(message)
            case HTTPStatus.UNAUTHORIZED:
                message = "set RUNTREE_TOKEN to a token that it accepts"
        kind = StoreBusyError if status == HTTPStatus.TOO_MANY_REQUESTS else StoreError
        raise kind(f"{self._url} answered {status}: {message}")


def _paged(where: Filter, limit: int, cursor: str | None) -> _Query:
    return [*where.pairs(), ("limit", limit), ("cursor", cursor)]


def _trace_path(trace_id: str) -> str:
    return f"traces/{whole_id(trace_id) or 'unknown'}"
