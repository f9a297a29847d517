"""`runtree search`: lists the traces or runs that have some words, and where they have them."""

import argparse
from typing import Any

from runtree.cli import ls, options


def add_command(commands: Any) -> None:
    details = "Case is ignored, and a word is also found inside a longer one or in Chinese text."
    parser = options.add_parser(commands, "search", "TEXT ... [options]", _execute, details=details)
    parser.add_argument("words", metavar="TEXT", nargs="+", type=options.filled, help="each must be found")
    parser.add_argument(
        "--runs", dest="kind", action="store_const", const="runs", default="traces", help="list runs"
    )
    options.add_paging(parser)
    options.add_filters(parser)


def _execute(arguments: argparse.Namespace) -> None:
    arguments.q = " ".join(filter(None, [*arguments.words, arguments.q]))
    ls.execute(arguments)
