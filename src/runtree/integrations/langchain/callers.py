"""What LangChain's callbacks leave out, read from the frame that made them."""

import inspect
import sys
from types import FrameType

_DISPATCHERS = ("runtree.", "langchain_core.callbacks.manager")


def is_generator() -> bool:
    """Tell a model's `stream` from its `generate`, whose callbacks are the same."""
    frame = _caller()
    return bool(frame and frame.f_code.co_flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR))


def was_closed_early() -> bool:
    """A sync chain that is closed early reports a normal end, with its own iterator still unfinished."""
    frame = _caller()
    if frame is None or frame.f_code.co_name != "_transform_stream_with_config":
        return False
    iterator = frame.f_locals.get("iterator")
    return inspect.isgenerator(iterator) and iterator.gi_suspended


def _caller() -> FrameType | None:
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_globals.get("__name__", "").startswith(_DISPATCHERS):
        frame = frame.f_back
    return frame
