"""A forked child gets its parent's memory but none of its threads, so some state must be reset."""

import os
from collections.abc import Callable


def after_fork[F: Callable[[], object]](reset: F) -> F:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)
    return reset
