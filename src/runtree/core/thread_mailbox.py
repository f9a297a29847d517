"""Runs a background handler's hooks on a thread of its own."""

import inspect
import threading
from collections.abc import Awaitable
lazy import asyncio

from runtree.core import loops, mailbox
from runtree.core.context import untraced_context
from runtree.core.failures import report_failure

_LINGER_SECONDS = 0.2


class ThreadMailbox(mailbox.Mailbox):
    """Its thread ends when there has been nothing to do for a moment."""

    def __init__(self, handler: object) -> None:
        super().__init__(handler)
        self._posted = threading.Condition(mailbox.lock)
        self._thread: threading.Thread | None = None

    def runs_here(self) -> bool:
        return threading.current_thread() is self._thread

    def nudge(self) -> int:
        if self._thread is not None:
            self._posted.notify()
            return 0
        self._thread = threading.Thread(
            target=self._drain, name="runtree-handler", daemon=True, context=untraced_context()
        )
        try:
            self._thread.start()
        except RuntimeError:  # out of threads, or the interpreter is shutting down
            dropped = self.abandon()
            self.retire_if_empty()
            return dropped
        return 0

    def _drain(self) -> None:
        while True:
            with mailbox.lock:
                self.finish()
                self._posted.wait_for(self.calls.__len__, _LINGER_SECONDS)
                if self.retire_if_empty():
                    return
                call = self.take()
            self._run(call)

    def _run(self, call: mailbox.Call) -> None:
        try:
            result = untraced_context().run(call.function)
            if inspect.isawaitable(result):  # a plain function that wraps an async one
                with mailbox.lock:
                    loop = loops.private_loop()
                asyncio.run_coroutine_threadsafe(self._await(result), loop).result()
        except BaseException as error:
            report_failure(self.handler, error)

    async def _await(self, result: Awaitable[object]) -> None:
        try:
            await result
        except BaseException as error:  # SystemExit would stop the private loop
            report_failure(self.handler, error)
