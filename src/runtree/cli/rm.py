"""`runtree rm`: erases traces by id or by filter."""

import argparse
from typing import Any

from runtree.cli import erasing, finding, options, progress
from runtree.model.options import shown
from runtree.store.base import Store
from runtree.store.filters import EVERYTHING

_SHORTEST_ID = 8


def add_command(commands: Any) -> None:
    details = "Their text leaves the file and the search index. It cannot be undone."
    parser = options.add_parser(
        commands, "rm", "(ID ... | filters | --all) [options]", _execute, details=details
    )
    parser.add_argument("ids", metavar="ID", nargs="*", type=options.filled, help="a trace's, or its start")
    parser.add_argument("--all", action="store_true", help="erase every trace")
    erasing.add_options(parser)
    options.add_filters(parser)


def _execute(arguments: argparse.Namespace) -> None:
    where = options.filter_of(arguments)
    if where.is_root is not None:
        raise ValueError("--root selects runs, and rm erases whole traces; leave it out")
    if bool(arguments.ids or where != EVERYTHING) == arguments.all:
        raise ValueError("name what to erase: ids, or filters such as --user and --project, or else --all")
    with finding.existing_store(arguments.db) as store:
        named = [_trace_id(store, prefix) for prefix in arguments.ids]
        where = where.but(trace_id=(*where.trace_id, *named))
        count = finding.count(store, where)
        if not arguments.dry_run:
            if not where.trace_id:
                erasing.confirm_count(arguments, store, count)
            with progress.bar("Erasing", lambda: count) as advance:
                count = store.delete(where, progress=advance) if count else 0
    erasing.report(arguments, count)


def _trace_id(store: Store, prefix: str) -> str:
    if len(prefix.strip()) < _SHORTEST_ID:
        raise ValueError(f"{shown(prefix)} is too short; to erase, give at least {_SHORTEST_ID} characters")
    place = finding.locate(store, prefix)
    if place.span_id is not None:
        raise ValueError(f"{shown(prefix)} is one run; to erase its whole trace, give {place.trace_id}")
    return place.trace_id
