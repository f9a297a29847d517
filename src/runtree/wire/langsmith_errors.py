"""LangSmith's errors are text: Python's `repr` and traceback, or JavaScript's message and stack."""

import ast
import re
from contextlib import suppress

from runtree.model.errors import Status
from runtree.model.fields import Json
from runtree.wire.langsmith_values import read_json

# They steer a program and are no failure.
_STATUSES: dict[str, Status] = {
    **dict.fromkeys(("CancelledError", "Cancelled", "GeneratorExit", "KeyboardInterrupt"), "cancelled"),
    **dict.fromkeys(("AbortError", "GraphDrained"), "cancelled"),
    **dict.fromkeys(("GraphInterrupt", "NodeInterrupt"), "interrupted"),
    **dict.fromkeys(("GraphBubbleUp", "ParentCommand"), "ok"),
}
_TRACEBACK = re.compile(r"(?:  \+ Exception Group )?Traceback \(most recent call last\):")
_REPR = re.compile(r"([A-Za-z_]\w*+)\((.*)\)", re.DOTALL)
_NAMED = re.compile(r"(?:[a-z_]++\.)*+([A-Z]\w*+)(?::\s(.*))?", re.DOTALL)
_ERROR_NAMES = ("Error", "Exception", *_STATUSES)
_STRING = re.compile(r"""(['"])(?:(?!\1)[^\\\n]|\\[\\'"nrtxuU])*+\1""")
_INTERRUPT = re.compile(r"Interrupt\(value=(.{0,4096}?), id='(\w{1,64})'", re.DOTALL)
_MOST_INTERRUPT_TEXT = 16_384


def read_error(text: str) -> tuple[Status, dict[str, Json]]:
    if start := _TRACEBACK.search(text):
        head, traceback = text[: start.start()].strip(), text[start.start() :]
        head = head or traceback.rstrip().rpartition("\n")[2]
    elif "\n    at " in text:
        head, traceback = _stack_head(text), text
    else:
        head, traceback = _stack_head(text).strip(), ""
    kind, message = "Error", head
    if (call := _REPR.fullmatch(head)) and (traceback or call[1].endswith(_ERROR_NAMES)):
        kind, message = call[1], _unquoted(call[2])
    elif (named := _NAMED.fullmatch(head)) and (traceback or named[1].endswith(_ERROR_NAMES)):
        kind, message = named[1], named[2] or ""
    return _STATUSES.get(kind, "error"), {"type": kind, "message": message, "traceback": traceback}


def interrupts_in(message: str) -> list[dict[str, Json]]:
    """What a paused graph asked. JavaScript gives JSON. From Python, a value that is no string stays text."""
    with suppress(ValueError):
        listed = read_json(message.encode())
        if type(listed) is list and listed and all(type(each) is dict for each in listed):
            return listed
    found = _INTERRUPT.findall(message[:_MOST_INTERRUPT_TEXT])
    return [{"id": own_id, "value": _unquoted(value)} for value, own_id in found] or [{"value": message}]


def _stack_head(text: str) -> str:
    """LangChain.js writes the message, a blank line, and then the stack, which repeats it after a name."""
    head = text.partition("\n    at ")[0]
    for named in re.finditer(r"\n\n(\w++: )", head):
        if named.start() == len(head) - named.end() and head.endswith(head[: named.start()]):
            return head[named.start(1) :]
    return head


def _unquoted(source: str) -> str:
    if _STRING.fullmatch(source):
        with suppress(SyntaxError, ValueError):
            return str(ast.literal_eval(source))
    return source
