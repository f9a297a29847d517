"""Runs an async handler's hooks on the loop that each came from, or else on the private loop."""

import asyncio
import inspect
import time

from runtree.core import loops, mailbox, patience
from runtree.core.context import untraced_context
from runtree.core.failures import count_dropped, report_failure
from runtree.core.loops import Loop
from runtree.model.faults import belongs_to_program

_SLICE_SECONDS = 0.005  # hooks that never await must still leave the program its turn on the loop


class LoopMailbox(mailbox.Mailbox):
    _loop: Loop | None = None
    _stopping: Loop | None = None
    _task: asyncio.Task[None] | None = None  # a loop holds its tasks only weakly
    _turn = 0  # a task from an earlier turn has been replaced

    def runs_here(self) -> bool:
        return self._loop is not None and self._loop is loops.running_loop()

    def nudge(self) -> int:
        loop = self._loop
        if loop is None:
            return self._hand_over()
        # A loop that only pauses, between two `run_until_complete` calls, may still finish its hook.
        may_resume = self.busy and not loop.is_closed() and self.seconds_stalled < mailbox.STALL_SECONDS
        return 0 if self._can_use(loop) or may_resume else self._hand_over()

    def _can_use(self, loop: Loop) -> bool:
        return loops.is_private(loop) or (loop.is_running() and loop is not self._stopping)

    def _next_loop(self) -> Loop:
        loop = self.calls[0].loop
        return loop if loop is not None and self._can_use(loop) else loops.private_loop()

    def _hand_over(self) -> int:
        """Replace the task, and give up the call that it is in, if any."""
        self._turn += 1
        self._loop = None
        dropped = self.finish()
        if not self.retire_if_empty():
            try:
                self._loop = loop = self._next_loop()
                is_here = loop is loops.running_loop()
                is_late = is_here and patience.may_be_closing(loop)
                schedule = loop.call_soon if is_here else loop.call_soon_threadsafe
                schedule(self._spawn, self._turn, is_late, context=untraced_context())
            except RuntimeError:  # the loop has just closed, or no thread can start: the next nudge retries
                self._loop = None
        return dropped

    def _spawn(self, turn: int, is_late: bool) -> None:
        # Eager, or a loop that stopped now would warn of a coroutine that was never awaited.
        task = self._task = patience.PatientTask(
            self._drain(turn),
            loop=asyncio.get_running_loop(),
            name="runtree-handler",
            context=untraced_context(),
            eager_start=True,
        )
        task._log_destroy_pending = False  # type: ignore[attr-defined]  # the loss is counted instead
        if is_late and not task.done():
            patience.hold_loop_for(task)

    async def _drain(self, turn: int) -> None:
        loop = asyncio.get_running_loop()
        pause_at = time.monotonic() + _SLICE_SECONDS
        try:
            while call := self._next_call(loop, turn):
                await self._run(call, loop)
                with mailbox.lock:
                    if turn == self._turn:
                        self.finish()
                if self.calls and self.progress_at > pause_at:
                    await asyncio.sleep(0)
                    pause_at = time.monotonic() + _SLICE_SECONDS
        except GeneratorExit:
            raise  # the task is being destroyed, and the next nudge finds its loop closed
        except BaseException:
            self._leave(loop, turn)
            raise

    async def _run(self, call: mailbox.Call, loop: Loop) -> None:
        try:
            result = call.function()
            if inspect.isawaitable(result):
                await result
        except BaseException as error:
            if _ends_task(error, loop):
                raise
            report_failure(self.handler, error)

    def _next_call(self, loop: Loop, turn: int) -> mailbox.Call | None:
        with mailbox.lock:
            if turn != self._turn:
                return None
            if self.calls and self._next_loop() is loop:
                return self.take()
            self._hand_over()
            return None

    def _leave(self, loop: Loop, turn: int) -> None:
        with mailbox.lock:
            self._stopping = loop
            dropped = self._hand_over() if turn == self._turn else 0
        if dropped:
            count_dropped(self.handler, dropped)


def _ends_task(error: BaseException, loop: Loop) -> bool:
    """Whether it is the task's own end or the program's Ctrl-C, and no failure of the hook."""
    if isinstance(error, GeneratorExit):
        return loops.running_loop() is not loop
    if isinstance(error, asyncio.CancelledError):
        task = asyncio.current_task()
        return task is not None and task.cancelling() > 0
    return not loops.is_private(loop) and belongs_to_program(error)
