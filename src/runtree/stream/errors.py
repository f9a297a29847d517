"""How a stream stops its work."""

import asyncio


class StreamClosed(asyncio.CancelledError):
    """Raised at a traced step of work whose stream was closed. Like any cancellation, let it pass."""


class StreamOverflowError(RuntimeError):
    """Code that could not wait for the reader made more events than a stream may hold."""
