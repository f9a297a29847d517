"""Follows a reply that the program reads after its request has returned.

The SDK's stream is followed where the program uses one. A program may instead read the HTTP
response itself, and every way of leaving early closes that, so the response is watched as well.
"""

import inspect
import weakref
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import aclosing, closing
from typing import Any

from runtree.core.context import current
from runtree.core.generators import owned
from runtree.core.span import NO_RESULT
from runtree.integrations.sdks.call import ModelCall
from runtree.integrations.sdks.event_source import EventSource
from runtree.model.faults import contain

PARSED_FOR = "_runtree_call"
"""The attribute that holds a response's call, while the SDK's stream is what reads it."""

_WATCHED_METHODS = ("iter_bytes", "aiter_bytes", "iter_raw", "aiter_raw", "close", "aclose")

type _Tap = Callable[[bytes], None] | None


def receive(call: ModelCall, response: Any, *, is_stream: bool) -> None:
    """Take a call's HTTP response, in place of one from an earlier attempt."""
    if not response.is_success:
        return
    if call.release is not None:
        call.release()
    call.release, call.body = None, None
    if response.is_closed and not is_stream:
        call.body = response.content
    else:
        _Watcher(call, response, is_stream)


def follow_events(response: Any, events: Any) -> Any:
    """`events` is the generator behind an SDK's stream."""
    watcher = getattr(getattr(response, "close", None), "__self__", None)
    if type(watcher) is not _Watcher:
        return events
    vars(response)[PARSED_FOR] = watcher.call
    watcher.call.expects_events = True
    return watcher.follow(events)


# No code of the program's runs inside these generators. So unlike `drive`, they need not make the
# run current, which would double what tracing adds to a token.


def _follow(call: ModelCall, items: Generator[Any, Any, Any], tap: _Tap = None) -> Generator[Any]:
    try:
        if tap is None and not call.gates:
            yield from items
        else:
            for item in items:
                if tap is not None:
                    tap(item)
                call.pace()
                yield item
        call.end()
    except BaseException as error:
        call.fail(error)
        items.close()
        raise


async def _afollow(call: ModelCall, items: AsyncGenerator[Any, Any], tap: _Tap = None) -> AsyncGenerator[Any]:
    may_wait = True
    try:
        async for item in owned(items):
            if tap is not None:
                tap(item)
            if call.gates:
                await call.apace()
            yield item
        call.end()
    except BaseException as error:
        may_wait = not isinstance(error, GeneratorExit | KeyboardInterrupt | SystemExit)
        call.fail(error)
        await items.aclose()
        raise
    finally:
        if may_wait and call.awaits_hooks:
            await call.settle()


def _tapped(pieces: Generator[Any, Any, Any], tap: Callable[[bytes], None]) -> Generator[bytes]:
    with closing(pieces):
        for piece in pieces:
            tap(piece)
            yield piece


async def _atapped(pieces: AsyncGenerator[Any, Any], tap: Callable[[bytes], None]) -> AsyncGenerator[bytes]:
    async with aclosing(owned(pieces)):
        async for piece in pieces:
            tap(piece)
            yield piece


class _Watcher:
    """Its methods hide those of one response until the run ends. The call holds neither strongly."""

    _is_decoding = False  # `iter_bytes` is what calls `iter_raw`
    _is_readable = True

    def __init__(self, call: ModelCall, response: Any, is_stream: bool) -> None:
        self.call = call
        self._response = response
        self._items: weakref.ref[Any] | None = None
        self._own = {name: getattr(response, name) for name in _WATCHED_METHODS}
        self._source = EventSource(call.add_event) if is_stream else None
        # Some servers answer a streamed request with one body, and some mislabel their events.
        self._may_be_whole = not is_stream or "event-stream" not in response.headers.get("content-type", "")
        self._on_drop = weakref.finalize(response, call.end, NO_RESULT, "cancelled")
        self._on_drop.atexit = False
        vars(response).update({name: getattr(self, name) for name in _WATCHED_METHODS})
        release = weakref.WeakMethod(self._release)
        call.release = lambda: None if (method := release()) is None else method()

    def follow(self, items: Any, tap: _Tap = None) -> Any:
        if not (inspect.isgenerator(items) or inspect.isasyncgen(items)):
            return items  # somebody's stand-in; the run still ends when the response is closed
        self._items = weakref.ref(items)
        return (
            _follow(self.call, items, tap) if inspect.isgenerator(items) else _afollow(self.call, items, tap)
        )

    def iter_bytes(self, *args: Any, **kwargs: Any) -> Any:
        return self._follow_decoded(self._own["iter_bytes"](*args, **kwargs))

    def aiter_bytes(self, *args: Any, **kwargs: Any) -> Any:
        return self._follow_decoded(self._own["aiter_bytes"](*args, **kwargs))

    def _follow_decoded(self, pieces: Any) -> Any:
        self._is_decoding = True
        if PARSED_FOR not in vars(self._response):
            return self.follow(pieces, self._add)
        if self._may_be_whole and inspect.isgenerator(pieces):
            return _tapped(pieces, self._add_to_body)
        if self._may_be_whole and inspect.isasyncgen(pieces):
            return _atapped(pieces, self._add_to_body)
        return pieces

    def iter_raw(self, *args: Any, **kwargs: Any) -> Any:
        return self._follow_raw(self._own["iter_raw"](*args, **kwargs))

    def aiter_raw(self, *args: Any, **kwargs: Any) -> Any:
        return self._follow_raw(self._own["aiter_raw"](*args, **kwargs))

    def _follow_raw(self, pieces: Any) -> Any:
        """A proxy passes the bytes on as they came, perhaps compressed."""
        return pieces if self._is_decoding else self.follow(pieces, self._add_raw)

    def _add_raw(self, piece: bytes) -> None:
        if self._is_readable:
            try:
                # The response keeps this decoder, and has no use for it once it is read raw.
                for decoded in self._response._get_content_decoder().decode(piece):
                    self._add(decoded)
            except Exception as error:
                self._is_readable = False
                contain(error, "a model's reply could not be decompressed, and is missing from its run")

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
        # Closed in the course of a read or of the request, it is that which tells how the call ended.
        items = self._items and self._items()
        is_reading = getattr(items, "gi_running", False) or getattr(items, "ag_running", False)
        if not is_reading and current.get() is not self.call:
            self.call.end(status="cancelled")

    def _add(self, piece: bytes) -> None:
        if self._may_be_whole:
            self._add_to_body(piece)
        if self._source is not None and not self.call.ended:
            self._source.feed(piece)

    def _add_to_body(self, piece: bytes) -> None:
        call = self.call
        if call.ended or call.has_events:
            return
        if call.body is None:
            call.body = bytearray(piece)
        else:
            call.body += piece

    def _release(self) -> None:
        self._on_drop.detach()
        attributes = vars(self._response)
        attributes.pop(PARSED_FOR, None)
        for name, method in self._own.items():
            if getattr(method, "__func__", None) is getattr(type(self._response), name):
                attributes.pop(name, None)
            else:  # somebody else's stand-in was there first
                attributes[name] = method
