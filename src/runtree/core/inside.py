"""What the program can call from inside a run."""

from runtree.core import context
from runtree.core.span import Span
from runtree.model.options import check_text
from runtree.model.run import Run


def current_run() -> Run | None:
    span = _current_span()
    return span.run if span else None


def emit(chunk: object) -> None:
    """Stream a chunk from the current run. If that returns None, its joined chunks are its output."""
    if span := _current_span():
        span.emit(chunk)
        span.pace()


def event(name: str, data: object = None) -> None:
    """Send a custom event from the current run, and add it to that run's `events`."""
    name = check_text("name", name)
    if span := _current_span():
        span.event(name, data)
        span.pace()


def _current_span() -> Span | None:
    frame = context.locate()
    span = frame.span
    return span if span and frame.scope.enabled and span.epoch is context.process.epoch else None
