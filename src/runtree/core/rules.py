"""The user's `redact` functions, in a form that another process can recognise."""

import os
import weakref
from types import FunctionType

from runtree.core.context import untraced_context
from runtree.model import ids
from runtree.model.redaction import Rule
from runtree.model.secrets import REDACTED

_alive: weakref.WeakSet[UserRule] = weakref.WeakSet()


class UserRule:
    """Runs outside the trace that it masks. Rules with one `key` do the same."""

    def __init__(self, function: Rule, key: str | None = None) -> None:
        self.function = function
        self.key = key or _source_of(function) or ids.new_id(ids.now_us())
        _alive.add(self)

    def __call__(self, text: str) -> str:
        return untraced_context().run(self.function, text)


def find(key: str) -> UserRule | None:
    """A forked child has its parent's rules, and a spawned one those that its imports set again."""
    return next((rule for rule in _alive if rule.key == key), None)


def _source_of(function: object) -> str | None:
    """Names a function that is nothing but its code, as most lambdas are."""
    if type(function) is not FunctionType:
        return None
    if function.__closure__ or function.__defaults__ or function.__kwdefaults__:
        return None
    code = function.__code__
    place = os.path.normpath(code.co_filename), code.co_firstlineno
    return repr((place, code.co_code, code.co_names, code.co_consts))


UNREACHED = UserRule(lambda text: REDACTED)
"""Stands for a rule that did not reach this process. It hides all text, and keeps exporters out."""
