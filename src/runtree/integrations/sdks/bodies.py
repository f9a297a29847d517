"""Follows a reply that the program reads after its request has returned.

The SDK's stream is followed where the program uses one. A program may instead read the HTTP
response itself, and every way of leaving early closes that, so the response is watched as well.
"""

import inspect
import weakref
from collections.abc import AsyncGenerator, Generator
from contextlib import aclosing, closing
from typing import Any

from runtree.core.context import current
from runtree.core.generators import adrive, drive, owned
from runtree.core.span import NO_RESULT
from runtree.integrations.sdks.call import ModelCall
from runtree.integrations.sdks.event_source import EventSource

_WATCHED_METHODS = ("iter_bytes", "aiter_bytes", "close", "aclose")


def receive(call: ModelCall, response: Any, *, is_stream: bool) -> None:
    """Take a call's HTTP response, in place of one from an earlier attempt."""
    if not response.is_success:
        return
    if call.release is not None:
        call.release()
    call.release, call.body, call.is_parsed_by_sdk = None, None, False
    if response.is_closed and not is_stream:
        call.body = response.content
    else:
        _Watcher(call, response, is_stream)


def follow_events(response: object, events: Any) -> Any:
    """`events` is the generator behind an SDK's stream."""
    watcher = getattr(getattr(response, "close", None), "__self__", None)
    if type(watcher) is not _Watcher or not (inspect.isgenerator(events) or inspect.isasyncgen(events)):
        return events
    watcher.call.is_parsed_by_sdk = True
    return drive(events, watcher.call) if inspect.isgenerator(events) else adrive(events, watcher.call)


class _Watcher:
    """Its methods hide those of one response until the run ends. The call holds neither strongly."""

    def __init__(self, call: ModelCall, response: Any, is_stream: bool) -> None:
        self.call = call
        self._response = response
        self._own = {name: getattr(response, name) for name in _WATCHED_METHODS}
        self._source = EventSource(call.add_event) if is_stream else None
        self._on_drop = weakref.finalize(response, call.end, NO_RESULT, "cancelled")
        self._on_drop.atexit = False
        vars(response).update({name: getattr(self, name) for name in _WATCHED_METHODS})
        release = weakref.WeakMethod(self._release)
        call.release = lambda: None if (method := release()) is None else method()

    def iter_bytes(self, *args: Any, **kwargs: Any) -> Any:
        pieces = self._own["iter_bytes"](*args, **kwargs)
        return pieces if self.call.is_parsed_by_sdk else drive(self._read(pieces), self.call)

    def aiter_bytes(self, *args: Any, **kwargs: Any) -> Any:
        pieces = self._own["aiter_bytes"](*args, **kwargs)
        return pieces if self.call.is_parsed_by_sdk else adrive(self._aread(pieces), self.call)

    def close(self) -> None:
        try:
            self._own["close"]()
        finally:
            self._note_closed()

    async def aclose(self) -> None:
        try:
            await self._own["aclose"]()
        finally:
            self._note_closed()
        if self.call.awaits_hooks:
            await self.call.settle()

    def _note_closed(self) -> None:
        # Closed in the course of a read, it is that read which tells how the reply ended.
        if current.get() is not self.call:
            self.call.end(status="cancelled")

    def _read(self, pieces: Generator[bytes]) -> Generator[bytes]:
        with closing(pieces):
            for piece in pieces:
                self._add(piece)
                yield piece

    async def _aread(self, pieces: AsyncGenerator[bytes]) -> AsyncGenerator[bytes]:
        async with aclosing(owned(pieces)):
            async for piece in pieces:
                self._add(piece)
                yield piece

    def _add(self, piece: bytes) -> None:
        call = self.call
        if call.ended:
            return
        if self._source is not None:
            self._source.feed(piece)
        elif call.body is None:
            call.body = bytearray(piece)
        else:
            call.body += piece

    def _release(self) -> None:
        self._on_drop.detach()
        for name, method in self._own.items():
            if getattr(method, "__func__", None) is getattr(type(self._response), name):
                vars(self._response).pop(name, None)
            else:  # somebody else's stand-in was there first
                vars(self._response)[name] = method
