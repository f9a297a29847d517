"""`runtree prune`: erases the oldest traces."""

import argparse
from functools import partial
from typing import Any

from runtree.cli import erasing, finding, options, progress
from runtree.store import quantities
from runtree.store.filters import Filter

_TINY_BYTES = 1_000_000  # less is most likely a size without its unit


def add_command(commands: Any) -> None:
    usage = "[--older-than AGE] [--max-size SIZE] [--keep-failed] [options]"
    parser = options.add_parser(commands, "prune", usage, _execute)
    parser.add_argument(
        "--older-than",
        type=options.checked(partial(quantities.moment, "age")),
        metavar="AGE",
        help="erase traces that began before this, such as 30d or 2027-01-31",
    )
    parser.add_argument(
        "--max-size",
        type=options.checked(partial(quantities.size, "size")),
        metavar="SIZE",
        help="erase the oldest until the rest fit, such as 2GB",
    )
    parser.add_argument("--keep-failed", action="store_true", help="spare traces that have an error")
    erasing.add_options(parser)


def _execute(arguments: argparse.Namespace) -> None:
    before, most_bytes = arguments.older_than, arguments.max_size
    if before is None and most_bytes is None:
        raise ValueError("say what to erase, as with --older-than 30d or --max-size 2GB")
    if arguments.dry_run and most_bytes is not None:
        raise ValueError("--dry-run cannot count for --max-size: only erasing shows what a trace took")
    with finding.existing_store(arguments.db) as store:
        old = Filter(until=before, has_error=False if arguments.keep_failed else None)
        count = finding.count(store, old) if before else 0
        if not arguments.dry_run:
            erasing.confirm_count(arguments, store, count)
            if most_bytes is not None:
                what = f"all but the newest {most_bytes:,} bytes"
                erasing.confirm(arguments, what, is_drastic=most_bytes < _TINY_BYTES)
            with progress.bar("Erasing", lambda: count if most_bytes is None else None) as advance:
                count = store.prune(
                    before=before, most_bytes=most_bytes, keep_failed=arguments.keep_failed, progress=advance
                )
    erasing.report(arguments, count)
