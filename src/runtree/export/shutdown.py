"""Waits for deliveries: on `flush`, at exit, on SIGTERM, and before a serverless function is frozen."""

import functools
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from types import FrameType

from runtree.core import flushing, span
from runtree.export import missed_signals
from runtree.export.delivery import Delivery, Goal, all_deliveries
from runtree.export.threads import start_thread
from runtree.model.forks import after_fork

EXIT_SECONDS = 8.0  # a container is usually killed ten seconds after SIGTERM
EXIT_STALL_SECONDS = 2.0
SERVERLESS_SECONDS = 3.0
SIGTERM_SECONDS = EXIT_SECONDS + EXIT_STALL_SECONDS + flushing.EXIT_SECONDS

# Of AWS Lambda, Google Cloud Run functions, Azure Functions and Vercel.
_SERVERLESS_VARIABLES = (
    "AWS_LAMBDA_FUNCTION_NAME",
    "FUNCTION_TARGET",
    "FUNCTIONS_WORKER_RUNTIME",
    "VERCEL_REGION",
)
_POLL_SECONDS = 0.002
_MOST_DEFERRALS = 200

_is_serverless = any(map(os.environ.get, _SERVERLESS_VARIABLES))
_raise_signal = signal.raise_signal
_exit_began: float | None = None
_deferrals = 0
_forking = threading.local()

roots_must_wait = _is_serverless
"""Nothing may run after a root has ended: the process will be frozen, or has had its last flush."""


def flush(seconds: float) -> bool:
    return _flush(all_deliveries(), seconds)


def after_root(delivery: Delivery) -> None:
    if _exit_began is None:
        _flush([delivery], SERVERLESS_SECONDS)
    else:
        finish()


def finish() -> None:
    """Wait while receivers keep answering, and spool the rest."""
    global _exit_began, roots_must_wait
    began = _exit_began = _exit_began or time.monotonic()
    roots_must_wait = True
    goals = [Goal(delivery, covers_others=False) for delivery in all_deliveries()]

    def deadline(goal: Goal) -> float:
        encoding_since = time.monotonic() if goal.is_encoded else goal.delivery.batcher.busy_at
        stalled_since = goal.delivery.outbox.stalled_since or encoding_since
        return min(max(stalled_since, began) + EXIT_STALL_SECONDS, began + EXIT_SECONDS)

    with suppress(KeyboardInterrupt):
        _wait(goals, deadline)
    for goal in goals:
        _wait_for_encoding(goal)
        goal.delivery.batcher.abandon()
        goal.delivery.outbox.save(is_last_chance=True)
        goal.delivery.counters.report()


def watch_sigterm() -> None:
    """Only the main thread can, and a program's own handler is left alone."""
    if threading.current_thread() is threading.main_thread():
        with suppress(ValueError):  # a subinterpreter
            if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
                signal.signal(signal.SIGTERM, _on_sigterm)
                missed_signals.guard(_on_sigterm)


@functools.wraps(_raise_signal)
def _raise_watched_signal(number: int, /) -> None:
    """uvicorn shuts down, puts back the handler that it found, and raises SIGTERM again.

    A worker imports the application in between, so that is the default one, and no exit function runs.
    """
    if number == signal.SIGTERM:
        watch_sigterm()
    _raise_signal(number)


def _flush(deliveries: list[Delivery], seconds: float) -> bool:
    ends_at = time.monotonic() + seconds
    missed = _wait(list(map(Goal, deliveries)), lambda goal: ends_at)
    for goal in missed:
        goal.delivery.outbox.save(is_last_chance=False)
    lossy = [delivery for delivery in deliveries if delivery.counters.report()]
    return not (missed or lossy)


def _wait(goals: list[Goal], deadline: Callable[[Goal], float]) -> list[Goal]:
    """Returns those that were missed. A pause that lasts beyond the deadline is not sat out."""
    while goals := [goal for goal in goals if not goal.is_reached()]:
        now = time.monotonic()
        if all(
            max(now, goal.is_encoded and goal.delivery.outbox.resume_at) >= deadline(goal) for goal in goals
        ):
            break
        time.sleep(_POLL_SECONDS)
    return goals


def _wait_for_encoding(goal: Goal) -> None:
    ends_at = time.monotonic() + EXIT_STALL_SECONDS
    while not goal.is_encoded and time.monotonic() < ends_at:
        time.sleep(_POLL_SECONDS)


def _on_sigterm(number: int, frame: FrameType | None) -> None:
    global _deferrals
    if signal.getsignal(number) is not _on_sigterm:
        return  # the program's later handler passes it on to whatever it replaced
    if _is_recording(frame) and _deferrals < _MOST_DEFERRALS:
        _deferrals += 1
        if _deferrals == 1:
            _repeat_sigterm(_on_sigterm, after_seconds=0)
        return
    ends_at = time.monotonic() + SIGTERM_SECONDS

    def die_if_late(number: int, frame: FrameType | None) -> None:
        """A second signal must not cut the flush short, but a hook may need a lock held below us."""
        if time.monotonic() >= ends_at:
            _die_of_sigterm()

    signal.signal(number, die_if_late)
    try:
        _repeat_sigterm(die_if_late, after_seconds=SIGTERM_SECONDS)
        flushing.finish()
    finally:
        _die_of_sigterm()


def _die_of_sigterm() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if sys.platform != "win32":  # this thread may block it, where another one took it
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
    _raise_signal(signal.SIGTERM)


def _repeat_sigterm(handler: object, *, after_seconds: float) -> None:
    """Until it is handled: one that comes just before a blocking call is not seen until that call ends."""
    main_thread = threading.get_ident()

    def repeat() -> None:
        time.sleep(after_seconds)
        while signal.getsignal(signal.SIGTERM) is handler:
            signal.pthread_kill(main_thread, signal.SIGTERM)
            time.sleep(_POLL_SECONDS)

    start_thread(repeat, "runtree-export-sigterm")


def _is_recording(frame: FrameType | None) -> bool:
    """Whether the signal came half way through a run's start or end, or under a lock that delivery needs."""
    modules = {each.f_globals.get("__name__", "") for each, _ in traceback.walk_stack(frame)} - {__name__}
    return any(name in (span.__name__, "logging") or name.startswith(f"{__package__}.") for name in modules)


@after_fork
def _begin_anew() -> None:
    global _exit_began, _deferrals, roots_must_wait
    _exit_began, _deferrals, roots_must_wait = None, 0, _is_serverless


def _hold_sigterm() -> None:
    """Python forgets a signal that reaches a child as it is forked, and its parent would wait for it."""
    _forking.holds_sigterm = signal.getsignal(signal.SIGTERM) is _on_sigterm and (
        signal.SIGTERM not in signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    )


def _release_sigterm() -> None:
    if getattr(_forking, "holds_sigterm", False):
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_hold_sigterm, after_in_parent=_release_sigterm, after_in_child=_release_sigterm
    )

flushing.exports = flushing.Exports(flush, finish)
signal.raise_signal = _raise_watched_signal
