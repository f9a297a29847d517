"""The options that the store's commands share."""

import argparse
import sys
from collections.abc import Callable
from typing import Any

from runtree.cli.main import COMMANDS
from runtree.store.filters import REPEATABLE, STATUSES, Filter

# By field of `Filter`: its flags, what it takes (None for a switch), and its help.
_FILTERS: dict[str, tuple[str, str | None, str]] = {
    "q": ("--search -q", "TEXT", "has each of these words"),
    "project": ("--project -p", "NAME", "in this project"),
    "since": ("--since", "TIME", "began at or after 2h, yesterday or 2027-01-31T14:00"),
    "until": ("--until", "TIME", "began before that"),
    "status": ("--status", "STATUS", f"any of {', '.join(STATUSES)}"),
    "has_error": ("--has-error", None, "has a run that failed, even if the trace recovered"),
    "name": ("--name", "NAME", "has a run of this name"),
    "run_type": ("--type --run-type", "TYPE", "has a run of this type, such as tool"),
    "tag": ("--tag", "TAG", "has a run with this tag; repeat for several"),
    "metadata": ("--metadata", "KEY=VALUE", "has a run with this value; repeat for several"),
    "model": ("--model", "MODEL", "has a call of this model"),
    "thread": ("--thread", "ID", "in this thread"),
    "user": ("--user", "ID", "of this user"),
    "min_duration_ms": ("--min-duration", "DURATION", "took at least 500ms, 2s and so on"),
    "max_duration_ms": ("--max-duration", "DURATION", "took at most that"),
    "min_tokens": ("--min-tokens", "N", "used at least so many tokens"),
    "max_tokens": ("--max-tokens", "N", "used at most so many"),
    "min_cost": ("--min-cost", "DOLLARS", "cost at least this"),
    "max_cost": ("--max-cost", "DOLLARS", "cost at most this"),
    "feedback": ("--feedback", "KEY", "has feedback with this key"),
    "min_score": ("--min-score", "N", "has feedback that scores at least this"),
    "max_score": ("--max-score", "N", "has feedback that scores at most this"),
    "trace_id": ("--trace-id", "ID", "is this trace, by its whole id; repeat for several"),
    "is_root": ("--root", None, "among runs, is a trace's root"),
}


def add_parser(
    commands: Any,
    name: str,
    usage: str,
    execute: Callable[[argparse.Namespace], None],
    *,
    details: str = "",
    takes_db: bool = True,
) -> argparse.ArgumentParser:
    """With `--db` and `--json`. An option is never abbreviated: a slip could pick the wrong one."""
    summary = COMMANDS[name][1]
    parser: argparse.ArgumentParser = commands.add_parser(
        name,
        usage=f"runtree {name} {usage}",
        description=f"{summary[0].upper()}{summary[1:]}. {details}",
        allow_abbrev=False,
    )
    if takes_db:
        parser.add_argument(
            "--db",
            type=filled,
            help="a file or a server (default: RUNTREE_DB, or a file in your data folder)",
        )
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")
    parser.set_defaults(execute=execute)
    return parser


def add_filters(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("filters", "All that are given must hold.")
    for field, (flags, metavar, text) in _FILTERS.items():
        how: dict[str, Any] = {"metavar": metavar, "action": "append" if field in REPEATABLE else _Once}
        how = how | {"type": _checker(field)} if metavar else {"action": argparse.BooleanOptionalAction}
        group.add_argument(*flags.split(), dest=field, help=text, **how)


def filter_of(arguments: argparse.Namespace) -> Filter:
    return Filter(**{field: getattr(arguments, field) for field in _FILTERS})


def add_paging(parser: argparse.ArgumentParser) -> None:
    sizes = parser.add_mutually_exclusive_group()
    sizes.add_argument(
        "--limit",
        "-n",
        type=count,
        default=20 if sys.stdout.isatty() else 50,
        metavar="N",
        help="at most so many (default: 20 in a terminal, and else 50)",
    )
    sizes.add_argument("--all", dest="limit", action="store_const", const=None, help="with no limit")
    parser.add_argument("--cursor", type=filled, help="go on where an earlier call stopped")


def count(text: str, least: int = 1) -> int:
    if not text.strip().isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"{text!r} is not allowed; give a whole number from {least} up")
    return int(text)


def filled(text: str) -> str:
    """A shell makes an empty word of an unset variable, and that must not widen a command's reach."""
    if not text.strip():
        raise argparse.ArgumentTypeError("it is empty; give a value")
    return text


def checked[T](read: Callable[[str], T]) -> Callable[[str], T]:
    """An option's type, from a reader whose errors begin `name=value`."""

    def check(text: str) -> T:
        try:
            return read(filled(text))
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error).partition("=")[2]) from None

    return check


def _checker(field: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        Filter.from_pairs([(field, text)])
        return text

    return checked(read)


class _Once(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, value: Any, option_string: str | None = None) -> None:
        if getattr(namespace, self.dest) not in (None, value):
            raise argparse.ArgumentError(self, "it takes one value, and was given two")
        setattr(namespace, self.dest, value)
