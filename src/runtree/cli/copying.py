"""`runtree copy`: copies one store into another, and checks what arrived."""

import argparse
import os
import sys
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from runtree.cli import finding, options, output, progress
from runtree.model import wording
from runtree.store.address import address_of
from runtree.store.copying import copy_store
from runtree.store.opening import open_store
from runtree.tracers.terminal import Terminal

_NOTE_SECONDS = 30


def add_command(commands: Any) -> None:
    details = "It can be interrupted: run it again, and it copies what is still missing."
    usage = "SOURCE TARGET [options]"
    parser = options.add_parser(commands, "copy", usage, _execute, details=details, takes_db=False)
    parser.add_argument("source", metavar="SOURCE", type=options.filled, help="a file, server or cluster")
    parser.add_argument(
        "target", metavar="TARGET", type=options.filled, help="one too; made if it is missing"
    )
    options.add_filters(parser)


def _execute(arguments: argparse.Namespace) -> None:
    where, ends = options.filter_of(arguments), (arguments.source, arguments.target)
    if len({os.path.realpath(str(address_of(db))) for db in ends}) == 1:
        raise ValueError(f"both are {address_of(arguments.source)}; name another store as the target")
    with finding.existing_store(arguments.source) as source, open_store(arguments.target) as target:
        total = finding.count(source, where)
        with progress.bar("Copying", lambda: total) as advance:
            shown = advance if sys.stderr.isatty() else _noting(total)
            counts = copy_store(source, target, where, report=_report, progress=shown)
    if arguments.json:
        output.print_json(dict(counts))
    else:
        output.screen().write([wording.printable(_summary(counts, str(address_of(arguments.target))))])
    if counts["faults"]:
        sys.exit(1)


def _report(fault: str) -> None:
    Terminal().write([wording.shorten(fault, 1000)])


def _noting(total: int) -> Callable[[int], None]:
    """A long copy is often a job whose output goes to a log."""
    noted = time.monotonic()

    def note(done: int) -> None:
        nonlocal noted
        if time.monotonic() - noted >= _NOTE_SECONDS:
            noted = time.monotonic()
            output.note(f"Copied {done:,} of {wording.counted(total, 'trace')}.")

    return note


def _summary(counts: Counter[str], target: str) -> str:
    traces, runs, tokens = (wording.counted(counts[f"{noun}s"], noun) for noun in ("trace", "run", "token"))
    feedback = f"{wording.counted(counts['feedback'], 'piece')} of feedback"
    text = f"Checked {traces} with {runs}, {feedback} and {tokens} in {target}."
    for key, noun, remark in [
        ("present", "trace", "{} had been copied before."),
        ("deleted", "trace", "Left out {} that had been deleted there."),
        ("revoked", "token", "Left out {} that had been revoked there."),
        ("faults", "item", "{} did not arrive."),
    ]:
        if counts[key]:
            text += " " + remark.format(wording.counted(counts[key], noun))
    return text
