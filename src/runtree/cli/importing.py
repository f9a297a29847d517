"""`runtree import`: reads runtree's exports, OTLP's JSON and LangSmith's runs into a store."""

import argparse
import errno
import os
import sys
from collections import Counter
from typing import Any

from runtree.cli import options, output, progress
from runtree.model import wording
from runtree.store.base import Store
from runtree.store.opening import open_store
from runtree.store.transfer import import_file
from runtree.tracers.terminal import Terminal
from runtree.wire.json_files import Fault


def add_command(commands: Any) -> None:
    details = "A bad record is reported with its line, and the rest are kept. Repeating it changes nothing."
    parser = options.add_parser(commands, "import", "FILE ... [options]", _execute, details=details)
    parser.add_argument(
        "files", metavar="FILE", nargs="*", type=options.filled, help="may be compressed; - is standard input"
    )
    parser.add_argument(
        "--project", "-p", type=options.filled, metavar="NAME", help="put the traces in this project"
    )


def _execute(arguments: argparse.Namespace) -> None:
    if not arguments.files and sys.stdin.isatty():
        raise ValueError("name a file; write `runtree import traces.jsonl`")
    for name in arguments.files:  # before a store is made
        if name != "-" and (os.path.isdir(name) or not os.path.exists(name)):
            code = errno.EISDIR if os.path.isdir(name) else errno.ENOENT
            raise OSError(code, os.strerror(code), name)
    counts = Counter(runs=0, feedback=0, refused=0)
    with open_store(arguments.db) as store:
        for name in arguments.files or ["-"]:
            counts.update(_import(store, name, arguments.project))
    if arguments.json:
        output.print_json(dict(counts))
    else:
        output.screen().write([_summary(counts)])
    if counts["refused"]:
        sys.exit(1)


def _import(store: Store, name: str, project: str | None) -> Counter[str]:
    label = "standard input" if name == "-" else name

    def report(fault: Fault) -> None:
        Terminal().write([wording.shorten(f"{label}: line {fault.line}: {fault.cause}", 1000)])

    with (
        open(sys.stdin.fileno() if name == "-" else name, "rb", closefd=name != "-") as file,
        progress.bar(f"Importing {label}", lambda: os.fstat(file.fileno()).st_size or None) as advance,
    ):
        return import_file(
            store, file, report, project=project, after_batch=lambda: advance(file.seekable() and file.tell())
        )


def _summary(counts: Counter[str]) -> str:
    text = f"Imported {wording.counted(counts['runs'], 'run')}"
    if counts["feedback"]:
        text += f" and {wording.counted(counts['feedback'], 'piece')} of feedback"
    return (
        f"{text}; refused {wording.counted(counts['refused'], 'record')}."
        if counts["refused"]
        else f"{text}."
    )
