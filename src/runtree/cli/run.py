"""`runtree run`: starts the real interpreter on the program, with tracing switched on from outside."""

import argparse
import os
import secrets
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from runtree.cli.session import Session
from runtree.cli.stderr import Destination

# Python imports `sitecustomize` from here, in the program and in each of its Python children.
_STARTUP = Path(__file__).with_name("startup")


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "run",
        help="trace a program without changing it",
        usage="runtree run [--quiet] (app.py | -m module) [args ...]",
        description="Run a Python program, and print its tree of runs to standard error as it grows.",
    )
    parser.add_argument("-q", "--quiet", action="store_true", help="print only the summary")
    parser.add_argument(
        "-m", dest="module", nargs=argparse.REMAINDER, help="run a module, as `python -m` does"
    )
    parser.add_argument("script", nargs=argparse.REMAINDER, help="the program and its own arguments")
    parser.set_defaults(execute=partial(_execute, parser))


def _execute(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> None:
    command = [sys.executable, *_program(parser, arguments)]
    folder = os.path.join(tempfile.gettempdir(), f"runtree-{secrets.token_hex(8)}")
    Session(folder, quiet=arguments.quiet, main_pid=None, stderr=Destination.of_this_process()).publish()
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(_STARTUP), os.environ.get("PYTHONPATH")]))
    if os.name == "nt":  # Windows cannot replace a process
        sys.exit(subprocess.call(command))
    os.execv(sys.executable, command)


def _program(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> list[str]:
    if arguments.module is not None:
        if not arguments.module:
            parser.error("-m needs a module; write `runtree run -m package.module`")
        return ["-m", *arguments.module, *arguments.script]
    words: list[str] = arguments.script[1:] if arguments.script[:1] == ["--"] else arguments.script
    if not words:
        parser.error("name the program; write `runtree run app.py` or `runtree run -m module`")
    if words[0] != "-" and not os.path.exists(words[0]):
        if words[0].startswith("python"):
            parser.error(f"leave out {words[0]!r}; write `runtree run app.py`")
        parser.error(f"there is no file {words[0]!r}; check the path, or use -m for a module")
    return words
