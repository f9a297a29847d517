"""Where a run belongs in LangSmith's tree.

That tree differs from runtree's own. It has the runs that the SDK sends, and it lacks those that
a tracer did not hear or send. A run whose parent is missing there would never be shown.
"""

import os
from copy import copy, replace
from functools import lru_cache
from typing import NamedTuple

import xxhash

from runtree.core.span import Span
from runtree.export.delivery import Delivery, delivery_for
from runtree.export.exporter import Route
from runtree.export.langsmith import Account, LangSmithSender
from runtree.integrations.langsmith import sdk
from runtree.model.snapshot import Snapshot, snapshot
from runtree.wire.langsmith import Hider, RunEncoder, order_under, start_of, trace_id_of

_SAMPLING_BUCKETS = 1_000_000


class Destination:
    """An account's queue, and what is hidden and sampled on the way there."""

    def __init__(
        self, account: Account, hiders: tuple[Hider, ...], sample_rate: float, revision: str
    ) -> None:
        self.sender, self.delivery = _queue_of(account, os.environ.get("RUNTREE_SPOOL"))
        self.account, self.workspace = account, account.workspace
        self.hiders, self.sample_rate = hiders, sample_rate
        self.metadata = _common_metadata(sample_rate, revision)
        self._latest: tuple[object, Place] | None = None

    def plain_place(self, project: str, example_id: str | None, is_sampled: bool) -> Place:
        """For runs that keep their own dotted order. Most of them can share one."""
        key, latest = (project, example_id, is_sampled), self._latest
        if latest is None or latest[0] != key:
            latest = self._latest = key, Place(self, *key)
        return latest[1]


class Place(Route):
    """A run's project in one workspace, and its dotted order where that is not its own."""

    announces = True

    def __init__(
        self,
        to: Destination,
        project: str,
        example_id: str | None,
        is_sampled: bool,
        order: str | None = None,
    ) -> None:
        self.encoder = RunEncoder(project, to.hiders, example_id, order, to.metadata)
        self.sender, self.delivery, self.encode = to.sender, to.delivery, self.encoder.encode
        self.is_sampled = is_sampled

    def labelled(self, tags: tuple[str, ...], metadata: Snapshot) -> Place:
        labelled = copy(self)
        labelled.encoder = replace(self.encoder, tags=tags, metadata=self.encoder.metadata | metadata)
        labelled.encode = labelled.encoder.encode
        return labelled


class Parent(NamedTuple):
    """A run in LangSmith's tree."""

    dotted_order: str
    project: str
    is_sampled: bool


def keeps(trace_id: str, rate: float) -> bool:
    """The rule of LangSmith's SDKs in every language, so that a trace that they share stays whole."""
    bucket = xxhash.xxh3_128_intdigest(trace_id.encode()) % _SAMPLING_BUCKETS
    return bucket / _SAMPLING_BUCKETS < rate


def place(span: Span, destination: Destination, project: str, example_id: str | None) -> Place:
    """Decide where a run goes, and note it for its children. `project` is for a run that begins a trace."""
    workspace, outer, enclosing = destination.workspace, span.parent, sdk.current_run()
    above = None if outer is None else outer.notes.get(workspace)
    if enclosing is None and outer is None:
        chosen = destination.plain_place(project, example_id, _is_sampled(span, None, destination))
    elif enclosing is None and type(above) is Place and above.encoder.dotted_order is None:
        chosen = destination.plain_place(above.encoder.project, example_id, above.is_sampled)
    else:
        parent, span.sent_order = _find_parent(span, workspace, enclosing)
        project = parent.project if parent else project
        is_sampled = parent.is_sampled if parent else _is_sampled(span, span.sent_order, destination)
        chosen = Place(destination, project, example_id, is_sampled, span.sent_order)
    span.notes = {**span.notes, workspace: chosen}
    return chosen


def nearest(span: Span | None, workspace: object) -> Parent | None:
    """The run at or above `span` that this workspace gets, from runtree or from the SDK."""
    while span is not None:
        found: Place | Parent | None = span.notes.get(workspace)
        if isinstance(found, Place):
            order = found.encoder.dotted_order or span.state.dotted_order()
            return Parent(order, found.encoder.project, found.is_sampled)
        if found is not None:
            return found
        span = span.parent
    return None


def as_parent(run: sdk.RunTree, workspace: object) -> Parent | None:
    """The SDK's run, if this workspace gets it."""
    client = sdk.client_of(run)
    if not sdk.goes_to_one_project(run) or sdk.account_of(client).workspace != workspace:
        return None
    return Parent(run.dotted_order, run.session_name, keeps(str(run.trace_id), sdk.sample_rate_of(client)))


def _find_parent(span: Span, workspace: object, enclosing: sdk.RunTree | None) -> tuple[Parent | None, str]:
    """The innermost run that the workspace has, and the run's order under it. With none, it is a root."""
    parent, remote = nearest(span.parent, workspace), span.state.trace.remote
    order = parent.dotted_order if parent else remote and remote.dotted_order
    if enclosing is not None and (order is None or _is_deeper(enclosing.dotted_order, order, span)):
        if sdks := as_parent(enclosing, workspace):
            parent, order = sdks, sdks.dotted_order
        elif parent is None and order == enclosing.dotted_order:
            order = None
    return parent, order_under(order, span.state.dotted_order())


def _is_deeper(sdks_order: str, own_order: str, span: Span) -> bool:
    """A run of the SDK that began a trace of its own is known by its time, unless it drives a generator."""
    is_later = start_of(sdks_order) >= start_of(own_order)
    return sdks_order.startswith(own_order) or (is_later and not (span.parent and span.parent.yields))


def _is_sampled(span: Span, order: str | None, destination: Destination) -> bool:
    rate = destination.sample_rate
    return rate >= 1 or keeps(trace_id_of(order or span.state.dotted_order()), rate)


@lru_cache(maxsize=32)
def _queue_of(account: Account, spool: str | None) -> tuple[LangSmithSender, Delivery]:
    """Finding a queue is too slow to do for each run, and the SDK's client can change with each."""
    sender = LangSmithSender(account)
    return sender, delivery_for(sender)


@lru_cache(maxsize=32)
def _common_metadata(sample_rate: float, revision_id: str) -> Snapshot:
    metadata = {
        "revision_id": revision_id or None,
        "ls_tracing_sample_rate": sample_rate if sample_rate < 1 else None,
    }
    return snapshot({name: value for name, value in metadata.items() if value is not None})
