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
from runtree.store.address import address_of
lazy from runtree.cli.watching import watch
lazy from runtree.store.opening import open_store

# Python imports `sitecustomize` from here, in the program and in each of its Python children.
_STARTUP = Path(__file__).with_name("startup")


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "run",
        help="trace a program without changing it",
        usage="runtree run [--db DB | --no-db] [--quiet] [--ui] (app.py | -m module) [args ...]",
        description="Run a Python program, store its runs, and print their tree to standard error.",
    )
    storing = parser.add_mutually_exclusive_group()
    storing.add_argument("--db", help="the store (default: RUNTREE_DB, or a file in your data folder)")
    storing.add_argument("--no-db", action="store_true", help="store nothing")
    parser.add_argument("--ui", action="store_true", help="open the viewer, and serve it until Ctrl-C")
    parser.add_argument("-q", "--quiet", action="store_true", help="print only the summary")
    parser.add_argument(
        "-m", dest="module", nargs=argparse.REMAINDER, help="run a module, as `python -m` does"
    )
    parser.add_argument("script", nargs=argparse.REMAINDER, help="the program and its own arguments")
    parser.set_defaults(execute=partial(_execute, parser))


def _execute(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> None:
    command = [sys.executable, *_program(parser, arguments)]
    address = address_of(arguments.db)
    if arguments.no_db and arguments.ui:
        parser.error("the viewer shows what is stored; leave out --no-db or --ui")
    if arguments.db and address.kind == "file":  # a wrong one is refused before the program starts
        open_store(address.text).close()
    os.environ["RUNTREE_DB"] = "" if arguments.no_db else address.text
    folder = os.path.join(tempfile.gettempdir(), f"runtree-{secrets.token_hex(8)}")
    Session(folder, quiet=arguments.quiet, main_pid=None, stderr=Destination.of_this_process()).publish()
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(_STARTUP), os.environ.get("PYTHONPATH")]))
    if arguments.ui:
        sys.exit(watch(command, address))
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
