"""What the routes of one app share. Nothing here needs a lifespan, which a mounted app does not get."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from runtree.server import limits
from runtree.server.access import Tokens
from runtree.server.feed import Feed
from runtree.server.metrics import Level, Metrics
from runtree.server.readiness import Readiness
from runtree.server.writer import Writer
from runtree.store.engine import Engine


class Backend:
    def __init__(self, store: Engine, token: str | None) -> None:
        self.store = store
        self.writer = Writer(store, threads=4 if store.is_cluster else 1)
        self.tokens = Tokens(token, lambda: self.read(store.tokens))
        self.feed = Feed(store, self.read)
        # Apart, so that a flood of batches cannot starve the viewer, or a host app's own threads.
        self._readers = ThreadPoolExecutor(8, "runtree-read")
        self._decoders = ThreadPoolExecutor(2, "runtree-decode")
        self._held_bytes = 0
        self._holding = threading.Lock()
        self.readiness = Readiness(store)
        self.metrics = Metrics(
            {
                "runtree_waiting_entries": Level("Entries queued for a commit", self.writer.waiting_entries),
                "runtree_held_bytes": Level("Request bodies in memory", lambda: self._held_bytes),
                "runtree_live_viewers": Level("Open live feeds", self.feed.watcher_count),
            }
        )

    async def read[T](self, work: Callable[[], T]) -> T:
        return await _in_turn(self._readers, limits.check_wait, work)

    async def decode[T](self, work: Callable[[], T]) -> T:
        return await _in_turn(self._decoders, self.writer.wait_for_room, work)

    def hold(self, size: int) -> None:
        """Counts bytes of request bodies against the memory that they may take together."""
        with self._holding:
            limits.check_held(self._held_bytes + size)
            self._held_bytes += size

    def release(self, size: int) -> None:
        with self._holding:
            self._held_bytes -= size

    def close(self) -> None:
        """Waits for the work that has begun."""
        self._decoders.shutdown()
        self.writer.close()
        self._readers.shutdown()
        self.readiness.close()


async def _in_turn[T](pool: ThreadPoolExecutor, admit: Callable[[float], None], work: Callable[[], T]) -> T:
    """Work that has queued too long is refused, before its client gives up and sends it again."""
    queued = time.monotonic()

    def begin() -> T:
        admit(queued)
        return work()

    return await asyncio.get_running_loop().run_in_executor(pool, begin)
