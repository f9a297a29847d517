"""Carries the current run and the exporters into `multiprocessing` children, under every start method."""

import functools
from collections.abc import Callable
from typing import Any

from runtree.core import context, handover, pools
from runtree.core.context import Block, Frame, current
from runtree.core.handover import Handover
from runtree.core.imports import when_imported
from runtree.core.propagation import as_parent


def carry_context() -> None:
    when_imported("multiprocessing.process", _patch_process)
    when_imported("multiprocessing.pool", lambda module: pools.patch_pool(module.Pool, _carried))
    when_imported("concurrent.futures.process", _patch_executor)


class _Arrival:
    """Pickled with a process that is not forked, and unpickled on the thread that then runs it."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (Handover.of(self._frame),)


def _arrive(handed: Handover) -> None:
    current.set(handed.receive())


def _patch_process(module: Any) -> None:
    original = module.BaseProcess.start

    @functools.wraps(original)
    def start(self: Any) -> Any:
        frame = context.locate()
        handover.settings()  # so that a forked worker knows which version it was born with
        # A forked child keeps this context, but may not touch the runs in it.
        forked = Block(frame, frame.scope)
        forked.reparent(as_parent(frame))
        forked.reserved_id = None
        # As the last attribute it is unpickled last, after the modules of the target have set their options.
        self._runtree_arrival = _Arrival(frame)
        try:
            return pools.call_under(context.TOP if frame is context.TOP else forked, original, self)
        finally:
            del self._runtree_arrival

    module.BaseProcess.start = start


def _patch_executor(module: Any) -> None:
    original = module.ProcessPoolExecutor.submit

    @functools.wraps(original)
    def submit(self: Any, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
        return original(self, _carried(fn), *args, **kwargs)

    module.ProcessPoolExecutor.submit = submit


def _carried(function: Callable[..., Any]) -> Callable[..., Any]:
    return functools.partial(_run_task, Handover.for_task(context.locate()), function)


def _run_task(handed: Handover, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return pools.call_under(handed.receive(), function, *args, **kwargs)
