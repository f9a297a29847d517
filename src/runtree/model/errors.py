"""What an exception means for a run: its status, and the error that it records."""

import os
from types import TracebackType
from typing import Literal
lazy import traceback

from runtree.model import limits
from runtree.model.fields import Fields
from runtree.model.reading import attributes_of, bases_of, members_of, name_of, placeholder, qualified_name
lazy from runtree.model.snapshot import snapshot

type Status = Literal["running", "ok", "error", "cancelled", "interrupted"]

# Exceptions that steer a program and are no failure. They are named so that none has to be imported.
_CONTROL_FLOW: dict[str, Status] = {
    "builtins.GeneratorExit": "cancelled",
    "builtins.KeyboardInterrupt": "cancelled",
    "asyncio.exceptions.CancelledError": "cancelled",
    "trio.Cancelled": "cancelled",
    "langgraph.errors.GraphInterrupt": "interrupted",
    "langgraph.errors.GraphDrained": "cancelled",
    "langgraph.errors.GraphBubbleUp": "ok",
}
MARKED_STATUSES: dict[str, Status] = {"cancelled": "cancelled", "interrupted": "interrupted"}
_STREAM_CLOSED = "runtree.stream.errors.StreamClosed"
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_MOST_LINKED = 8


def status_of(error: BaseException) -> Status:
    if isinstance(error, SystemExit):
        return "ok" if error.code in (None, 0) else "error"
    if isinstance(error, BaseExceptionGroup):
        statuses = set(map(status_of, error.exceptions))
        return statuses.pop() if len(statuses) == 1 else "error" if "error" in statuses else "cancelled"
    if qualified_name(type(error.__cause__)) == _STREAM_CLOSED:  # LangGraph wraps it in a sync node
        return "cancelled"
    for base in bases_of(type(error)):
        if status := _CONTROL_FLOW.get(qualified_name(base)):
            return status
    # How a library tells LangChain's and LangSmith's tracers of a deliberate stop.
    for members in (attributes_of(error), *map(members_of, bases_of(type(error)))):
        if type(marked := members.get("ls_run_status")) is str:
            return MARKED_STATUSES.get(marked, "error")
    return "error"


def describe(error: BaseException, *, origin: bool) -> Fields:
    try:
        text = "".join(_traceback_lines(error, set()))
    except RecursionError:
        text = "<no room on the stack to read the traceback>"
    return Fields(type=name_of(type(error)), message=_message(error), traceback=text, origin=origin)


def _message(error: BaseException) -> str:
    """An exception's own `__str__` is its message. The built-in one would `repr` the program's objects."""
    try:
        method: object = type(error).__str__
        if isinstance(error, OSError) and method is OSError.__str__ and _has_os_fields(error):
            return _os_message(error)
        if not _shows_arguments(error, method):
            return str(error)
        arguments = error.args
        if len(arguments) == 1 and issubclass(type(arguments[0]), BaseException):
            return _message(arguments[0])
        return str((KeyError if method is KeyError.__str__ else Exception)(*snapshot(arguments).data))
    except Exception:
        return placeholder(error)


def _shows_arguments(error: BaseException, method: object) -> bool:
    """Whether `method` is a built-in one that would format whatever the exception was given."""
    if method is ImportError.__str__ or method is SyntaxError.__str__:
        return type(getattr(error, "msg", None)) is not str
    return any(
        method is kind.__str__ for kind in (BaseException, KeyError, OSError, AttributeError, NameError)
    )


def _has_os_fields(error: OSError) -> bool:
    return error.filename is not None or (error.errno is not None and error.strerror is not None)


def _os_message(error: OSError) -> str:
    number, text, *files = snapshot([error.errno, error.strerror, error.filename, error.filename2]).data
    windows_number = getattr(error, "winerror", None)
    code = f"WinError {windows_number}" if type(windows_number) is int else f"Errno {number}"
    named = " -> ".join(repr(file) for file in files if file is not None)
    return f"[{code}] {text}: {named}" if named else f"[{code}] {text}"


def _traceback_lines(error: BaseException, seen: set[int]) -> list[str]:
    """Python's layout, less runtree's own frames.

    `traceback.format_exception` parses every line for its carets, and calls `dir()` on the
    program's objects for its hints.
    """
    seen.add(id(error))
    lines = []
    earlier = error.__cause__ if error.__suppress_context__ else error.__context__
    if earlier is not None and id(earlier) not in seen and len(seen) < _MOST_LINKED:
        link = "That caused" if error.__cause__ is not None else "Handling that raised"
        lines += [*_traceback_lines(earlier, seen), f"\n{link}:\n\n"]
    lines += ["Traceback (most recent call last):\n", *_frame_lines(error.__traceback__)]
    lines.append(f"{qualified_name(type(error)).removeprefix('builtins.')}: {_message(error)}\n")
    notes = vars(error).get("__notes__")
    lines += [f"{note}\n" for note in (notes if type(notes) is list else ()) if type(note) is str]
    for member in error.exceptions if isinstance(error, BaseExceptionGroup) else ():
        if len(seen) < _MOST_LINKED:
            lines += ["\nIn that group:\n\n", *_traceback_lines(member, seen)]
    return lines


def _frame_lines(entry: TracebackType | None) -> list[str]:
    places = [
        (frame.f_code.co_filename, line, frame.f_code.co_name, None)
        for frame, line in traceback.walk_tb(entry)
        if not frame.f_code.co_filename.startswith(_PACKAGE)
    ]
    left_out = len(places) - limits.TRACEBACK_FRAMES
    mark = [f"  <cut: {left_out} outer frames>\n"] if left_out > 0 else []
    return mark + traceback.format_list(places[-limits.TRACEBACK_FRAMES :])
