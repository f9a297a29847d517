"""`runtree stats`: counts, errors, latency, tokens and cost, in all or by group."""

import argparse
from datetime import datetime
from functools import partial
from typing import Any

from runtree.cli import finding, options
from runtree.cli.columns import cost, duration, number
from runtree.cli.listing import print_pages
from runtree.cli.tables import Column
from runtree.store.results import Group, Page


def add_command(commands: Any) -> None:
    parser = options.add_parser(commands, "stats", "[--by KEY] [--of traces|runs] [options]", _execute)
    parser.add_argument(
        "--by",
        action="append",
        default=[],
        type=options.filled,
        metavar="KEY",
        help="up to two of model, name, user, project, metadata.KEY, and time or time:1h",
    )
    parser.add_argument(
        "--of", choices=["traces", "runs"], help="what to count (default: runs by model, and else traces)"
    )
    options.add_paging(parser)
    options.add_filters(parser)


def _execute(arguments: argparse.Namespace) -> None:
    where = options.filter_of(arguments)
    by = [key.strip() for keys in arguments.by for key in keys.split(",")]
    of = arguments.of or ("runs" if "model" in by else "traces")
    with finding.existing_store(arguments.db) as store:

        def query(**paging: Any) -> Page[Group]:
            page = store.stats(where, by=by, of=arguments.of, **paging)
            return Page([group for group in page.items if group.count], page.next)

        if not print_pages(arguments, query, lambda _: _columns(by, of)):
            finding.explain_nothing(store, arguments.db, of, where)


def _columns(by: list[str], of: str) -> list[Column[Group]]:
    figure = partial(Column[Group], is_number=True)
    return [
        *(
            Column(key.partition(":")[0].upper(), partial(_key, key, index), least=16, most=60)
            for index, key in enumerate(by)
        ),
        figure(of.upper(), lambda g: number(g.count)),
        figure("ERRORS", _errors, lambda g: "red" if g.errors else None),
        figure("P50", lambda g: duration(g.p50_ms), rank=1),
        figure("P95", lambda g: duration(g.p95_ms), rank=2),
        figure("TTFT P50", lambda g: duration(g.first_token_p50_ms), rank=5),
        figure("TTFT P95", lambda g: duration(g.first_token_p95_ms), rank=6),
        figure("TOKENS IN", lambda g: number(g.input_tokens or None), rank=3),
        figure("TOKENS OUT", lambda g: number(g.output_tokens or None), rank=4),
        figure("COST", lambda g: cost(g.cost, g.unpriced_calls), rank=1),
    ]


def _key(key: str, index: int, group: Group) -> str:
    if (value := group.keys[index]) is None:
        return "(none)"
    if key.partition(":")[0] != "time":
        return value
    return datetime.fromisoformat(value).astimezone().strftime("%Y-%m-%d %H:%M:%S").removesuffix(":00")


def _errors(group: Group) -> str:
    return f"{group.errors:,} ({group.error_rate:.1%})" if group.errors else "0"
