"""`EventSourceResponse`, for Starlette and FastAPI."""

import asyncio
from collections.abc import Mapping
from contextlib import aclosing
from http import HTTPStatus
from typing import Any

from starlette.background import BackgroundTask
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from runtree.sse.connection import Connection
from runtree.sse.responder import MEDIA_TYPE, OnDisconnect, Responder
from runtree.sse.resuming import Streams
from runtree.sse.selection import Select
from runtree.stream.api import Stream


class EventSourceResponse(Response):
    """Sends a stream as server-sent events: `metadata`, `data` for each event, perhaps `error`, and `end`.

    Of each event it sends `public_part`, or what `select` returns, or with `full` all. A client that
    leaves cancels the work, unless `on_disconnect` is "finish"; `resume` first waits for it to return.

    The request that runs the function lasts as long as the function does, so its dependencies stay
    open. `background` runs after that, and for no other request.
    """

    media_type = MEDIA_TYPE

    def __init__(
        self,
        stream: Stream[Any],
        *,
        select: Select | None = None,
        full: bool = False,
        on_disconnect: OnDisconnect = "cancel",
        resume: Streams | None = None,
        heartbeat_seconds: float = 15.0,
        status_code: int = 200,
        headers: Mapping[str, str] | None = None,
        background: BackgroundTask | None = None,
    ) -> None:
        self._responder = Responder(
            stream,
            select=select,
            full=full,
            on_disconnect=on_disconnect,
            resume=resume,
            heartbeat_seconds=heartbeat_seconds,
            headers=headers,
        )
        self.status_code = status_code
        self.background = background
        self.init_headers(self._responder.headers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._responder.answer(scope.get("method"), Headers(scope=scope).get("last-event-id"))
        headers = answer.headers(self.headers.items())
        start = {
            "type": "http.response.start",
            "status": self.status_code if answer.status is HTTPStatus.OK else answer.status.value,
            "headers": [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers],
        }
        if isinstance(answer.body, bytes):
            await send(start)
            await send(_body(answer.body, more=False))
            return
        await _send_while_connected(start, answer.body, receive, send)
        if answer.body.pump is not None:
            await answer.body.pump.join()
            if self.background is not None:
                await self.background()


async def _send_while_connected(start: Message, connection: Connection, receive: Receive, send: Send) -> None:
    try:
        async with aclosing(connection.achunks()) as chunks, asyncio.timeout(None) as deadline:
            first = await anext(chunks, b"")  # work that must finish starts even if the client has left
            listener = asyncio.create_task(_expire_on_disconnect(receive, deadline))
            try:
                await send(start)
                await send(_body(first))
                async for chunk in chunks:
                    await send(_body(chunk))
            finally:
                listener.cancel()
        await send(_body(b"", more=False))
    except OSError:  # the deadline's `TimeoutError`, or a server's own word that the client has left
        return


async def _expire_on_disconnect(receive: Receive, deadline: asyncio.Timeout) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    deadline.reschedule(0)


def _body(chunk: bytes, *, more: bool = True) -> Message:
    return {"type": "http.response.body", "body": chunk, "more_body": more}
