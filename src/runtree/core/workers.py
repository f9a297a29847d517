"""Finishes deferred hooks early in a process that will be terminated, and so never gets to its exit."""

import sys
import weakref

from runtree.core import mailbox
from runtree.core.failures import report_unfinished
from runtree.core.waiting import Backlog

_reported: weakref.WeakKeyDictionary[mailbox.Mailbox, int] = weakref.WeakKeyDictionary()


def will_be_terminated() -> bool:
    """`multiprocessing` ends its daemon processes that way, and a `Pool`'s workers are among them."""
    current_process = getattr(sys.modules.get("multiprocessing.process"), "current_process", None)
    return current_process is not None and current_process().daemon


def drain(handler: object, seconds: float) -> None:
    """A stuck handler is waited for once, and reported again each time that its backlog has doubled."""
    box = mailbox.by_handler.get(id(handler))
    if box is None or box.runs_here():
        return
    if not Backlog([box], seconds, patience=seconds).wait() and box.unfinished >= 2 * _reported.get(box, 0):
        _reported[box] = box.unfinished
        report_unfinished(handler, box.unfinished)
