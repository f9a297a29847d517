"""One client's time on a feed, as the chunks of a response's body."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Generator
from dataclasses import dataclass

from runtree.core.loops import waker
from runtree.sse.feed import Feed
from runtree.sse.frames import HEARTBEAT
from runtree.sse.pump import Pump
from runtree.sse.resuming import Streams


@dataclass(eq=False, slots=True)
class Connection:
    """Nothing starts before the first chunk is asked for, so a response that is never sent holds nothing.

    That chunk comes at once, since servers hold the headers back for it. Closing either
    generator closes the connection.
    """

    streams: Streams
    feed: Feed
    first_number: int
    heartbeat_seconds: float
    pump: Pump | None = None  # only the first connection has one to start

    def chunks(self) -> Generator[bytes]:
        if not self.streams._attach(self.feed, self, self.first_number):
            return
        try:
            if self.pump is not None:
                self.pump.start_thread()
            yield self.feed.take(self) or HEARTBEAT
            while (chunk := self.feed.take(self, (ready := threading.Event()).set)) is not None:
                if chunk or not ready.wait(self.heartbeat_seconds):
                    yield chunk or HEARTBEAT
        finally:
            self.close()

    async def achunks(self) -> AsyncGenerator[bytes]:
        if not self.streams._attach(self.feed, self, self.first_number):
            return
        try:
            if self.pump is not None:
                self.pump.start_task()
            yield self.feed.take(self) or HEARTBEAT
            while (chunk := self.feed.take(self)) is not None:
                if chunk := chunk or await self._wait():
                    yield chunk
        finally:
            self.close()

    def close(self) -> None:
        """The client has left, or has been sent all. Safe from any thread, and more than once."""
        self.streams._detach(self.feed, self)

    async def _wait(self) -> bytes | None:
        """The next frames, or a heartbeat if none come in time."""
        loop = asyncio.get_running_loop()
        wake = waker(ready := loop.create_future())
        if (chunk := self.feed.take(self, wake)) != b"":
            return chunk
        timer = loop.call_later(self.heartbeat_seconds, wake)
        try:
            await ready
        finally:
            timer.cancel()
        chunk = self.feed.take(self)
        return HEARTBEAT if chunk == b"" else chunk
