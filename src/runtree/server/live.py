"""The live feed, as server-sent events."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from functools import partial

from msgspec import Struct
from sse_starlette import EventSourceResponse
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from runtree.model.options import check_trace_id
from runtree.server.access import REVOCATION_SECONDS
from runtree.server.operations import Operations, options_of
from runtree.server.queries import ChangesOptions, is_visible
from runtree.server.readiness import STOPPING
from runtree.server.routing import access_of, backend_of, read, unavailable
from runtree.store.errors import StoreError
from runtree.store.results import Changes
lazy from runtree.sse.frames import json_line

OPERATIONS = Operations()

_STALLED_SECONDS = 60


class LiveOptions(ChangesOptions):
    trace_id: str | None = None


class TextPiece(Struct):
    """It replaces all of the run's text from `offset`, which counts code points."""

    span_id: str
    offset: int
    text: str


@OPERATIONS.add(
    "GET",
    "/api/live",
    "Server-sent events: `changes`, with its cursor as id, and with trace_id also `text`",
    reply=Changes | TextPiece,
    reply_type="text/event-stream",
    options=LiveOptions,
)
async def watch(request: Request) -> Response:
    if backend_of(request).readiness.is_stopping():
        raise unavailable(STOPPING)
    asked = options_of(request, LiveOptions)
    project = access_of(request).narrowed(asked.project)
    trace_id = asked.trace_id and check_trace_id(asked.trace_id)
    cursor = request.headers.get("last-event-id") or asked.cursor
    # Before the stream begins, so that a wrong cursor or a broken store gets its status.
    first = await read(request, lambda store: store.changes(cursor, project=project))
    return EventSourceResponse(_frames(request, first, project, trace_id), send_timeout=_STALLED_SECONDS)


async def _frames(
    request: Request, first: Changes, project: str | None, trace_id: str | None
) -> AsyncIterator[bytes]:
    backend, access = backend_of(request), access_of(request)
    sent: dict[str, str] = {}
    may_hear = False
    yield b"retry: 1000\n" + _changes_frame(first)
    with suppress(HTTPException, StoreError), backend.feed.watching(project, trace_id) as watcher:
        await watcher.woken.wait()
        behind: str | None = first.cursor  # the shared poll covers only what follows some later cursor
        while not watcher.is_dropped and await backend.tokens.access(request.headers) == access:
            if behind:
                missed = await backend.read(partial(backend.store.changes, behind, project=project))
                behind = missed.cursor if _is_news(missed) else None
                if behind:
                    yield _changes_frame(missed)
                continue
            changes, texts = watcher.take(), watcher.texts or {}
            if _is_news(changes):
                yield _changes_frame(changes)
            if trace_id and texts and texts is not sent:
                may_hear = may_hear or await read(request, lambda store: is_visible(store, access, trace_id))
                if may_hear:
                    for piece in _pieces(sent, texts):
                        yield b"event: text\ndata: %b\n\n" % json_line(piece)
                    sent = texts
            with suppress(TimeoutError):
                await asyncio.wait_for(watcher.woken.wait(), REVOCATION_SECONDS)


def _is_news(changes: Changes) -> bool:
    return bool(changes.traces or changes.deleted or changes.speaking)


def _changes_frame(changes: Changes) -> bytes:
    return b"event: changes\ndata: %b\nid: %b\n\n" % (json_line(changes), changes.cursor.encode())


def _pieces(sent: dict[str, str], texts: dict[str, str]) -> Iterator[TextPiece]:
    for span_id, text in texts.items():
        if text != (before := sent.get(span_id, "")):
            offset = len(before) if text.startswith(before) else 0
            yield TextPiece(span_id, offset, text[offset:])
