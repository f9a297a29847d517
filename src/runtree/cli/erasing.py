"""What `rm` and `prune` share: asking first, and saying what was done."""

import argparse
import sys

from runtree.cli import finding, output
from runtree.model import variables, wording
from runtree.store.address import address_of
from runtree.store.base import Store
from runtree.store.filters import EVERYTHING


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--yes", "-y", action="store_true", help="do not ask, even to erase every trace")
    parser.add_argument("--dry-run", action="store_true", help="only count what would be erased")


def confirm_count(arguments: argparse.Namespace, store: Store, count: int) -> None:
    if count and not arguments.yes:
        total = finding.count(store, EVERYTHING)
        if count < total:
            confirm(arguments, f"{count:,} of {wording.counted(total, 'trace')}", is_drastic=False)
        else:
            confirm(arguments, f"every trace ({total:,})", is_drastic=True)


def confirm(arguments: argparse.Namespace, what: str, *, is_drastic: bool) -> None:
    """A person is always asked. A script needs `--yes` only for what may leave nothing."""
    if arguments.yes:
        return
    what = wording.printable(f"{what} in {address_of(arguments.db)}")
    if sys.stdin.isatty() and sys.stderr.isatty():
        print(f"Erase {what}? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", *variables.YES):
            raise ValueError("nothing was erased")
    elif is_drastic:
        raise ValueError(f"this would erase {what}; add --yes if you mean that")


def report(arguments: argparse.Namespace, count: int) -> None:
    if arguments.json:
        output.print_json({"matched" if arguments.dry_run else "deleted": count})
    else:
        verb = "Would erase" if arguments.dry_run else "Erased"
        output.screen().write([f"{verb} {wording.counted(count, 'trace')}."])
