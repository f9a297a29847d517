"""`runtree tail`: prints the latest traces, and then each further one as it ends."""

import argparse
import time
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import batched
from typing import Any

from runtree.cli import columns, finding, options, output
from runtree.cli.tables import Table
from runtree.model.entries import HEARTBEAT_SECONDS
from runtree.store.base import Store
from runtree.store.errors import StoreError
from runtree.store.filters import STATUSES, Filter
from runtree.store.paging import items, pages
from runtree.store.results import Trace

_POLL_SECONDS = 0.2
_REMEMBERED_TRACES = 50_000
_IDS_AT_ONCE = 100
_ENDED = tuple(status for status in STATUSES if status != "running")


def add_command(commands: Any) -> None:
    details = "It goes on until Ctrl-C. With --json, each trace is one line."
    parser = options.add_parser(commands, "tail", "[options]", _execute, details=details)
    parser.add_argument(
        "--limit",
        "-n",
        type=partial(options.count, least=0),
        default=10,
        metavar="N",
        help="begin with so many earlier traces (default: 10)",
    )
    options.add_filters(parser)


def _execute(arguments: argparse.Namespace) -> None:
    where = options.filter_of(arguments)
    with finding.existing_store(arguments.db) as store:
        follower = _Follower(store, where.but(status=where.status or _ENDED))
        earlier = follower.latest(arguments.limit)
        table = Table(columns.of_traces(earlier, where.q), more_to_come=True)
        if not store.projects():
            finding.explain_nothing(store, arguments.db, "traces")
        for traces in follower.follow(earlier):
            if arguments.json:
                for trace in traces:
                    output.print_json(trace, one_line=True)
            else:
                table.print(traces)


class _Follower:
    """Gives a trace once for each status in which it matches."""

    def __init__(self, store: Store, where: Filter) -> None:
        self._store = store
        self._where = where
        self._cursor = store.changes(project=where.project).cursor
        self._given: OrderedDict[str, str] = OrderedDict()
        self._running = {trace.trace_id for trace in items(partial(store.traces, self._open_traces()))}
        self._checked_at = time.monotonic()

    def latest(self, limit: int) -> list[Trace]:
        found = pages(partial(self._store.traces, self._where), limit=limit)
        return self._unseen(trace for page in found for trace in page.items)

    def follow(self, first: list[Trace]) -> Iterator[list[Trace]]:
        yield first
        is_failing = False
        while True:
            time.sleep(_POLL_SECONDS)
            try:
                traces = self._news()
            except StoreError as error:  # such as a server that restarts
                if not is_failing:
                    output.note(f"{error}; trying again")
                is_failing = True
            else:
                is_failing = False
                yield traces

    def _open_traces(self) -> Filter:
        return Filter(project=self._where.project, status=("running",))

    def _news(self) -> list[Trace]:
        changes = self._store.changes(self._cursor, project=self._where.project)
        changed = changes.traces
        if time.monotonic() - self._checked_at > HEARTBEAT_SECONDS:  # becoming abandoned is no write
            changed += self._among(self._running, Filter(status=("abandoned",)))
            self._checked_at = time.monotonic()
        matching = self._among({trace.trace_id for trace in changed}, self._where)
        self._cursor = changes.cursor
        self._running -= {gone.trace_id for gone in changes.deleted}
        for trace in changed:
            (self._running.add if trace.status == "running" else self._running.discard)(trace.trace_id)
        return self._unseen(matching)

    def _among(self, trace_ids: set[str], where: Filter) -> list[Trace]:
        wanted = trace_ids.intersection(where.trace_id) if where.trace_id else trace_ids
        return [
            trace
            for some in batched(wanted, _IDS_AT_ONCE, strict=False)
            for trace in items(partial(self._store.traces, where.but(trace_id=some)))
        ]

    def _unseen(self, traces: Iterable[Trace]) -> list[Trace]:
        unseen = [trace for trace in traces if self._given.get(trace.trace_id) != trace.status]
        self._given.update((trace.trace_id, trace.status) for trace in unseen)
        while len(self._given) > _REMEMBERED_TRACES:
            self._given.popitem(last=False)
        return sorted(unseen, key=lambda trace: trace.start_time)
