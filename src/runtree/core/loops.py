"""Event loops, for code that must not pay for importing asyncio where the program has not."""

import sys
import threading
from collections.abc import Callable
lazy import asyncio

from runtree.core.context import untraced_context
from runtree.model.forks import after_fork

type Loop = asyncio.AbstractEventLoop

_private: list[Loop] = []
_inherited: list[Loop] = []


def running_loop() -> Loop | None:
    events = sys.modules.get("_asyncio")
    loop: Loop | None = events._get_running_loop() if events else None
    return loop


def private_loop() -> Loop:
    """A loop on a thread of its own, for async hooks where the program has none. Not thread-safe."""
    if not _private:
        loop = asyncio.new_event_loop()
        thread = threading.Thread(
            target=loop.run_forever, name="runtree-loop", daemon=True, context=untraced_context()
        )
        try:
            thread.start()
        except RuntimeError:
            loop.close()
            raise
        _private.append(loop)
    return _private[0]


def is_private(loop: Loop) -> bool:
    return loop in _private


def waker(future: asyncio.Future[None]) -> Callable[[], None]:
    """A function that completes `future` from any thread."""
    loop, thread = future.get_loop(), threading.get_ident()

    def complete() -> None:
        if not future.done():
            future.set_result(None)

    def wake() -> None:
        try:
            if threading.get_ident() == thread:
                complete()
            else:
                loop.call_soon_threadsafe(complete)
        except RuntimeError:
            return  # the loop is closed, so nothing waits

    return wake


@after_fork
def _set_parents_loop_aside() -> None:
    """Closing it would unregister the parent's sockets, and dropping it would warn that it is open."""
    _inherited.extend(_private)
    _private.clear()
