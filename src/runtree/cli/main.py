"""Reads the command line, and loads only the command that it names."""

import argparse
import atexit
import gc
import os
import re
import sys
from functools import partial
from importlib import import_module
from typing import Any, NoReturn
lazy from importlib.metadata import version

from runtree.model.invocation import is_command
from runtree.model.wording import printable
from runtree.store.errors import StoreError
from runtree.tracers.terminal import Terminal

# Each module has `add_command(commands)`, which adds a parser whose default `execute` takes the arguments.
COMMANDS = {
    "run": ("run", "trace a program without changing it"),
    "serve": ("serve", "serve the viewer, the API and ingest on one port"),
    "token": ("tokens", "add, list or revoke a server's further tokens"),
    "ls": ("ls", "list traces, newest first"),
    "show": ("show", "print one trace as a tree, JSON or Markdown"),
    "search": ("search", "find the traces that contain some words"),
    "stats": ("stats", "count traces, errors, time, tokens and cost"),
    "tail": ("tail", "print traces as they end"),
    "diff": ("diff", "compare two traces, step by step"),
    "export": ("exporting", "write traces to a file"),
    "import": ("importing", "read traces from runtree, OTLP or LangSmith files"),
    "copy": ("copying", "copy one store into another, as from a file to OpenSearch"),
    "rm": ("rm", "erase traces by id, user, project or any filter"),
    "prune": ("prune", "erase old traces, by age or to fit a size"),
}
_INTERRUPTED, _CLOSED_PIPE = 130, 141  # as a shell reports SIGINT and SIGPIPE


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # To find the width itself, argparse would import shutil and every compression library.
        formatter = partial(argparse.HelpFormatter, width=min(Terminal(sys.stdout).columns, 100) - 2)
        options.setdefault("formatter_class", formatter)
        super().__init__(**options)

    def error(self, message: str) -> NoReturn:
        # argparse quotes words, and an address may hold a password.
        message = re.sub(r"://\S*@", "://", message)
        self.exit(2, f"{self.prog}: error: {printable(message)}\n")


def main() -> None:
    if sys.argv[1:2] != ["run"]:  # whose program gets its streams as they are
        _replace_closed_streams()
    if is_command() and sys.argv[1:2] != ["serve"]:
        # Searching newly loaded modules for garbage, at the start and at exit, is a sixth of a quick command.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    try:
        arguments = _parse(sys.argv[1:])
        arguments.execute(arguments)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or the flush at exit would fail too
        sys.exit(_CLOSED_PIPE)
    except (StoreError, ValueError, OSError) as error:
        print(f"runtree: error: {printable(_cause(error))}", file=sys.stderr)
        sys.exit(1)


def _replace_closed_streams() -> None:
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115


def _parse(words: list[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="runtree",
        description="Trace LLM applications.",
        epilog="`runtree COMMAND --help` lists a command's options.",
        suggest_on_error=True,
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", prog="runtree")
    if words and words[0] in COMMANDS:
        import_module(f"runtree.cli.{COMMANDS[words[0]][0]}").add_command(commands)
        return parser.parse_args(words)
    for name, (_, summary) in COMMANDS.items():
        commands.add_parser(name, help=summary)
    if words and words[0].partition("=")[0] in ("--db", "--json"):
        parser.error("options follow the command; write `runtree ls --db traces.db`")
    if parser.parse_args(words).version:
        print(f"runtree {version('runtree')}")
        sys.exit()
    parser.print_help(sys.stderr)
    sys.exit(2)


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)
