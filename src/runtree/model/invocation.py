"""Tells whether this process is the `runtree` command, which imports the package before its own code runs."""

import os
import sys


def is_command() -> bool:
    if sys.argv[:1] == ["-m"]:
        return sys.orig_argv[-len(sys.argv)] in ("runtree", "-mruntree")
    return bool(sys.argv) and os.path.basename(sys.argv[0]) in ("runtree", "runtree.exe")


class TracingModules:
    """As `__lazy_modules__`: only `runtree run` traces, so the other commands start without any of that."""

    are_needed = not is_command() or sys.argv[1:2] == ["run"]

    def __contains__(self, name: str) -> bool:
        return not self.are_needed
