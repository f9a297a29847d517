"""`runtree ls`: lists traces, runs, threads or projects."""

import argparse
from functools import partial
from typing import Any

from runtree.cli import columns, finding, options
from runtree.cli.listing import print_pages
from runtree.store.filters import EVERYTHING
from runtree.store.results import Page


def add_command(commands: Any) -> None:
    details = "The status `ok!` marks a trace that ended well, although one of its runs failed."
    usage = "[--runs | --threads | --projects] [options]"
    parser = options.add_parser(commands, "ls", usage, execute, details=details)
    kinds = parser.add_mutually_exclusive_group()
    for kind in ("runs", "threads", "projects"):
        kinds.add_argument(f"--{kind}", dest="kind", action="store_const", const=kind, help=f"list {kind}")
    parser.set_defaults(kind="traces")
    options.add_paging(parser)
    options.add_filters(parser)


def execute(arguments: argparse.Namespace) -> None:
    where = options.filter_of(arguments)
    if arguments.kind == "projects" and where != EVERYTHING:
        raise ValueError("--projects takes no filter; try `runtree stats --by project`")
    with finding.existing_store(arguments.db) as store:
        kinds: dict[str, tuple[Any, Any]] = {
            "traces": (partial(store.traces, where), partial(columns.of_traces, words=where.q)),
            "runs": (partial(store.runs, where), partial(columns.of_runs, words=where.q)),
            "threads": (partial(store.threads, where), lambda _: columns.of_threads()),
            "projects": (lambda **_: Page(store.projects()), lambda _: columns.of_projects()),
        }
        if not print_pages(arguments, *kinds[arguments.kind]):
            finding.explain_nothing(store, arguments.db, arguments.kind, where)
