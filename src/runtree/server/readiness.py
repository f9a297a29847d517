"""Whether a load balancer should send this server work."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from runtree.store.base import Store
from runtree.store.errors import StoreBusyError, StoreError

STOPPING = "the server is stopping"
_PATIENCE_SECONDS = 3.0

_log = logging.getLogger("runtree.server")


class Readiness:
    """A busy server stays ready: to take it out would only overload the others."""

    def __init__(self, store: Store) -> None:
        self.is_stopping: Callable[[], bool] = lambda: False
        self._store = store
        self._prober = ThreadPoolExecutor(1, "runtree-probe")
        self._probe: Future[bool] | None = None

    async def obstacle(self) -> str | None:
        """Anyone may ask, so callers share one look at the store, and the cause goes only to the log."""
        if self.is_stopping():
            return STOPPING
        if self._probe is None or self._probe.done():
            self._probe = self._prober.submit(self._store_answers)
        done, _ = await asyncio.wait([asyncio.wrap_future(self._probe)], timeout=_PATIENCE_SECONDS)
        return None if done and done.pop().result() else "the store does not answer"

    def close(self) -> None:
        self._prober.shutdown()

    def _store_answers(self) -> bool:
        try:
            self._store.tokens()
        except StoreBusyError:
            pass
        except StoreError as error:
            _log.error("%s", error)
            return False
        return True
